"""The `.gitignore` and `.gitattributes` lines that make it safe to keep our folders in git."""

from contextlib import suppress
from pathlib import Path

from afterword.core import files

_VAULT_IGNORES = b"""\
# Raw sessions and old versions stay out of git, where they could not be erased.
/projects/*/sessions/
/projects/*/.forgotten/
/global/.forgotten/
/.afterword/erasing/
/.afterword/objects/
/.afterword/locks/
/.afterword/pending/
"""
_VAULT_ATTRIBUTES = b"""\
# Afterword reads the lines of both sides, so these files never conflict.
/projects/*/.project.json merge=union
/auto-log.md merge=union
/.afterword/** -text
"""
_HOME_IGNORES = b"""\
# These hold the text of sessions, and tokens.
/cache/
/state/
"""
_ARCHIVE_IGNORES = b"""\
# Backups and exports hold the text of sessions.
*
"""


def for_vault(folder: Path) -> None:
    _add(folder / ".gitignore", _VAULT_IGNORES)
    _add(folder / ".gitattributes", _VAULT_ATTRIBUTES)


def for_home(folder: Path) -> None:
    _add(folder / ".gitignore", _HOME_IGNORES)


def for_archives(folder: Path) -> None:
    _add(folder / ".gitignore", _ARCHIVE_IGNORES)


def _add(path: Path, rules: bytes) -> None:
    """Add rules to a file, unless it has their opening comment. So a person can change them for good."""
    known = b""
    with suppress(FileNotFoundError):
        known = path.read_bytes()
    if rules.partition(b"\n")[0] not in known:
        files.write_atomic(path, known + b"\n" * bool(known) + rules)
