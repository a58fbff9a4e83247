"""Notebooks. A cell's id comes from its content, and a notebook's from its cells'. Each is a memory."""

from functools import partial

from markdown_it import MarkdownIt

from afterword.core.errors import BadInput, NotFound, Refused
from afterword.core.ids import stable_id
from afterword.core.records import Caller, Note
from afterword.core.tables import Cell, Notebook
from afterword.core.text import one_line
from afterword.gate import memories
from afterword.gate.gate import Gate
from afterword.gate.memories import Draft
from afterword.gate.redaction import redact
from afterword.vault import frontmatter
from afterword.vault.scope import parse

KIND = "notebook"
_WHOLE = "notebook"
"""In the field `part`, where a cell has its own kind."""


def _cell(kind: str, text: str) -> Cell:
    text = text.strip()
    return Cell(
        stable_id("m", "cell", kind, text),
        "sql" if kind == "sql" else "search" if kind == "search" else "prose",
        text,
    )


def _of(cells: list[Cell]) -> Notebook:
    title = one_line(cells[0].text.lstrip("# ").partition("\n")[0], 80)
    return Notebook(stable_id("m", KIND, *(each.id for each in cells)), title, cells)


def read(markdown: str) -> Notebook:
    """A fence marked `sql` or `search` is a cell, and so is the prose between two of them."""
    markdown = redact(markdown.replace("\r\n", "\n").replace("\r", "\n"))
    markdown = frontmatter.split(markdown)[1]
    lines, cells, done = markdown.split("\n"), [], 0
    for token in MarkdownIt().parse(markdown):
        if (
            token.type == "fence"
            and token.map
            and not token.level
            and (kind := token.info.strip().lower()) in ("sql", "search")
        ):
            cells += [_cell("prose", "\n".join(lines[done : token.map[0]])), _cell(kind, token.content)]
            done = token.map[1]
    if not (cells := [each for each in (*cells, _cell("prose", "\n".join(lines[done:]))) if each.text]):
        raise BadInput("the notebook is empty. Write some prose, or a fence marked sql or search.")
    return _of(cells)


def publish(gate: Gate, caller: Caller, notebook: Notebook) -> None:
    """Its cells go first, so one that is cut short names none that is missing."""
    parts = [(each.id, each.kind, "", each.text) for each in notebook.cells]
    for id, part, title, text in (
        *parts,
        (notebook.id, _WHOLE, notebook.title, "\n".join(each[0] for each in parts)),
    ):
        draft = Draft(text, KIND, title, {"id": id, "part": part, "origin": f"o{id[1:]}"})
        receipt = memories.remember(gate, caller, draft)
        if receipt.status == "duplicate" and parse(memories.current(gate, id)).text != text:
            receipt = memories.revise(gate, caller, id, partial(memories.with_text, text=text))
        if receipt.status not in ("stored", "duplicate"):
            raise Refused("schema", f"{id} can't be published: {receipt.reason}")


def _part(gate: Gate, id: str) -> tuple[str, Note] | None:
    standing = gate.standing()
    if id not in gate.scope.heads or id not in standing.filed or standing.state(id) != "live":
        return None
    note = parse(memories.current(gate, id))
    return (dict(note.properties).get("part", ""), note) if note.kind == KIND else None


def titles(gate: Gate) -> dict[str, str]:
    return {
        card.id: card.title
        for head, card in gate.manifest.all()
        if head.live and card.fields.get("part") == _WHOLE
    }


def load(gate: Gate, id: str) -> Notebook:
    if not (whole := _part(gate, id)) or whole[0] != _WHOLE:
        raise NotFound(f"there is no notebook or file {id[:80]!r}. `afterword notebook list` shows them.")
    cells = []
    for number, cell in enumerate(whole[1].text.split(), 1):
        if not (found := _part(gate, cell)) or (each := _cell(found[0], found[1].text)).id != cell:
            raise NotFound(
                f"cell {number} of {id}, {cell}, is missing or was edited. Publish the notebook again."
            )
        cells.append(each)
    if not cells or _of(cells).id != id:
        raise NotFound(f"the list of the cells of {id} was edited. Publish the notebook again.")
    return _of(cells)
