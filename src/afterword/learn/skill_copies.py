"""Putting skills into the hosts' folders. We change a file only while it is, byte for byte, what we wrote."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from afterword.core import files
from afterword.core.errors import describe
from afterword.core.times import now
from afterword.learn.skills import Family
from afterword.vault.checkout import inspect

FILE = "skills-1.json"


class SkillCopy(Struct, frozen=True):
    scope: str
    name: str
    id: str
    digest: str
    since: datetime


class Installs(Struct):
    copies: dict[str, SkillCopy] = {}
    """By path. One whose file the person has deleted stays here, so that it is not put back."""
    uninstalled: set[tuple[str, str]] = set()
    """Scopes and names."""
    writing: set[tuple[str, str]] = set()
    """Paths and digests, saved before each write. After a crash, only this tells our file from a like one."""

    def of(self, family: Family) -> dict[str, SkillCopy]:
        key = family.gate.scope.id, family.name
        return {path: copy for path, copy in self.copies.items() if (copy.scope, copy.name) == key}

    def is_wanted(self, family: Family) -> bool:
        return (family.gate.scope.id, family.name) not in self.uninstalled


def load(state: Path) -> Installs:
    return files.require_record(state / FILE, Installs) or Installs()


@contextmanager
def changing(state: Path, wait: float) -> Iterator[Installs]:
    with files.locked(state / "locks" / "skills", wait):
        installs = load(state)
        try:
            yield installs
        finally:
            if installs != load(state):
                files.write_record(state / FILE, installs)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def is_intact(path: str, copy: SkillCopy) -> bool:
    if os.path.islink(path) or not os.path.isfile(path):
        return False
    try:
        return _digest(Path(path).read_bytes()) == copy.digest
    except OSError:
        return False


def remove(installs: Installs, unwanted: Callable[[SkillCopy], bool]) -> int:
    doomed = [(path, copy) for path, copy in installs.copies.items() if unwanted(copy)]
    for path, copy in doomed:
        if is_intact(path, copy):
            os.unlink(path)
            with suppress(OSError):
                os.rmdir(os.path.dirname(path))
        del installs.copies[path]
    return len(doomed)


def update(
    state: Path, installs: Installs, family: Family, folders: Sequence[Path], problems: list[str]
) -> int:
    """In these folders, and wherever else it is installed. Returns how many files changed."""
    own = installs.of(family)
    version = family.current
    if not version or not installs.is_wanted(family):
        return remove(installs, lambda copy: copy in own.values())
    data = family.file(version).encode()
    changed = 0
    new = SkillCopy(family.gate.scope.id, family.name, version.note.id, _digest(data), now())
    for path in dict.fromkeys([*own, *(str(folder / family.name / "SKILL.md") for folder in folders)]):
        old = own.get(path)
        if old and old.since > new.since:  # the clock was moved back, and no use would count until then
            installs.copies[path] = replace(old, since=new.since)
        write = path, new.digest
        if old and ((old.id, old.digest) == (new.id, new.digest) or not os.path.lexists(path)):
            continue
        if is_intact(path, new) and (old or (write in installs.writing and path not in installs.copies)):
            installs.copies[path] = new
        elif not (is_intact(path, old) if old else _is_free(Path(path).parent)):
            problems.append(
                f"{path} is yours or another project's, so the skill {new.name} is not put there."
            )
        else:
            try:
                installs.writing.add(write)
                files.write_record(state / FILE, installs)
                _keep_out_of_git(Path(path).parent)
                files.write_atomic(Path(path), data)
                installs.copies[path] = new
                changed += 1
            except OSError as error:
                problems.append(f"the skill {family.name} can't be installed: {describe(error)}")
        installs.writing.discard(write)
    return changed


def _is_free(folder: Path) -> bool:
    return not folder.is_symlink() and not folder.is_file() and not files.entries(folder)


def _keep_out_of_git(folder: Path) -> None:
    """By the clone's own list, so that no tracked file changes."""
    checkout = inspect(folder)
    if checkout.git and folder.is_relative_to(checkout.root):
        exclude = checkout.git / "info" / "exclude"
        line = f"/{folder.relative_to(checkout.root).as_posix()}/".encode()
        lines = exclude.read_bytes().splitlines() if exclude.exists() else []
        if line not in lines:
            files.write_atomic(exclude, b"\n".join([*lines, line, b""]))
