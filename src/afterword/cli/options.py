"""The flags that commands share, and the functions that print to the terminal and ask questions there."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, TextIO

import msgspec
from cyclopts import Parameter

from afterword.core.errors import AfterwordError
from afterword.core.results import Progress

if TYPE_CHECKING:
    from afterword.api.memory import Memory
    from afterword.home.call import Call

Text = Annotated[str, Parameter(allow_leading_hyphen=True)]
"""An argument of free text, which may start with a dash."""
Global = Annotated[bool, Parameter(name="--global")]
TopK = Annotated[int, Parameter(name=("-k", "--k"))]
At = Annotated[str | None, Parameter(help="Read at this branch, tag, log entry or time.")]
Branch = Annotated[str | None, Parameter(help="Write on this branch, and not on main.")]
_served: "ContextVar[Callable[[str | None], Call] | None]" = ContextVar("served", default=None)
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Failure(Exception):
    """Raised by a command that has already said what is wrong, to exit with status 1."""


@contextmanager
def served_by(open_call: "Callable[[str | None], Call]") -> Iterator[None]:
    """Have the commands that run inside use the daemon's home. `open_call` is given the --project."""
    token = _served.set(open_call)
    try:
        yield
    finally:
        _served.reset(token)


def say(text: str, file: TextIO | None = None) -> None:
    """Print text without its control characters, so that stored text can't send commands to the terminal."""
    print(_CONTROLS.sub("", text), file=file)


def print_json(result: object) -> None:
    print(json.dumps(msgspec.to_builtins(result)))


def at_terminal() -> bool:
    """Return whether stdin is a terminal, where a person can answer questions."""
    if not (sys.stdin and sys.stdin.isatty()):
        return False
    # On Windows, NUL also claims to be a terminal, which would let a script pass for a person.
    return sys.platform != "win32" or "Console" in type(getattr(sys.stdin.buffer, "raw", None)).__name__


@Parameter(name="*", group="Every command")
@dataclass(frozen=True)
class Options:
    json: bool = False
    """Print one JSON object."""
    project: str | None = None
    """Use this project, and not the current folder's."""
    yes: Annotated[bool, Parameter(alias="-y")] = False
    """Don't ask."""

    @contextmanager
    def call(self) -> Iterator["Call"]:
        """Open the home and yield a call. Afterwards, warn if --project made a new project."""
        from afterword.home.call import open_call

        served = _served.get()
        call = served(self.project) if served else open_call("cli", self.project, terminal=at_terminal())
        projects = call.home.projects
        try:
            is_new = self.project and not self.json and projects.all() and not projects.named(self.project)
            yield call.agreed(self.yes)
            if is_new and projects.named(self.project or ""):
                note = f"Note: {self.project} is a new project. `afterword project list` shows the others."
                say(note, file=sys.stderr)
        finally:
            if not served:
                call.home.close()

    @contextmanager
    def memory(self, at: str | None = None) -> Iterator["Memory"]:
        """Yield the command's `Memory`, at a branch, tag, journal entry or time if `at` names one."""
        from afterword.api.memory import Memory

        with self.call() as call:
            yield Memory._of(call).at(at)

    def show(self, result: object, lines: Iterable[str]) -> None:
        """Print `result` as JSON under --json. Otherwise print `lines`, and any warnings on stderr."""
        if self.json:
            print_json(result)
            return
        for line in lines:
            say(line)
        sys.stdout.flush()
        for warning in getattr(result, "warnings", ()):
            say(f"warning: {warning}", file=sys.stderr)

    def agrees(self, question: str, *, default: bool, unattended: bool) -> bool:
        """Ask a yes-or-no question, and return the answer. With --yes, it is not asked.

        `default` is the answer if the person only presses Enter, and `unattended` is the answer if there is
        no terminal.
        """
        if self.yes or not at_terminal():
            return self.yes or unattended
        choices = "[Y/n]" if default else "[y/N]"
        print(_CONTROLS.sub("", question), choices, end=" ", file=sys.stderr, flush=True)
        answer = sys.stdin.readline()
        return answer.strip().lower() in ("y", "yes") or (default and answer == "\n")

    def confirm(self, question: str, *, unattended: bool = False) -> None:
        """Ask a question whose default is no, and raise an error unless the answer is yes."""
        if not self.agrees(question, default=False, unattended=unattended):
            message = "nothing was changed." if at_terminal() else f"{question} Add --yes to agree."
            raise AfterwordError(message)

    def confirm_as_person(self, lines: Iterable[str], question: str) -> None:
        """Print `lines`, which say what would change, and ask for confirmation.

        With no terminal it does not ask, and leaves the gate to decide whether this caller may go on.
        """
        show_first(() if self.yes else lines)
        self.confirm(question, unattended=True)


DEFAULTS = Options()


def show_first(lines: Iterable[str]) -> None:
    """Print what is about to change. It is no part of the result, so it goes to stderr."""
    for line in lines:
        say(line, file=sys.stderr)


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """Yield a `Progress` function that draws bars on stderr, if stderr is a terminal.

    A report whose counts are both zero is an announcement, and is printed even with no terminal.
    """
    from rich import progress
    from rich.console import Console

    console, tasks = Console(stderr=True), {}
    with progress.Progress(console=console, transient=True, disable=not console.is_terminal) as bars:

        def report(task: str, done: int, total: int) -> None:
            if not done and not total:
                say(task, file=sys.stderr)
                return
            if task not in tasks:
                tasks[task] = bars.add_task(task)
            bars.update(tasks[task], completed=done, total=total)

        yield report
