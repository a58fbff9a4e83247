"""Commands that write and read memories."""

import os
import shlex
import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from afterword.cli.options import DEFAULTS, At, Branch, Failure, Global, Options, Text, TopK, at_terminal, say
from afterword.core import limits
from afterword.core.encodings import decode
from afterword.core.errors import AfterwordError, UsageError
from afterword.core.results import Detail, Hit, Item, Receipt
from afterword.core.text import one_line
from afterword.core.times import local_day
from afterword.core.wording import outcome

TextFlag = Annotated[str | None, Parameter(allow_leading_hyphen=True)]
RecallId = Annotated[str | None, Parameter(help="The search or recall that this was built on.")]
Cited = Annotated[tuple[str, ...], Parameter(help="The id of a hit of that recall that helped. Repeatable.")]


def read_text(argument: str) -> str:
    """Return the argument or, if it is a dash, the text on stdin.

    It reads at most one byte over the limit on a memory's size, which is enough to have a longer text
    refused.
    """
    return decode(sys.stdin.buffer.read(limits.MEMORY_BYTES + 1)) if argument == "-" else argument


def show_receipt(options: Options, receipt: Receipt) -> None:
    """Print the outcome of a write. If the write was refused, print the reason and raise `Failure`."""
    if receipt.status == "refused":
        options.show(receipt, [])
        say(f"error: {receipt.reason}", file=sys.stderr)
        raise Failure
    done = f"{outcome(receipt)}  {receipt.path or ''}".rstrip()
    options.show(receipt, [done, *([f"Note: {receipt.reason}"] if receipt.reason else [])])


def label(item: Item) -> str:
    """Return the line that heads an item: its id, kind, date, trust, author, host and any caveat."""
    parts = item.id, item.kind, local_day(item.at) if item.at else "", item.trust, item.author, item.host
    note = item.caveat or (item.state != "live" and item.state)
    return "  ".join(filter(None, parts)) + (f"  ({note})" if note else "")


def _fields(pairs: tuple[str, ...]) -> dict[str, str]:
    """Parse the NAME=VALUE pairs of --field."""
    if bad := next((pair for pair in pairs if "=" not in pair), None):
        raise UsageError(f"{bad[:40]!r} is no field. Write it as --field NAME=VALUE.")
    return {name: value for name, _, value in (pair.partition("=") for pair in pairs)}


def remember(
    text: Text,
    /,
    *,
    kind: str = "note",
    title: str = "",
    everywhere: Global = False,
    pin: bool = False,
    path: tuple[str, ...] = (),
    tag: tuple[str, ...] = (),
    supersedes: tuple[str, ...] = (),
    valid_from: str | None = None,
    valid_until: str | None = None,
    source: tuple[str, ...] = (),
    link: tuple[str, ...] = (),
    field: tuple[str, ...] = (),
    recall_id: RecallId = None,
    cite: Cited = (),
    branch: Branch = None,
    options: Options = DEFAULTS,
) -> None:
    """Store a memory.

    Parameters
    ----------
    text
        What to remember, or - for stdin.
    kind
        Such as note, fact, decision, preference, dead-end or procedure.
    title
        The memory's title; by default, its opening words.
    everywhere
        Make it a global memory, which every project can read.
    pin
        Hand it to every session at its start.
    path
        A file that it is about. Repeatable.
    tag
        A tag for the memory. Repeatable.
    supersedes
        The id of a memory that this replaces. Repeatable.
    valid_from
        When it became true, if not now.
    valid_until
        When it stops being true.
    source
        The id of a turn or memory that it is derived from. Repeatable.
    link
        The id of a related memory or turn. Repeatable.
    field
        NAME=VALUE, a field of your own. Repeatable.
    """
    with options.memory(branch) as memory:
        receipt = memory.remember(
            read_text(text),
            kind=kind,
            title=title,
            everywhere=everywhere,
            pin=pin,
            paths=path,
            tags=tag,
            supersedes=supersedes,
            valid_from=valid_from,
            valid_until=valid_until,
            sources=source,
            links=link,
            fields=_fields(field),
            recall_id=recall_id,
            cited_memory_ids=cite,
        )
    show_receipt(options, receipt)


def _hit_lines(hit: Hit) -> Iterator[str]:
    yield f"{label(hit)}  score {hit.score:.2f}"
    if hit.session and hit.host:
        yield f"    {hit.title or 'Untitled'}  (session {hit.session})"
    if hit.heading:
        yield f"    {hit.heading}"
    yield textwrap.indent(hit.text, "    ")
    if hit.features:
        shares = sorted(hit.features.items(), key=lambda share: -abs(share[1]))
        yield "    = " + ", ".join(f"{name} {share:+.2f}" for name, share in shares)
    yield ""


def search(
    query: Text,
    /,
    *,
    k: TopK = 10,
    group_by: Literal["session"] | None = None,
    kind: tuple[str, ...] = (),
    since: str | None = None,
    until: str | None = None,
    history: bool = False,
    as_of: str | None = None,
    at: At = None,
    explain: bool = False,
    session: str = "",
    file: str = "",
    on_branch: str = "",
    options: Options = DEFAULTS,
) -> None:
    """Search memories and earlier sessions.

    Parameters
    ----------
    query
        Any words; there is no syntax.
    k
        How many hits; 10 by default.
    group_by
        Give the best hit of each session.
    kind
        Only this kind: a kind of memory, `turn` or `tool`. Repeatable.
    since
        From this date or time.
    until
        Up to this date or time.
    history
        Also show what was replaced or has expired.
    as_of
        What was true at this date or time.
    explain
        Show each feature's share of the score.
    session
        Only this session. Give its id, or the id of a turn in it.
    file
        Only the work that touched this file or folder, and memories about it.
    on_branch
        Only what happened on this git branch.
    """
    with options.memory(at) as memory:
        results = memory.search(
            query,
            k,
            group_by=group_by,
            kind=kind,
            since=since,
            until=until,
            history=history,
            as_of=as_of,
            explain=explain,
            session=session,
            file=file,
            on_branch=on_branch,
        )
        has_no_project = not results.hits and not any(each.current for each in memory.projects())
    lines = [line for hit in results.hits for line in _hit_lines(hit)]
    if lines:
        nearest = "; these are only the nearest" if results.verdict == "none" else ""
        lines.append(f"Match: {results.verdict}{nearest}  (recall {results.recall_id})")
    advice = " This folder has no project yet; `afterword project list` shows those there are."
    options.show(results, lines or [f"Nothing found.{advice if has_no_project else ''}"])


def recall(prompt: Text, /, *, budget: int | None = None, at: At = None, options: Options = DEFAULTS) -> None:
    """Show exactly what the prompt hook would hand to a session.

    Parameters
    ----------
    prompt
        The prompt, or - for stdin.
    budget
        At most this many tokens.
    """
    with options.memory(at) as memory:
        pack = memory.recall(read_text(prompt), budget=budget)
    options.show(pack, [pack.text] if pack.text else [])
    if not pack.text and not options.json:
        say(f"Nothing would be recalled (match: {pack.verdict}).", file=sys.stderr)


def list_memories(
    *, kind: str | None = None, forgotten: bool = False, at: At = None, options: Options = DEFAULTS
) -> None:
    """List memories, newest first.

    Parameters
    ----------
    kind
        Only this kind.
    forgotten
        List the memories that were forgotten or rejected.
    """
    with options.memory(at) as memory:
        found = memory.list(kind=kind, forgotten=forgotten) if options.json else []
        lines = [
            f"{each.id}  {each.kind:<10}  {local_day(each.at)}  {one_line(each.title, 70)}"
            + ("" if each.state == "live" else f"  ({each.state})")
            for each in ([] if options.json else memory._headlines(kind, forgotten=forgotten))
        ]
    options.show({"count": len(found), "memories": found}, ["\n".join(lines) or "No memories."])


def _detail_lines(detail: Detail) -> Iterator[str]:
    yield label(detail)
    for name in (
        "title",
        "path",
        "session",
        "session_title",
        "branch",
        "sources",
        "supersedes",
        "links",
        "paths",
        "tags",
    ):
        if value := getattr(detail, name):
            yield f"{name}: {value if isinstance(value, str) else ', '.join(value)}"
    times = {"valid_from": detail.valid_from, "valid_until": detail.valid_until}
    yield from (f"{name}: {value}" for name, value in (times | detail.fields).items() if value)
    if not (detail.before or detail.after):
        yield f"\n{detail.text}"
        return
    for each in (*detail.before, detail, *detail.after):
        yield f"\n{'>' if each is detail else ' '} {label(each)}"
        yield textwrap.indent(each.text, "    ")


def show(id: str, /, *, around: int = 0, at: At = None, options: Options = DEFAULTS) -> None:
    """Show a whole memory or turn.

    Parameters
    ----------
    around
        Also show this many events before a turn, and as many after it.
    """
    with options.memory(at) as memory:
        detail = memory.show(id, around=around)
    options.show(detail, _detail_lines(detail))


def edit(
    id: str,
    /,
    *,
    text: TextFlag = None,
    title: str | None = None,
    kind: str | None = None,
    pin: Annotated[bool | None, Parameter(negative="--unpin")] = None,
    section: str = "",
    field: tuple[str, ...] = (),
    branch: Branch = None,
    options: Options = DEFAULTS,
) -> None:
    """Change a memory. With no flag, open it in $EDITOR.

    Parameters
    ----------
    text
        The new text, or - for stdin.
    section
        Replace only what lies under this heading.
    field
        NAME=VALUE, a field of your own. Repeatable.
    """
    if (text, title, kind, pin) == (None, None, None, None) and not (section or field):
        show_receipt(options, _edit_by_hand(id, options, branch or ""))
        return
    with options.memory(branch) as memory:
        new = text and read_text(text)
        receipt = memory.edit(
            id, new, title=title, kind=kind, pin=pin, section=section, fields=_fields(field)
        )
    show_receipt(options, receipt)


def _split_command(command: str) -> list[str]:
    """Split a command line into words. On Windows, a backslash is part of a path, and not an escape."""
    return shlex.split(command.replace("\\", "/") if sys.platform == "win32" else command)


def _edit_by_hand(id: str, options: Options, branch: str) -> Receipt:
    """Open a copy of the memory in the user's editor, and save the result. On failure, the copy is kept."""
    from afterword.memories import changes, items

    usual = "notepad" if sys.platform == "win32" else "vi"
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or (usual if at_terminal() else "")
    if not editor:
        raise UsageError("there is nothing to change. Give --text, --title, --kind or --pin, or set EDITOR.")
    with options.call() as opened:
        call = replace(opened, at=branch)
        before = items.markdown_of(call, id)
        descriptor, name = tempfile.mkstemp(".md", f"{id}-")
        with open(descriptor, "w", encoding="utf-8") as file:
            file.write(before)

        def change(current: str) -> str:
            if current != before:
                raise AfterwordError(f"{id} was changed meanwhile.")
            return decode(Path(name).read_bytes())

        try:
            if subprocess.run([*_split_command(editor), name], check=False).returncode:
                raise AfterwordError("the editor failed, so nothing was changed.")
            receipt = changes.revise(call, id, change)
        except AfterwordError as error:
            raise AfterwordError(f"{error} Your version is in {name}.") from None
    os.unlink(name)
    return receipt


def link(
    source: str,
    target: str,
    /,
    *,
    recall_id: RecallId = None,
    cite: Cited = (),
    branch: Branch = None,
    options: Options = DEFAULTS,
) -> None:
    """Link a memory to another, or to a turn."""
    with options.memory(branch) as memory:
        receipt = memory.link(source, target, recall_id=recall_id, cited_memory_ids=cite)
    options.show(receipt, [f"Linked {source} to {target}."])


def forget(id: str, /, *, undo: bool = False, branch: Branch = None, options: Options = DEFAULTS) -> None:
    """Take a memory or a turn out of search and recall.

    Parameters
    ----------
    undo
        Bring it back.
    """
    with options.memory(branch) as memory:
        if not undo:  # Forgetting can be undone, so only a person at a terminal is asked.
            options.confirm(f'Forget "{one_line(memory._look(id).text, 70)}"?', unattended=True)
        show_receipt(options, memory.forget(id, undo=undo))
