"""Checkpoints, the pack for a new session, and what is known of an approach or a file."""

import math
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from msgspec.structs import replace

from afterword.capture import intake
from afterword.code.anchor_view import AnchorView
from afterword.continuity import briefing, checkpoint_writes, git_states, session_upkeep, threads
from afterword.continuity.briefing import Section
from afterword.continuity.recent import Recent
from afterword.continuity.threads import Place
from afterword.core import limits
from afterword.core.errors import Refused, UsageError
from afterword.core.results import Briefing, Hit, Receipt
from afterword.core.text import one_line
from afterword.core.times import now
from afterword.gate.gate import WAIT, Gate
from afterword.gate.redaction import redact
from afterword.home.call import Call
from afterword.index.standing import Filed
from afterword.memories import episodes
from afterword.recall import dead_ends, drift, pack
from afterword.recall.board import Board, BoardItem, is_automatic
from afterword.vault.checkout import inspect
from afterword.vault.checkpoints import Checkpoint
from afterword.vault.frontmatter import Value

if TYPE_CHECKING:
    from afterword.recall.leaders import Found
    from afterword.recall.retrieval import Retriever

_SAME_APPROACH = 0.6
"""The cosine from which two routes are taken for one, in other words."""
_SHOWN = 10


def checkpoint(call: Call, parts: Checkpoint, files: Sequence[str], fields: dict[str, Value]) -> Receipt:
    checkout = inspect(call.cwd)
    files = [checkout.relative(file, call.cwd) for file in files]
    try:
        gate = call.gate(call.project())
        return checkpoint_writes.save(gate, call.caller, parts, checkout, files, fields)
    except Refused as refusal:
        return Receipt(None, "refused", reason=str(refusal))


def _drift_marker(call: Call, gate: Gate) -> Callable[[Hit], Hit]:
    code = AnchorView(call, call.find_project())
    return lambda hit: drift.marked(hit, gate.standing(), code)


def sections(
    call: Call,
    gate: Gate,
    place: Place,
    tokens: int,
    told: Collection[str] = (),
    wait: float = WAIT,
    until: float = math.inf,
) -> list[Section]:
    """`wait` and `until` bound the time that the index may take to catch up."""

    def wanted(each: Filed) -> bool:
        return each.card.id not in told and not each.card.is_loaded_by(call.caller.name)

    latest = episodes.latest(call, place.branch, wait, until)
    work = Recent(latest, git_states.of(latest, call.home.checkout(call.cwd)))
    board = call.home.board(gate)
    return briefing.sections(board, place, work, now(), wanted, _drift_marker(call, gate), tokens)


def _check(text: str, what: str) -> str:
    if not text.strip() or len(text) > limits.QUERY_CHARS:
        raise UsageError(f"give {what}, in 1 to {limits.QUERY_CHARS:,} characters.")
    return redact(text)


def resume(call: Call, id: str, task: str, tokens: int) -> Briefing:
    if tokens < 0:
        raise UsageError(f"the budget can't be {tokens}. Give a number of tokens.")
    with suppress(OSError):  # in a read-only sandbox
        intake.catch_up(call.home, WAIT, float("inf"))
        session_upkeep.close_others(call, WAIT)
    gate = call.gates()[0]
    task = _check(task, "the task") if task else ""
    place = Place(inspect(call.cwd).branch, call.caller.session, task, is_asked=True)
    some = sections(call, gate, place, tokens)
    remarks, warnings = _add_relevant(call, task, some) if task else ([], [])
    if not any(section.lines for section in some) and (others := call.home.board(gate).checkpoints[:3]):
        places = ", ".join(
            f"{each.card.id} on {one_line(each.card.fields.get('branch', 'none'), 60)}" for each, _ in others
        )
        warnings.append(f"this branch has no current checkpoint. The latest are: {places}.")
    given = briefing.compose(id, some, tokens, now(), remarks=remarks, capped=False)
    return replace(given, warnings=warnings)


def _add_relevant(call: Call, task: str, some: list[Section]) -> tuple[list[str], list[str]]:
    """Returns remarks for the pack, and warnings for the person."""
    from afterword.continuity import relevance
    from afterword.memories.lookup import Lookup
    from afterword.recall.leaders import Found

    lookup = Lookup(call)
    remarks: list[str] = []

    def ask(retriever: "Retriever") -> "Found":
        hits, remarks[:] = relevance.gather(retriever, lookup.board(), task, now())
        return Found(hits=hits)

    lookup.run(ask)
    relevance.add_to(some, lookup.found.hits, task, now())
    return remarks, lookup.warnings


def tried(call: Call, id: str, approach: str) -> Briefing:
    gate = call.gates()[0]
    approach = _check(approach, "an approach")
    known = call.home.board(gate).dead_ends
    found = dead_ends.resembling(approach, known)
    found += [said for said in _in_other_words(call, approach, known) if said not in found]
    mark = _drift_marker(call, gate)
    hits = [mark(said.hit("dead-end")) for said in found[:_SHOWN]]
    return pack.of_hits(id, hits)


def _in_other_words(call: Call, approach: str, known: Sequence[BoardItem]) -> list[BoardItem]:
    """The index names the memories that come near; their routes are then compared with the approach alone."""
    if not known or not (model := call.home.embedder()):
        return []
    from afterword.index.embedder import Unusable
    from afterword.memories.lookup import Lookup
    from afterword.recall.filters import Search

    results = Lookup(call).search(approach, Search(kinds=("dead-end", "checkpoint")))
    near = {hit.id for hit in results.hits}
    try:
        asked = model.embed(approach[:600]).vector
        alike = ((said, model.embed(dead_ends.route(said.text)).vector) for said in known if said.id in near)
        return [said for said, vector in alike if asked @ vector >= _SAME_APPROACH]
    except Unusable:
        return []


def about_files(call: Call, gate: Gate, files: Sequence[str]) -> list[Hit]:
    """Return what someone saved about them: memories, and the rulings of checkpoints that touched one."""
    checkout = inspect(call.cwd)
    board = call.home.board(gate)
    paths = [checkout.relative(file, call.cwd).removeprefix("./") for file in files]
    covering = [
        each
        for each in board.filed
        if any(drift.covers(pattern, path) for pattern in each.card.paths for path in paths)
        and not each.card.is_loaded_by(call.caller.name)
        and not is_automatic(each)
    ]
    mark = _drift_marker(call, gate)
    hits = [mark(hit) for each in covering[: 10 * _SHOWN] for hit in _rulings(board, each)]
    return list(threads.settled(hits))


def _rulings(board: Board, filed: Filed) -> list[Hit]:
    if filed.card.kind != "checkpoint":
        return [said.hit()] if (said := board.whole(filed)) else []
    parts = next(saved.parts for saved in board.checkpoints if saved.filed is filed)
    by_kind = {"dead-end": parts.failed, "decision": parts.decided}
    return [BoardItem(filed, line).hit(kind) for kind, lines in by_kind.items() for line in lines]


def why(call: Call, id: str, file: str) -> Briefing:
    _check(file, "a file")
    hits = about_files(call, call.gates()[0], [file])
    return pack.of_hits(id, hits)
