"""Commands on the journal, its branches and tags, and copies of the vault."""

import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from afterword.cli.options import DEFAULTS, Failure, Global, Options, at_terminal, say
from afterword.core.reports import Archive, Compaction, Difference, LogEntry, RefInfo, Undoing
from afterword.core.times import local_minute
from afterword.core.wording import counted

Start = Annotated[
    str | None, Parameter(name="--from", help="A branch, tag, log entry or time; main by default.")
]


def _log_line(entry: LogEntry) -> str:
    what = [entry.op, *entry.ids[:3]]
    if len(entry.ids) > 3:
        what.append("…")
    if entry.count:
        what.append(f"×{entry.count}")
    scope = "global" if entry.everywhere else ""
    branch = "" if entry.branch == "main" else f"on {entry.branch}"
    notes = ", ".join(filter(None, (entry.trust, entry.reason, scope, branch)))
    who = f"by {entry.author}{' for the person' if entry.for_person else ''} ({entry.channel})"
    parts = entry.entry, entry.operation, local_minute(entry.at), " ".join(what), notes, who
    return "  ".join(filter(None, parts))


def log(id: str = "", /, *, limit: int = 0, options: Options = DEFAULTS) -> None:
    """Show every change and refusal, newest first, with its entry and operation.

    Parameters
    ----------
    id
        Show only the entries of this memory or operation.
    limit
        At most this many.
    """
    with options.memory() as memory:
        found = memory.log(id, limit=limit)
    options.show({"count": len(found), "entries": found}, map(_log_line, found) if found else ["No entries."])


def _ref_lines(found: Sequence[RefInfo]) -> list[str]:
    return [f"{ref.name}  {local_minute(ref.made)}" if ref.made else ref.name for ref in found] or ["None."]


def branch(
    name: str | None = None, /, *, start: Start = None, delete: bool = False, options: Options = DEFAULTS
) -> None:
    """List branches, or start one. Write on it with --branch, and read it with --at."""
    with options.memory(start) as memory:
        if delete:
            options.confirm(f"Delete the branch {name}, with whatever is not merged?", unattended=True)
        found = memory.branch(name, delete=delete)
    options.show({"branches": found}, _ref_lines(found))


def tag(
    name: str | None = None, /, *, start: Start = None, delete: bool = False, options: Options = DEFAULTS
) -> None:
    """List tags, or give this point a permanent name. Read at a tag with --at."""
    with options.memory(start) as memory:
        if delete:
            options.confirm(f"Delete the tag {name}?", unattended=True)
        found = memory.tag(name, delete=delete)
    options.show({"tags": found}, _ref_lines(found))


def _difference_lines(found: Sequence[Difference]) -> Iterator[str]:
    for each in found:
        yield f"{each.change:<8} {each.id}  {each.title}"
        if each.change == "changed":
            yield textwrap.indent(each.diff, "    ")


def diff(old: str, new: str = "main", /, *, options: Options = DEFAULTS) -> None:
    """Show how the memories differ between two branches, tags, log entries or times."""
    with options.memory() as memory:
        found = memory.diff(old, new)
    options.show({"changes": found}, _difference_lines(found) if found else ["No difference."])


def merge(
    branch: str,
    /,
    *,
    into: str | None = None,
    take: tuple[str, ...] = (),
    keep: tuple[str, ...] = (),
    dry_run: bool = False,
    options: Options = DEFAULTS,
) -> None:
    """Bring a branch's changes into main. If both sides changed a memory, it stops and asks.

    Parameters
    ----------
    into
        Merge into this branch instead of main.
    take
        Use the branch's version of this memory. Repeatable.
    keep
        Keep our version of this memory. Repeatable.
    """
    with options.memory(into) as memory:
        done = memory.merge(branch, take=take, keep=keep, dry_run=dry_run)
        if done.conflicts and at_terminal() and not (dry_run or options.yes or options.json):
            for each in done.conflicts:
                say("\n".join(_difference_lines([each])))
                if options.agrees(f"Take {branch}'s version?", default=False, unattended=False):
                    take += (each.id,)
                else:
                    keep += (each.id,)
            done = memory.merge(branch, take=take, keep=keep)
    if done.conflicts:
        advice = "Both sides changed these, so nothing was merged. Choose with --take ID or --keep ID."
        options.show(done, [*_difference_lines(done.conflicts), advice])
        raise Failure
    did = "Would merge" if dry_run else "Merged"
    options.show(done, [*_difference_lines(done.changes), f"{did} {counted(len(done.changes), 'change')}."])


def _undoing_line(done: Undoing) -> str:
    counts = counted(len(done.memories), "memory", "memories"), counted(done.events, "event")
    others = f", and {counted(done.others, 'other entry', 'other entries')}" if done.others else ""
    return f"{'Would undo' if done.dry_run else 'Undid'} that for {' and '.join(counts)}{others}."


def undo(entry: str, /, *, dry_run: bool = False, options: Options = DEFAULTS) -> None:
    """Undo an entry of the log, or a whole operation such as an import."""
    with options.memory() as memory:
        if not dry_run and not options.yes and at_terminal():
            options.confirm_as_person([_undoing_line(memory.undo(entry, dry_run=True))], "Go on?")
        done = memory.undo(entry, dry_run=dry_run)
    options.show(done, [_undoing_line(done)])


def _compaction_line(done: Compaction) -> str:
    did = "Would squash" if done.dry_run else "Squashed"
    return f"{did} {counted(done.squashed, 'old version')}, keeping {done.kept:,}. `afterword gc` frees them."


def compact(*, before: str | None = None, dry_run: bool = False, options: Options = DEFAULTS) -> None:
    """Drop the old versions that no branch or tag shows. The log keeps every entry.

    Parameters
    ----------
    before
        Drop only the versions that were replaced before this date or time.
    """
    with options.memory() as memory:
        if not dry_run and not options.yes:
            preview = memory.compact(before=before, dry_run=True)
            options.confirm_as_person([_compaction_line(preview)], "Go on?")
        done = memory.compact(before=before, dry_run=dry_run)
    options.show(done, [_compaction_line(done)])


def gc(*, grace: float = 3600, dry_run: bool = False, options: Options = DEFAULTS) -> None:
    """Delete the stored versions that nothing refers to.

    Parameters
    ----------
    grace
        Spare versions younger than this many seconds; an hour by default.
    """
    with options.memory() as memory:
        done = memory.gc(grace=grace, dry_run=dry_run)
    swept = f"{'Would sweep' if dry_run else 'Swept'} {done.swept:,} ({counted(done.bytes, 'byte')})"
    options.show(done, [f"{swept}; spared {done.spared:,} as young; {done.reachable:,} are reachable."])


def _archive_lines(did: str, found: Archive) -> Iterator[str]:
    counts = counted(len(found.projects), "project"), counted(found.memories, "memory", "memories")
    yield f"{did} {found.path}: {', '.join(counts)}, {counted(found.events, 'event')}."
    yield from (f"The backup does not hold {each}" for each in found.left_out)


def backup(file: Path | None = None, /, *, options: Options = DEFAULTS) -> None:
    """Write every project, with its history and the settings, to a new zip file.

    Parameters
    ----------
    file
        By default, a new file in ~/afterword-backups.
    """
    with options.memory() as memory:
        done = memory.backup(file)
    options.show(done, _archive_lines("Wrote", done))


def restore(file: Path, /, *, dry_run: bool = False, options: Options = DEFAULTS) -> None:
    """Add a backup to this home. Later changes stand, and what was erased here stays erased."""
    with options.memory() as memory:
        if not dry_run and not options.yes:
            preview = memory.restore(file, dry_run=True)
            options.confirm_as_person(_archive_lines("Would restore", preview), "Go on?")
        done = memory.restore(file, dry_run=dry_run)
    options.show(done, _archive_lines("Would restore" if dry_run else "Restored", done))


def export(folder: Path | None = None, /, *, everywhere: Global = False, options: Options = DEFAULTS) -> None:
    """Write this project to a new folder, as Markdown and JSON Lines that can be imported.

    Parameters
    ----------
    folder
        By default, a new folder in ~/afterword-backups.
    everywhere
        Write the global memories instead.
    """
    with options.memory() as memory:
        done = memory.export(folder, everywhere=everywhere)
    options.show(done, _archive_lines("Wrote", done))
