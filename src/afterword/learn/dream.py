"""Tidying one project's memories: duplicates, replacements, conflicts and links.

This tidying is called a dream. It writes to a branch, and deletes nothing.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from math import log, sqrt
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from afterword.core.errors import Refused
from afterword.core.learned import Dropped, Learned
from afterword.core.records import Caller
from afterword.core.times import local_day
from afterword.gate import branches, memories
from afterword.gate.gate import Gate
from afterword.index.cards import Filed
from afterword.learn.quotes import KINDS
from afterword.llm.model import Model
from afterword.llm.seams import Seam
from afterword.memories.material import telling_terms
from afterword.vault import frontmatter, refs
from afterword.vault.checkpoints import AUTOMATIC
from afterword.vault.scope import parse

if TYPE_CHECKING:
    from afterword.index.embedder import Embedder

BRANCH = refs.DREAM
_Additions = defaultdict[str, defaultdict[str, list[str]]]
"""For each memory's id, the values to add to its `supersedes`, `links` and `tags`."""
_COMPARED_MEMORIES = 500
_ASKED_PAIRS = 40
_NEIGHBOURS = 2
"""How many older memories each memory may be paired with."""
_BY_WORDS, _BY_MEANING = 0.2, 0.5
"""Two memories are a pair if their shared words, or their vectors, reach this likeness."""


class _Relation(Struct):
    relation: Literal["duplicate", "replaces", "conflict", "related", "unrelated"]


_RELATE = Seam(
    "relate",
    "Say how the newer of two memories of one project relates to the older. "
    "duplicate: either could be dropped with no loss. "
    "replaces: the newer gives a new value for the same thing. "
    "conflict: both can't be true, and neither is plainly an update. "
    "related: whoever needs one should also see the other. "
    "Otherwise, or in doubt: unrelated.",
    _Relation,
    200,
)


def _holding(gate: Gate) -> list[Filed]:
    """Return the scope's memories that hold, newest first, except linked documents."""
    standing = gate.standing()
    ids = (gate.scope.heads.keys() & standing.filed.keys()) - standing.states.keys()
    own = [standing.filed[id] for id in ids if not standing.filed[id].card.is_linked]
    return sorted(own, key=lambda each: (int(each.start.timestamp()), each.head.put.clock), reverse=True)


def _merit(each: Filed) -> tuple[bool, bool, int]:
    """Return the key that says which of two duplicates to keep: verified, then pinned, then newer."""
    return each.head.put.trust == "verified", each.card.pinned, each.head.put.clock


def _duplicates(holding: Sequence[Filed]) -> list[list[Filed]]:
    """Return the groups of memories of one kind that differ only in case, spacing or punctuation.

    The memory to keep comes first in its group.
    """
    groups = defaultdict(list)
    for each in holding:
        if each.card.value.length and each.card.kind not in ("checkpoint", "kpi", "summary", "skill"):
            groups[each.card.kind, each.card.value].append(each)
    return [sorted(group, key=_merit, reverse=True) for group in groups.values() if len(group) > 1]


def _cosines(embedder: "Embedder", texts: Sequence[str]) -> list[list[float]]:
    """Return the cosine of each pair of texts."""
    import numpy as np

    vectors = np.stack([embedder.likeness_vector(text[:600]) for text in texts])
    cosines: list[list[float]] = (vectors @ vectors.T).tolist()
    return cosines


def _pairs(some: Sequence[Filed], embedder: "Embedder | None") -> Iterator[tuple[Filed, Filed]]:
    """Yield each memory, newest first, with the older ones most like it that it is not yet linked to."""
    texts = [each.card.text or "" for each in some]
    cosines = _cosines(embedder, texts) if embedder and texts else None
    terms = [telling_terms(text) for text in texts]
    counts = Counter(term for each in terms for term in each)
    rarity = {term: log(1 + len(some) / count) for term, count in counts.items()}
    sizes = [sqrt(sum(rarity[term] for term in sorted(each))) or 1 for each in terms]

    def nearness(one: int, other: int) -> float:
        shared = sum(rarity[term] for term in sorted(terms[one] & terms[other])) / sizes[one] / sizes[other]
        return max(shared / _BY_WORDS, cosines[one][other] / _BY_MEANING if cosines else 0)

    for one, newer in enumerate(some):
        near = sorted(((nearness(one, other), other) for other in range(one + 1, len(some))), reverse=True)
        for older in (some[other] for score, other in near[:_NEIGHBOURS] if score >= 1):
            if older.card.id not in newer.card.links and newer.card.id not in older.card.links:
                yield newer, older


def _described(each: Filed) -> dict[str, str]:
    return {"kind": each.card.kind, "date": local_day(each.start), "text": (each.card.text or "")[:2000]}


def _may_be_related(each: Filed) -> bool:
    return each.card.kind in ("note", *KINDS) and bool(each.card.text) and each.head.put.channel != AUTOMATIC


def _consult(holding: Sequence[Filed], model: Model, embedder: "Embedder | None", added: _Additions) -> None:
    """Ask the model how each pair of like memories is related, and put what follows in `added`."""
    gone = {id for lists in added.values() for id in lists["supersedes"]}
    some = [each for each in holding if _may_be_related(each) and each.card.id not in gone]
    for newer, older in islice(_pairs(some[:_COMPARED_MEMORIES], embedder), _ASKED_PAIRS):
        ids = newer.card.id, older.card.id
        if not gone.isdisjoint(ids):
            continue
        answer = model.decide(_RELATE, {"older": _described(older), "newer": _described(newer)}, ids)
        relation = answer.relation if answer else "unrelated"
        keeper, other = newer, older
        if relation == "duplicate" and _merit(older) > _merit(newer):
            keeper, other = older, newer
        overrules_a_person = other.head.put.trust == "verified" and keeper.head.put.trust != "verified"
        if relation in ("duplicate", "replaces") and not overrules_a_person:
            added[keeper.card.id]["supersedes"].append(other.card.id)
            gone.add(other.card.id)
        elif relation == "related":
            added[newer.card.id]["links"].append(older.card.id)
        elif relation != "unrelated":
            for one, another in (ids, ids[::-1]):
                added[one]["links"].append(another)
                added[one]["tags"].append("conflict")


def dream(
    gate: Gate, caller: Caller, model: Model | None = None, embedder: "Embedder | None" = None
) -> Learned:
    """Tidy the memories on the branch `dream`. Without a model, only exact duplicates are found.

    Nothing is done while an earlier dream is neither merged nor deleted.
    """
    gate.sync()
    if earlier := refs.named(refs.load(gate.scope.refs), BRANCH):
        pending = branches.plan_merge(gate, gate.scope.at(earlier.point))
        if pending.changed or pending.conflicts:
            warning = "the last dream is still waiting. Merge or delete its branch first."
            return Learned(branch=BRANCH, warnings=[warning])
    holding = _holding(gate)
    added = _Additions(lambda: defaultdict(list))
    for keeper, *rest in _duplicates(holding):
        added[keeper.card.id]["supersedes"] += [each.card.id for each in rest]
    if model:
        _consult(holding, model, embedder, added)
        caller = model.caller
    if not added:
        return Learned()
    if earlier:
        branches.delete(gate, caller, earlier.kind, BRANCH)
    view = gate.at(branches.create(gate, caller, "branch", BRANCH, refs.HEAD).point, gate.outer)
    found = Learned(branch=BRANCH)
    for id, lists in added.items():
        try:
            _add(view, caller, id, lists)
            found.stored.append(id)
        except Refused as refusal:
            found.dropped.append(Dropped(id, str(refusal)))
    return found


def _add(view: Gate, caller: Caller, id: str, lists: dict[str, list[str]]) -> None:
    with view.open(caller) as writer:
        note = parse(memories.current(view, id))
        fields = {name: list(dict.fromkeys((*getattr(note, name), *more))) for name, more in lists.items()}
        markdown = frontmatter.with_fields(memories.as_written(view, id), fields)
        memories.rewrite(view, writer, id, markdown, view.scope.heads[id].put.trust, BRANCH)
