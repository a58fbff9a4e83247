"""Telling where each event of a session was done: which repository it is filed under, and whether it may be.

A session that began in a repository stays in that repository's project. One that began in a folder above
some repositories is filed under each as it works there. Either obeys the opt-out of every folder that it
works in.
"""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from afterword.core.errors import AfterwordError
from afterword.core.records import Event
from afterword.core.text import storable
from afterword.hosts.command_lines import commands_in
from afterword.vault.checkout import Checkout, inspect, is_home

_COMMAND_CHARS = 20_000
_MOST_PATHS = 40
_MAY_NAME_A_FOLDER = re.compile(r"/|\b(?:cd|pushd) |-C ")


class Step(NamedTuple):
    """An event, with the folders that the session's shell was in before and after its record."""

    event: Event
    before: str
    after: str


class Place(NamedTuple):
    folder: str = ""
    """A folder in the repository that the event is filed under, or "" for the session's own project."""
    is_barred: bool = False


def gathers(start: Checkout) -> bool:
    """Return whether a session that began here is filed under the repositories below."""
    return not start.named and start.root.is_absolute() and (not start.git or is_home(start.root))


def repository_below(start: Checkout, folder: str) -> Checkout | None:
    """Return the outermost repository below the start that holds a folder.

    One in a hidden folder, such as `~/.nvm`, is some tool's and does not count.
    """
    found = None
    with suppress(AfterwordError):  # its `.afterword.toml` can't be read, so it is opted out
        while (each := inspect(folder)).git and start.root in each.root.parents:
            found, folder = each, str(each.root.parent)
    is_hidden = found and found.root.relative_to(start.root).parts[0].startswith(".")
    return None if is_hidden else found


def _is_usable(path: str) -> bool:
    return os.path.isabs(path) and storable(path) == path


def _paths_in(command: str, folder: str) -> tuple[list[str], list[str]]:
    """Return the folders that a command moves to, the last first, and the other paths that it names."""
    moves, named = list[str](), list[str]()
    for each in commands_in(command[:_COMMAND_CHARS]) if _MAY_NAME_A_FOLDER.search(command) else ():
        for before, word in zip(each.words, (*each.words[1:], each.target), strict=True):
            path = os.path.join(folder, os.path.expanduser(word) if word.startswith("~/") else word)
            if word and before in ("cd", "pushd", "-C"):
                moves.insert(0, path)
                folder = folder if before == "-C" else path
            elif "/" in word and "://" not in word and "\n" not in word:
                named.append(path)
    return moves[:_MOST_PATHS], named[:_MOST_PATHS]


class Places:
    """Places one session's events, a turn at a time."""

    def __init__(
        self, start: Checkout, cwd: str, bars: Callable[[str, datetime | None], bool], *, is_named: bool
    ) -> None:
        self.start, self._cwd, self._bars = start, cwd, bars
        self._gathers = gathers(start)
        self._files_below = self._gathers and not is_named
        self._repositories: dict[str, Checkout | None] = {}
        self.last = ""
        """The folder in which the last turn worked. A turn of nothing but talk goes on from there."""

    def checkout(self, folder: str) -> Checkout:
        """Return the checkout under which work in a folder is filed."""
        if folder and self._files_below and folder not in self._repositories:
            self._repositories[folder] = repository_below(self.start, folder)
        return self._repositories.get(folder) or self.start

    def _folders(self, step: Step) -> list[str]:
        """Return the folders that an event touches, the most telling first."""
        event = step.event
        paths = [step.after]
        if event.tool:
            base = os.path.join(step.before or self._cwd, event.folder)
            moves, named = _paths_in(event.text, base) if event.is_shell else ([], [])
            files = (os.path.join(base, file) for file in event.files)
            paths = [*files, *moves, event.folder and base, step.after, *named]
        usable = (os.path.normpath(path) for path in paths if _is_usable(path))
        return list(dict.fromkeys(path if os.path.isdir(path) else os.path.dirname(path) for path in usable))

    def of_turn(self, steps: Sequence[Step]) -> Iterator[Place]:
        """Yield the place of each event in a turn.

        An event that names no repository goes with the one before it, and a prompt with the work that it led
        to. Once a tool has been used in a barred folder, the turn's prompt and what is said afterwards are
        barred too, as they are about that work.
        """
        touched = [self._folders(step) for step in steps]
        barred = [
            next((folder for folder in folders if self._bars(folder, step.event.at)), "")
            for step, folders in zip(steps, touched, strict=True)
        ]
        own = [next((f for f in folders if self.checkout(f) is not self.start), "") for folders in touched]
        tools = [number for number, step in enumerate(steps) if step.event.tool]
        carried = self.last if self._gathers and not (tools or any(own)) else ""
        first_barred = next((number for number in tools if barred[number]), None)
        folder = next(filter(None, (*(own[number] for number in tools), *own)), carried)
        last = carried
        for number, step in enumerate(steps):
            event = step.event
            is_prompt = number == 0 and not event.tool
            folder = folder if is_prompt else own[number] or folder
            is_about_it = first_barred is not None and (
                is_prompt or (number > first_barred and not (event.tool and own[number]))
            )
            origin = step.before if event.tool else carried
            is_barred = bool(
                barred[number] or is_about_it or (_is_usable(origin) and self._bars(origin, event.at))
            )
            stays = event.is_edit and not own[number] and self._is_inside(touched[number])
            yield Place("" if stays else folder, is_barred)
            last = barred[number] or own[number] or (last if step.before in ("", step.after) else "")
        if steps and (shell := steps[-1].after) and self._is_placed(shell, steps[-1].event.at):
            last = ""  # the next turn's records say by themselves where the shell is
        self.last = last if self._gathers else ""

    def _is_placed(self, folder: str, at: datetime | None) -> bool:
        return _is_usable(folder) and (self._bars(folder, at) or self.checkout(folder) is not self.start)

    def _is_inside(self, folders: Sequence[str]) -> bool:
        return bool(folders) and f"{folders[0]}{os.sep}".startswith(f"{self.start.root}{os.sep}")
