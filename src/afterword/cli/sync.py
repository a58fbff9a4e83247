"""The command that keeps one person's machines in step."""

import getpass
from collections.abc import Iterator
from functools import partial
from typing import Annotated

from cyclopts import Parameter

from afterword.cli.options import DEFAULTS, Options, at_terminal, show_first
from afterword.core.sync import Carried, Exchange, SyncReport
from afterword.core.wording import counted

_CONTESTED_SHOWN = 10


def _amount(carried: Carried) -> str:
    return f"{counted(carried.changes, 'change')} and {counted(carried.events, 'event')}"


def _preview_lines(found: Exchange) -> Iterator[str]:
    yield f"{found.destination} will hold the global memories, and these projects:"
    yield f"  {', '.join(found.projects) or '(none yet)'}"
    yield "That is their memories with every earlier version, their rulings, and their whole sessions:"
    yield "your prompts, the agents' answers, and the commands that they ran. Settings and keys stay here."
    yield f"To send now: {_amount(found.sent)}."


def _done_lines(report: SyncReport) -> Iterator[str]:
    for done in report.exchanges:
        yield f"{done.destination}: sent {_amount(done.sent)}; received {_amount(done.received)}."
        if done.cleared:
            yield f"What is erased was removed from {counted(done.cleared, 'file')} there."
        if done.new_projects:
            yield f"New here: {', '.join(done.new_projects)}."
            yield "If a folder does not find its project, run `afterword project use NAME` in it."
        for id in done.contested[:_CONTESTED_SHOWN]:
            yield f"{id} was changed on two machines. `afterword log {id}` shows both changes."
        if done.key:
            yield f"The key is {done.key}"
            yield "Your other machines need it. Keep it in a password manager, and never in that folder."
        elif done.is_new and not done.encrypted:
            yield "The files are plain, not encrypted: whoever can read that folder can read your sessions."


def sync(
    destination: str | None = None,
    /,
    *,
    encrypt: bool = False,
    key: Annotated[str, Parameter(env_var="AFTERWORD_SYNC_KEY")] = "",
    background: Annotated[bool | None, Parameter(negative="--no-background")] = None,
    resend: bool = False,
    off: bool = False,
    dry_run: bool = False,
    options: Options = DEFAULTS,
) -> None:
    """Keep your machines in step, through a folder or over SSH.

    Parameters
    ----------
    destination
        A FOLDER or HOST:PATH. By default, every one that you have used.
    encrypt
        Make a key for a new destination, and show it. For a known one, show its key again.
    key
        The age key that the first machine made, or a file that holds it.
    background
        Sync with this destination unasked, when a session starts and ends.
    resend
        Send everything again, because a file there is lost or damaged for good.
    off
        Stop syncing with it, and forget its key. Its files stay.
    dry_run
        Only show what would be sent.
    """
    from afterword.api.memory import Memory
    from afterword.sync import destinations

    with options.call() as call:
        memory = Memory._of(call)
        if off:
            stopped = [] if dry_run else memory.stop_sync(destination)
            options.show({"stopped": stopped}, (f"No longer syncing with {each}." for each in stopped))
            return
        ask = partial(memory.sync, destination, background=background, resend=resend)
        is_first = destination is not None and not destinations.is_known(call, destination)
        if dry_run or is_first:
            preview = ask(key=key, dry_run=True)
            lines = [line for each in preview.exchanges for line in _preview_lines(each)]
            if dry_run:
                options.show(preview, lines)
                return
            show_first(lines)
            options.confirm("Sync these, and all that follows?", unattended=True)
            if not key and not encrypt and at_terminal() and not options.yes:
                key, encrypt = _ask_about_encryption(options, preview.exchanges[0])
        report = ask(key=key, encrypt=encrypt)
    options.show(report, _done_lines(report))


def _ask_about_encryption(options: Options, found: Exchange) -> tuple[str, bool]:
    """Return the key that the person gives, and whether they want a new one."""
    if found.encrypted:
        return getpass.getpass("That folder is encrypted. Its key: "), False
    return "", found.is_empty and options.agrees("Encrypt the files?", default=True, unattended=False)
