"""A model turns prose into typed claims, each with its quote. They wait on a branch for a person."""

import re
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from afterword.core import files, inputs, limits
from afterword.core.errors import BadInput, Problem, Refused
from afterword.core.ids import stable_id
from afterword.core.learned import Dropped, Learned
from afterword.core.records import Caller
from afterword.core.text import one_line
from afterword.gate import branches, memories
from afterword.gate.gate import Gate
from afterword.gate.memories import Draft
from afterword.gate.redaction import redact
from afterword.learn import quotes
from afterword.llm.model import Model
from afterword.llm.seams import Seam
from afterword.vault import notes, refs
from afterword.vault.frontmatter import Value

_PART_CHARS = 6000
_HEADING = re.compile(r"^#{1,6} .*", re.M)


class _Claim(Struct):
    kind: quotes.Kind
    text: str
    quote: str


class _Claims(Struct):
    claims: list[_Claim]


_DISTIL = Seam(
    "distil",
    "List what an engineer on this project would need to remember from this part of a document. "
    "Each claim is one or two sentences that stand alone, name their subject and keep any reason. "
    "Its quote is the passage that supports it, copied exactly. "
    "Leave out what is obvious or passing. An empty list is a good answer.",
    _Claims,
    2000,
)


def read(path: Path) -> str:
    """Return a document's text with its secrets redacted. An empty or unreadable document is an error."""
    try:
        text = redact(inputs.read_text(path, limits.MEMORY_BYTES))
    except BadInput as error:
        raise BadInput(str(Problem.of(path, error))) from None
    if not text.strip():
        raise BadInput(f"{path} is empty. Name a document with some prose in it.")
    return text


def _parts(text: str, room: int) -> Iterator[tuple[str, str]]:
    """Yield parts of at most `room` characters, each after the heading that it starts under.

    A part ends between paragraphs where it can.
    """
    start, heading = 0, ""
    while start < len(text):
        end = start + room
        if end < len(text):
            breaks = (text.rfind(mark, start + room // 2, end) for mark in ("\n#", "\n\n", "\n", " "))
            end = next((place + 1 for place in breaks if place > 0), end)
        yield heading, text[start:end]
        if headings := _HEADING.findall(text, start, end):
            heading = headings[-1][:200]
        start = end


def distil(gate: Gate, path: Path, model: Model) -> Learned:
    """Have the model draw claims from a document, and store those that check out on a branch.

    Every answer is in hand before anything is written. The same answers give the same memories.
    """
    text = read(path)
    name = redact(files.printable(path.name))
    found = Learned()
    drafts: dict[str, Draft] = {}
    for heading, part in _parts(text, min(_PART_CHARS, model.room)):
        answer = model.decide(_DISTIL, {"document": name, "under_heading": heading, "text": part}, [])
        if not answer:
            found.dropped.append(Dropped(one_line(part, 80), "the model refused this part"))
            continue
        for claim in answer.claims:
            if reason := quotes.objection(claim.text, claim.quote, heading + part):
                found.dropped.append(Dropped(one_line(claim.text, 200), reason))
                continue
            id = stable_id("m", gate.scope.id, name, claim.text)
            fields: dict[str, Value] = {"id": id, "quote": one_line(claim.quote, 400), "distilled_from": name}
            drafts[id] = Draft(claim.text, claim.kind, "", fields)
    if drafts:
        found.add(_propose(gate, model.caller, f"distil-{notes.slug(Path(name).stem)}", drafts))
    return found


def _propose(gate: Gate, caller: Caller, branch: str, drafts: dict[str, Draft]) -> Learned:
    ref = refs.named(refs.load(gate.scope.refs), branch)
    ref = ref or branches.create(gate, caller, "branch", branch, refs.HEAD)
    view = gate.at(ref.point, gate.outer)
    found = Learned(branch=branch)
    for id, draft in drafts.items():
        try:
            if stored := id if id in view.scope.heads else memories.remember(view, caller, draft).id:
                found.add(Learned([stored]))
        except Refused as refusal:
            found.dropped.append(Dropped("(a claim that the gate refused)", str(refusal)))
    return found
