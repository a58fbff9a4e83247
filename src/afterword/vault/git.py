"""Asking git about a repository."""

import os
from collections.abc import Sequence
from pathlib import Path

from afterword.vault.checkout import Checkout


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
    """Git's output; empty if it says no, and None if it can't be asked."""
    output = _output(arguments, b"", seconds)
    return None if output is None else output.decode(errors="replace")


def read_blobs(root: Path, hashes: Sequence[str]) -> dict[str, bytes]:
    """Those that the repository has."""
    output = _output(["-C", str(root), "cat-file", "--batch"], "\n".join(hashes).encode(), 120) or b""
    found, start = {}, 0
    while (end := output.find(b"\n", start)) > 0:
        hash, *about = output[start:end].decode().split()
        start = end + 1
        if about[:1] == ["blob"]:
            found[hash], start = output[start : start + int(about[1])], start + int(about[1]) + 1
    return found


def state_of(checkout: Checkout) -> tuple[str, list[str]]:
    """The commit that is checked out, and the files that differ from it."""
    if not checkout.git:
        return "", []
    here = "-C", str(checkout.root), "-c", "core.fsmonitor=false", "--no-optional-locks"
    listed = run_git(*here, "status", "--porcelain", "-z", "--no-renames") or ""
    changed = [line[3:] for line in listed.split("\0") if line]
    return (run_git(*here, "rev-parse", "--short", "HEAD") or "").strip(), changed


def root_commit(git: Path) -> str:
    return _git(git, "rev-list", "--max-parents=0", "--first-parent", "HEAD", "--") or ""


def birth(git: Path) -> str:
    """Tells apart repositories with no commit: `git init` makes this folder, and only tags change it."""
    try:
        return str((git / "refs" / "tags").stat().st_mtime_ns)
    except OSError:
        return ""


def lacks_commit(git: Path, commit: str) -> bool:
    return _git(git, "rev-parse", "--quiet", "--verify", "--end-of-options", f"{commit}^{{commit}}") == ""
