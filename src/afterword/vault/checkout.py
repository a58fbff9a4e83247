"""What a working folder says about the project that it belongs to.

Git's files are read directly where that is simple, as this runs before every prompt.
"""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from afterword.model.errors import AfterwordError
from afterword.model.settings import read_toml

CONFIG = ".afterword.toml"
_REMOTE = re.compile(r'^\s*\[remote "([^"\n]+)"\]([^\[]*)', re.M)
_URL = re.compile(r'^\s*url\s*=\s*"?([^"\n]+?)"?\s*$', re.M)
_ADDRESS = re.compile(r"(?:[a-z+]+://)?(?:[^/]*@)?([^/:]{2,})(?::\d+(?=/))?[:/]+(.+)", re.I)


@dataclass(frozen=True, slots=True)
class Checkout:
    root: Path
    """The top of the working tree, or the folder itself outside a repository."""
    folder: str
    """The same for all worktrees of a repository."""
    git: Path | None = None
    remote: str = ""
    branch: str = ""
    named: str = ""
    """The project that its `.afterword.toml` names."""
    capture: bool = True

    def relative(self, path: str) -> str:
        """Paths are stored relative to the repository, so they hold in any clone."""
        if os.path.isabs(path):
            for candidate in (path, os.path.realpath(path)):
                if Path(candidate).is_relative_to(self.root):
                    return Path(candidate).relative_to(self.root).as_posix()
        return path


def inspect(cwd: Path | str, remote: str = "") -> Checkout:
    """`remote` is what a transcript recorded, for a folder that is no longer a repository here."""
    start = os.path.realpath(cwd)
    config, folder = None, start
    while True:
        if config is None and os.path.isfile(path := os.path.join(folder, CONFIG)):
            config = Path(path)
        if git := _git_folder(folder):
            break
        folder, below = os.path.dirname(folder), folder
        if folder == below:
            root = config.parent if config else Path(start)
            return Checkout(root, str(root), None, normalise_remote(remote), "", *_read_config(config))
    common = os.path.normpath(os.path.join(git, _read(git, "commondir")))
    remotes = {
        name: url[1] for name, body in _REMOTE.findall(_read(common, "config")) if (url := _URL.search(body))
    }
    remote = remotes.get("origin") or next(iter(remotes.values()), "")
    if remote.startswith("."):
        remote = os.path.normpath(os.path.join(folder, remote))
    branch = _read(git, "HEAD").partition("refs/heads/")[2]
    shared = os.path.dirname(common) if os.path.basename(common) == ".git" else common
    return Checkout(
        Path(folder), shared, Path(common), normalise_remote(remote), branch, *_read_config(config)
    )


def _read(folder: str, name: str) -> str:
    try:
        with open(os.path.join(folder, name), "rb") as file:
            return file.read(1_000_000).decode(errors="replace").strip()
    except OSError:
        return ""


def _git_folder(folder: str) -> str | None:
    path = os.path.join(folder, ".git")
    if os.path.isfile(path):
        return os.path.realpath(os.path.join(folder, _read(folder, ".git").removeprefix("gitdir:").strip()))
    return path if os.path.isfile(os.path.join(path, "HEAD")) else None


def _read_config(path: Path | None) -> tuple[str, bool]:
    values = read_toml(path) if path else {}
    name, capture = values.get("project", ""), values.get("capture", True)
    if not isinstance(name, str) or capture not in (True, False, "on", "off"):
        raise AfterwordError(f'{path}: write project = "name", and capture = true or false.')
    return name.strip(), capture in (True, "on")


def normalise_remote(url: str) -> str:
    """One spelling for a remote's SSH and HTTPS addresses, with no credentials."""
    url = url.strip().rstrip("/").removesuffix(".git").rstrip("/").removeprefix("file://")
    found = _ADDRESS.fullmatch(url[:2000])
    return f"{found[1]}/{found[2].partition('?')[0]}".lower() if found else url


def _git(git: Path, *arguments: str) -> str | None:
    """Git's output; empty if it says no, and None if it can't be asked."""
    import subprocess

    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    try:
        done = subprocess.run(
            ["git", f"--git-dir={git}", *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=20,
            env=env | {"GIT_NO_LAZY_FETCH": "1"},
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return "" if done.returncode else done.stdout.decode(errors="replace").strip()


def root_commit(git: Path) -> str:
    return _git(git, "rev-list", "--max-parents=0", "--first-parent", "HEAD", "--") or ""


def lacks_commit(git: Path, commit: str) -> bool:
    return _git(git, "rev-parse", "--quiet", "--verify", "--end-of-options", f"{commit}^{{commit}}") == ""
