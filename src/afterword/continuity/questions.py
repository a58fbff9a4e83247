"""What is on record about an approach or a file: `tried` and `why`."""

from collections.abc import Callable, Sequence

from afterword.code.anchor_view import AnchorView
from afterword.continuity import threads
from afterword.core import limits
from afterword.core.errors import UsageError
from afterword.core.results import Briefing, Hit
from afterword.gate.gate import Gate
from afterword.gate.redaction import redact
from afterword.home.call import Call
from afterword.index.standing import Filed
from afterword.recall import dead_ends, drift, pack
from afterword.recall.board import Board, BoardItem, is_automatic

_SAME_APPROACH = 0.6
"""The cosine from which two routes are taken for one, in other words."""
_SHOWN = 10


def drift_marker(call: Call, gate: Gate) -> Callable[[Hit], Hit]:
    code = AnchorView(call, call.find_project())
    return lambda hit: drift.marked(hit, gate.standing(), code)


def checked(text: str, what: str) -> str:
    if not text.strip() or len(text) > limits.QUERY_CHARS:
        raise UsageError(f"give {what}, in 1 to {limits.QUERY_CHARS:,} characters.")
    return redact(text)


def tried(call: Call, id: str, approach: str) -> Briefing:
    gate = call.gates()[0]
    approach = checked(approach, "an approach")
    known = call.home.board(gate).dead_ends
    found = dead_ends.resembling(approach, known)
    found += [said for said in _in_other_words(call, approach, known) if said not in found]
    mark = drift_marker(call, gate)
    return pack.of_hits(id, [mark(said.hit("dead-end")) for said in found[:_SHOWN]])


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
    board = call.home.board(gate)
    paths = [call.checkout.relative(file, call.cwd).removeprefix("./") for file in files]
    covering = [
        each
        for each in board.filed
        if any(drift.covers(pattern, path) for pattern in each.card.paths for path in paths)
        and not each.card.is_loaded_by(call.caller.name)
        and not is_automatic(each)
    ]
    mark = drift_marker(call, gate)
    hits = [mark(hit) for each in covering[: 10 * _SHOWN] for hit in _saved_lines(board, each)]
    return list(threads.settled(hits))


def _saved_lines(board: Board, filed: Filed) -> list[Hit]:
    if filed.card.kind != "checkpoint":
        return [said.hit()] if (said := board.whole(filed)) else []
    parts = next(saved.parts for saved in board.checkpoints if saved.filed is filed)
    by_kind = {"dead-end": parts.failed, "decision": parts.decided}
    return [BoardItem(filed, line).hit(kind) for kind, lines in by_kind.items() for line in lines]


def why(call: Call, id: str, file: str) -> Briefing:
    checked(file, "a file")
    return pack.of_hits(id, about_files(call, call.gates()[0], [file]))
