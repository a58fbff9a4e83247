"""The prose of the wiki's pages. A model writes it once, and then only corrects what has become false."""

from pathlib import Path

from msgspec import Struct

from afterword.code.wiki import Wiki
from afterword.core import inputs, limits
from afterword.core.deadline import LOCK_WAIT
from afterword.core.errors import BadInput
from afterword.core.learned import Dropped, Learned
from afterword.core.records import Caller, Note
from afterword.core.text import difference, one_line
from afterword.gate import generated
from afterword.gate.memories import Draft
from afterword.llm.model import Model
from afterword.llm.seams import Seam
from afterword.vault.checkpoints import AUTOMATIC
from afterword.vault.frontmatter import Value
from afterword.vault.git import read_blobs

_PAGE_CHARS = 3000
_CORRECTED_CHARS = 500
"""The longest passage that one correction may remove or insert."""


class _Prose(Struct):
    text: str

    def __post_init__(self) -> None:
        if len(self.text.split()) < 3:
            raise ValueError("the page says nothing")


class _Correction(Struct):
    false: str
    true: str


class _Corrections(Struct):
    corrections: list[_Correction]


_DESCRIBE = Seam(
    "describe",
    "Explain this file or folder to an engineer who must change it, in at most 200 words of plain prose: "
    "what it is for, how its parts work together, and what is easy to get wrong. Don't repeat the outline.",
    _Prose,
    700,
)
_CORRECT = Seam(
    "correct",
    "The code that this page describes has changed. "
    "List only the sentences that the change has made false, each copied exactly, with what is true now; "
    "or with nothing, if it should go. Don't improve anything else. An empty list is a good answer.",
    _Corrections,
    900,
)


def _source(wiki: Wiki, root: Path, path: str) -> str:
    return inputs.read_text(root / path, limits.MEMORY_BYTES) if path in wiki.graph.files else ""


def _change(wiki: Wiki, root: Path, path: str, prose: Note) -> str:
    """Return what has changed in the code since the prose was written.

    This is a diff if git still has the old file, and otherwise the present source of the changed symbols.
    """
    old = read_blobs(root, [dict(prose.properties).get("blob", "")])
    source = _source(wiki, root, path)
    if source and old:
        return difference(next(iter(old.values())).decode(errors="replace"), source)
    symbols, lines = wiki.graph.defined_in(path), source.split("\n")
    changed = (symbols[name] for name in wiki.changes(path, prose) if name in symbols)
    return "\n\n".join("\n".join(lines[each.line - 1 : each.end]) for each in changed) or wiki.outline(path)


def _corrected(text: str, answer: _Corrections, found: Learned) -> str:
    """Return the text with the model's corrections. Those that can't be applied go in `found.dropped`."""
    for each in answer.corrections:
        is_short = max(len(each.false), len(each.true)) <= _CORRECTED_CHARS
        if is_short and each.false.strip() and text.count(each.false) == 1:
            text = text.replace(each.false, each.true)
        else:
            reason = "it is not one short passage of the page"
            found.dropped.append(Dropped(one_line(each.false, 200), reason))
    return text


def _refreshed(wiki: Wiki, root: Path, path: str, model: Model, prose: Note, found: Learned) -> str:
    """Return the corrected prose, or an empty string if the code is unchanged or there is no answer."""
    if not (changed := wiki.changes(path, prose)):
        return ""
    now = wiki.anchors(path)
    message = {
        "page": prose.text,
        "removed": [name for name in changed if name not in now],
        "change": _change(wiki, root, path, prose)[: model.room],
    }
    answer = model.decide(_CORRECT, message, [prose.id])
    return _corrected(prose.text, answer, found) if answer else ""


def _written(wiki: Wiki, root: Path, path: str, model: Model, id: str) -> str:
    message = {
        "path": path,
        "outline": wiki.outline(path)[: model.room // 3],
        "source": _source(wiki, root, path)[: 2 * model.room // 3],
    }
    answer = model.decide(_DESCRIBE, message, [id])
    return answer.text[:_PAGE_CHARS] if answer else ""


def _draft(wiki: Wiki, path: str, model: Model, id: str, text: str) -> Draft:
    fields: dict[str, Value] = {
        "id": id,
        "model": model.name,
        "anchors": [f"{name}@{digest}" for name, digest in wiki.anchors(path).items()],
        "blob": wiki.graph.files[path]["hash"] if path in wiki.graph.files else "",
    }
    return Draft(text, "doc", f"{path}, on {wiki.branch}" if wiki.branch else path, fields)


def bring_up_to_date(wiki: Wiki, root: Path, path: str, model: Model, *, write_new: bool) -> Learned:
    """Correct a page's prose or, with `write_new`, write it if the page has none."""
    found = Learned()
    prose, id = wiki.prose(path), wiki.id_of(path, wiki.branch)
    if not generated.may_keep(wiki.gate, id, AUTOMATIC):
        return found
    try:
        text = ""
        if prose:
            text = _refreshed(wiki, root, path, model, prose, found)
        elif write_new and wiki.anchors(path):
            text = _written(wiki, root, path, model, id)
        author = Caller("script", AUTOMATIC, model.name)
        if text.strip() and generated.keep(wiki.gate, author, _draft(wiki, path, model, id, text), LOCK_WAIT):
            found.stored.append(id)
    except BadInput as refusal:
        found.dropped.append(Dropped(path, str(refusal)))
    return found
