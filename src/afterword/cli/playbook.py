"""`afterword playbook`."""

import shlex
import textwrap
from collections.abc import Iterator
from typing import Literal

from cyclopts import App

from afterword.cli.memories import read_text, show_receipt
from afterword.cli.options import DEFAULTS, Options, Text
from afterword.core.playbook import PlaybookEntry
from afterword.core.text import one_line
from afterword.core.times import local_day
from afterword.core.wording import NO_ENTRIES, counted, effect_of, support_of

playbook = App(name="playbook", help="Show how work is done here, as learnt from your sessions.")
_ADVICE = "`afterword playbook pin`, `edit` and `dismiss` take an id. `write --to CLAUDE.md` shows a diff."


def _entry_lines(entry: PlaybookEntry) -> Iterator[str]:
    state = "" if entry.state == "learnt" else f"  ({entry.state})"
    yield f"{entry.id}  {entry.kind}  {support_of(entry)}{state}"
    yield textwrap.indent(entry.text, "    ")
    for quote in entry.quotes:
        date = local_day(quote.at)
        yield f"    > {date}  {quote.id}  {one_line(quote.text, 100)}"
    if entry.proof:
        yield f"    {effect_of(entry.proof)}"
    yield ""


def taught_lines(project: str, entries: list[PlaybookEntry]) -> Iterator[str]:
    """Yield what `setup` says of the entries that it has learnt, which is nothing if there are none."""
    if entries:
        yield f"Learnt about {project} so far:"
        yield from (f"  {one_line(each.text, 90)}  ({counted(each.sessions, 'session')})" for each in entries)
        yield f"`afterword playbook --project {shlex.quote(project)}` shows every entry, with its quotes."


@playbook.default
@playbook.command(name="list")
def list_entries(*, dismissed: bool = False, options: Options = DEFAULTS) -> None:
    """List the entries, each with its quotes, and what has come of handing it over.

    Parameters
    ----------
    dismissed
        List the entries that were dismissed.
    """
    with options.memory() as memory:
        found = memory.playbook(dismissed=dismissed)
    lines = [line for entry in found.entries for line in _entry_lines(entry)]
    if dismissed:
        lines.append(
            "`afterword playbook dismiss ID --undo` brings one back." if lines else "None is dismissed."
        )
    else:
        lines += [_ADVICE] if lines else ["Nothing is learnt here yet.", *textwrap.wrap(NO_ENTRIES, 100)]
    options.show(found, lines)


@playbook.command
def pin(id: str, /, *, undo: bool = False, options: Options = DEFAULTS) -> None:
    """Keep an entry as a rule, which every session is handed at its start.

    Parameters
    ----------
    undo
        Unpin it.
    """
    with options.memory() as memory:
        memory._require_entry(id)
        show_receipt(options, memory.edit(id, pin=not undo))


@playbook.command
def edit(id: str, text: Text, /, *, options: Options = DEFAULTS) -> None:
    """Keep an entry as a rule, in your own words.

    Parameters
    ----------
    text
        The new text, or - for stdin.
    """
    with options.memory() as memory:
        memory._require_entry(id)
        show_receipt(options, memory.edit(id, read_text(text)))


@playbook.command
def dismiss(id: str, /, *, undo: bool = False, options: Options = DEFAULTS) -> None:
    """Stop an entry from being handed over. The turns that it quotes stay.

    Parameters
    ----------
    undo
        Bring it back.
    """
    with options.memory() as memory:
        memory._require_entry(id)
        show_receipt(options, memory.forget(id, undo=undo))


@playbook.command
def write(
    *ids: str, to: Literal["CLAUDE.md", "AGENTS.md"], dry_run: bool = False, options: Options = DEFAULTS
) -> None:
    """Add entries to an instruction file, once you have agreed to the diff.

    Parameters
    ----------
    ids
        The entries to add; by default, all.
    to
        The file, at the top of this checkout.
    dry_run
        Only show the diff.
    """
    with options.memory() as memory:
        done = memory.write_playbook(ids, to=to, dry_run=True)
        if done.added and not dry_run:
            options.confirm_as_person([done.diff], f"Add this to {done.path}?")
            done = memory.write_playbook(ids, to=to, mark=done.mark)
    count = counted(len(done.added), "entry", "entries")
    diff = [done.diff] if dry_run or options.yes else []
    lines = [*diff, f"{'Would add' if dry_run else 'Added'} {count} to {done.path}."]
    options.show(done, lines if done.added else [f"There is nothing new to add to {done.path}."])
