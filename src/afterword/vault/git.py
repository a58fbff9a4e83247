"""Asking git about a repository."""

import os
import re
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from afterword.vault.checkout import Checkout

_COMMIT = re.compile("\x01([0-9a-f]+) ([0-9]+) ([^\x01\x02]*)\x02([^\x01]*)")
_REVERTS = re.compile("This reverts commit ([0-9a-f]+)")


class Commit(NamedTuple):
    hash: str
    at: int
    """In seconds since 1970."""
    reverts: str
    """The hash of the commit that this commit reverts, if any."""
    files: set[str]


def _git(git: Path, *arguments: str) -> str | None:
    return (said := run_git(f"--git-dir={git}", *arguments)) and said.strip()


def _output(arguments: Sequence[str], given: bytes, seconds: float) -> bytes | None:
    import subprocess

    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    try:
        done = subprocess.run(
            ["git", *arguments],
            input=given,
            capture_output=True,
            timeout=seconds,
            env=env | {"GIT_NO_LAZY_FETCH": "1"},
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            check=False,
        )
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return None
    return b"" if done.returncode else done.stdout


def run_git(*arguments: str, seconds: float = 20) -> str | None:
    """Return git's output. It is empty if git fails, and None if git can't be run or takes too long."""
    output = _output(arguments, b"", seconds)
    return None if output is None else output.decode(errors="replace")


def read_blobs(root: Path, hashes: Sequence[str]) -> dict[str, bytes]:
    """Return the content of each blob by its hash, leaving out the blobs that the repository lacks."""
    output = _output(["-C", str(root), "cat-file", "--batch"], "\n".join(hashes).encode(), 120) or b""
    found, start = {}, 0
    while (end := output.find(b"\n", start)) > 0:
        hash, *about = output[start:end].decode().split()
        start = end + 1
        if about[:1] == ["blob"]:
            found[hash], start = output[start : start + int(about[1])], start + int(about[1]) + 1
    return found


def _inside(checkout: Checkout) -> tuple[str, ...]:
    return "-C", str(checkout.root), "-c", "core.fsmonitor=false", "--no-optional-locks"


def changed_files(checkout: Checkout, seconds: float = 20) -> list[str] | None:
    """Return the files that differ from the commit that is checked out, or None if git can't say."""
    status = "status", "--porcelain", "--branch", "-z", "--no-renames"
    listed = run_git(*_inside(checkout), *status, seconds=seconds)
    return [line[3:] for line in listed.split("\0")[1:] if line] if listed else None


def ignored(checkout: Checkout, files: Sequence[str], seconds: float) -> set[str] | None:
    """Return the files among these that git ignores, or None if git can't be run."""
    command = [*_inside(checkout), "check-ignore", "-z", "--stdin"]
    output = _output(command, "\0".join(files).encode(), seconds)
    return None if output is None else set(output.decode(errors="replace").split("\0"))


def commits_since(checkout: Checkout, since: datetime, ref: str, seconds: float) -> list[Commit] | None:
    """Return the commits that lead to a ref, oldest first, or None if git can't say."""
    options = f"--since=@{int(since.timestamp()) - 1}", "--no-merges", "--no-renames", "--no-show-signature"
    shape = "--reverse", "--name-only", "-z", "--format=%x01%H %ct %b%x02"
    if (listed := run_git(*_inside(checkout), "log", *options, *shape, ref, "--", seconds=seconds)) is None:
        return None
    commits = []
    for hash, at, body, names in _COMMIT.findall(listed):
        reverts = found[1] if (found := _REVERTS.search(body)) else ""
        commits.append(Commit(hash, int(at), reverts, {name.strip("\n") for name in names.split("\0")}))
    return commits


def state_of(checkout: Checkout) -> tuple[str, list[str]]:
    """Return the commit that is checked out, and the files that differ from it."""
    if not checkout.git:
        return "", []
    commit = run_git(*_inside(checkout), "rev-parse", "--short", "HEAD") or ""
    return commit.strip(), changed_files(checkout) or []


def root_commit(git: Path) -> str:
    return _git(git, "rev-list", "--max-parents=0", "--first-parent", "HEAD", "--") or ""


def birth(git: Path) -> str:
    """Return a stamp that tells apart repositories with no commit yet.

    It is the time of `refs/tags`, a folder that `git init` makes and that only tags change.
    """
    try:
        return str((git / "refs" / "tags").stat().st_mtime_ns)
    except OSError:
        return ""


def lacks_commit(git: Path, commit: str) -> bool:
    """Return True only if git runs and does not find the commit."""
    return _git(git, "rev-parse", "--quiet", "--verify", "--end-of-options", f"{commit}^{{commit}}") == ""
