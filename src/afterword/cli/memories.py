"""Commands that write and read memories."""

import os
import shlex
import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from afterword.cli.options import DEFAULTS, Failure, Options, Text, at_terminal, say
from afterword.model import limits
from afterword.model.encodings import decode
from afterword.model.errors import AfterwordError, UsageError
from afterword.model.results import Detail, Hit, Item, Receipt
from afterword.model.text import one_line

_OUTCOMES = {
    "stored": "Stored",
    "duplicate": "Already known as",
    "forgotten": "Forgot",
    "held": "Held for review:",
}


def _text(argument: str) -> str:
    """A dash stands for stdin. Reading one byte over the limit is enough to have it refused."""
    return decode(sys.stdin.buffer.read(limits.MEMORY_BYTES + 1)) if argument == "-" else argument


def _show_receipt(options: Options, receipt: Receipt) -> None:
    if receipt.status == "refused":
        options.show(receipt, [])
        say(f"error: {receipt.reason}", file=sys.stderr)
        raise Failure
    options.show(
        receipt, [f"{_OUTCOMES[receipt.status]} {receipt.id}" + (f"  {receipt.path}" if receipt.path else "")]
    )


def _label(item: Item) -> str:
    parts = item.id, item.kind, f"{item.at:%Y-%m-%d}" if item.at else "", item.trust, item.author, item.host
    return "  ".join(filter(None, parts))


def remember(
    text: Text,
    /,
    *,
    kind: str = "note",
    title: str = "",
    everywhere: Annotated[bool, Parameter(name="--global")] = False,
    pin: bool = False,
    path: tuple[str, ...] = (),
    tag: tuple[str, ...] = (),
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
        By default, its opening words.
    everywhere
        For every project.
    pin
        Mark it as always relevant.
    path
        A file that it is about. Repeatable.
    tag
        Repeatable.
    """
    with options.memory() as memory:
        receipt = memory.remember(
            _text(text), kind=kind, title=title, everywhere=everywhere, pin=pin, paths=path, tags=tag
        )
    _show_receipt(options, receipt)


def _hit_lines(hit: Hit) -> Iterator[str]:
    yield f"{_label(hit)}  score {hit.score:.2f}"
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
    k: Annotated[int, Parameter(name=("-k", "--k"))] = 10,
    group_by: Literal["session"] | None = None,
    kind: tuple[str, ...] = (),
    since: str | None = None,
    until: str | None = None,
    explain: bool = False,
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
        Only this kind of memory, or turn or tool. Repeatable.
    since
        From this date or time.
    until
        Up to this date or time.
    explain
        Show each feature's share of the score.
    """
    with options.memory() as memory:
        results = memory.search(
            query, k, group_by=group_by, kind=kind, since=since, until=until, explain=explain
        )
    lines = [line for hit in results.hits for line in _hit_lines(hit)]
    options.show(results, [*lines, f"Match: {results.verdict}"] if lines else ["Nothing found."])


def recall(prompt: Text, /, *, budget: int | None = None, options: Options = DEFAULTS) -> None:
    """Show just what the prompt hook would hand to a session.

    Parameters
    ----------
    prompt
        The prompt, or - for stdin.
    budget
        At most this many tokens.
    """
    with options.memory() as memory:
        pack = memory.recall(_text(prompt), budget=budget)
    options.show(pack, [pack.text] if pack.text else [])
    if not pack.text and not options.json:
        say(f"Nothing would be recalled (match: {pack.verdict}).", file=sys.stderr)


def list_memories(*, kind: str | None = None, forgotten: bool = False, options: Options = DEFAULTS) -> None:
    """List memories, newest first.

    Parameters
    ----------
    kind
        Only this kind.
    forgotten
        List those that were forgotten.
    """
    with options.memory() as memory:
        found = memory.list(kind=kind, forgotten=forgotten)
    lines = [f"{each.id}  {each.kind:<10}  {each.at:%Y-%m-%d}  {one_line(each.title, 70)}" for each in found]
    options.show({"count": len(found), "memories": found}, lines or ["No memories."])


def _detail_lines(detail: Detail) -> Iterator[str]:
    yield _label(detail) + ("" if detail.state == "live" else f"  ({detail.state})")
    for name in ("title", "path", "session", "branch", "sources", "supersedes", "links", "paths", "tags"):
        if value := getattr(detail, name):
            yield f"{name}: {value if isinstance(value, str) else ', '.join(value)}"
    yield f"\n{detail.text}"


def show(id: str, /, *, options: Options = DEFAULTS) -> None:
    """Show a whole memory or turn."""
    with options.memory() as memory:
        detail = memory.show(id)
    options.show(detail, _detail_lines(detail))


def edit(
    id: str,
    /,
    *,
    text: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    title: str | None = None,
    kind: str | None = None,
    pin: Annotated[bool | None, Parameter(negative="--unpin")] = None,
    options: Options = DEFAULTS,
) -> None:
    """Change a memory. With no flag, open it in $EDITOR.

    Parameters
    ----------
    text
        The new text, or - for stdin.
    """
    if (text, title, kind, pin) == (None, None, None, None):
        _show_receipt(options, _edit_by_hand(id, options))
        return
    with options.memory() as memory:
        _show_receipt(options, memory.edit(id, text and _text(text), title=title, kind=kind, pin=pin))


def _edit_by_hand(id: str, options: Options) -> Receipt:
    from afterword.api import memories

    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or ("vi" if at_terminal() else "")
    if not editor:
        raise UsageError("there is nothing to change. Give --text, --title, --kind or --pin, or set EDITOR.")
    with options.workspace() as workspace:
        before = memories.markdown_of(workspace, id)
        descriptor, name = tempfile.mkstemp(".md", f"{id}-")
        with open(descriptor, "w", encoding="utf-8") as file:
            file.write(before)

        def change(current: str) -> str:
            if current != before:
                raise AfterwordError(f"{id} was changed meanwhile.")
            return decode(Path(name).read_bytes())

        try:
            if subprocess.run([*shlex.split(editor), name], check=False).returncode:
                raise AfterwordError("the editor failed, so nothing was changed.")
            receipt = memories.revise(workspace, id, change)
        except AfterwordError as error:
            raise AfterwordError(f"{error} Your version is in {name}.") from None
    os.unlink(name)
    return receipt


def link(source: str, target: str, /, *, options: Options = DEFAULTS) -> None:
    """Link a memory to another, or to a turn."""
    with options.memory() as memory:
        options.show(memory.link(source, target), [f"Linked {source} to {target}."])


def forget(id: str, /, *, undo: bool = False, options: Options = DEFAULTS) -> None:
    """Take a memory out of search and recall.

    Parameters
    ----------
    undo
        Bring it back.
    """
    with options.memory() as memory:
        if not undo:  # it can be undone, so only a person at a terminal is asked
            options.confirm(f'Forget "{one_line(memory.show(id).text, 70)}"?', unattended=True)
        _show_receipt(options, memory.forget(id, undo=undo))
