"""Proposing that duplicates be merged. It works on a branch, and deletes nothing."""

from collections import defaultdict

from afterword.gate import branching, memories
from afterword.gate.gate import Gate
from afterword.index.standing import Filed
from afterword.model.records import Caller
from afterword.vault import frontmatter, refs

BRANCH = "dream"


def _duplicates(gate: Gate) -> list[list[Filed]]:
    """Memories of one kind that differ only in case, spacing or punctuation; the one to keep comes first."""
    standing, groups = gate.standing(), defaultdict(list)
    for id in gate.scope.heads.keys() & standing.filed.keys() - standing.states.keys():
        card = standing.filed[id].card
        if card.value.length and not card.is_linked and card.kind not in ("checkpoint", "kpi"):
            groups[card.kind, card.value].append(standing.filed[id])

    def merit(each: Filed) -> tuple[bool, bool, int]:
        return each.head.put.trust == "verified", each.card.pinned, each.head.put.clock

    return [sorted(group, key=merit, reverse=True) for group in groups.values() if len(group) > 1]


def dream(gate: Gate, caller: Caller) -> int:
    """Returns how many duplicates the branch supersedes. It waits while an earlier dream is unmerged."""
    gate.sync()
    if earlier := refs.named(refs.load(gate.scope.refs), BRANCH):
        pending = branching.plan_merge(gate, gate.scope.at(earlier.point))
        if pending.changed or pending.conflicts:
            return 0
    if not (groups := _duplicates(gate)):
        return 0
    if earlier:
        branching.delete(gate, caller, earlier.kind, BRANCH)
    view = gate.at(branching.create(gate, caller, "branch", BRANCH, refs.HEAD).point, gate.outer)
    with view.open(caller) as writer:
        for keeper, *rest in groups:
            id, replaced = keeper.card.id, [*keeper.card.supersedes, *(each.card.id for each in rest)]
            markdown = frontmatter.with_fields(memories.as_written(view, id), {"supersedes": replaced})
            memories.rewrite(view, writer, id, markdown, keeper.head.put.trust, BRANCH)
    return sum(len(group) - 1 for group in groups)
