"""What is on record about an approach or a file: `tried` and `why`."""

from collections.abc import Callable, Sequence
from functools import partial

from afterword.code.anchor_view import AnchorView
from afterword.continuity import threads
from afterword.core import limits
from afterword.core.errors import UsageError
from afterword.core.results import Briefing, Hit
from afterword.gate.gate import Gate
from afterword.gate.redaction import redact
from afterword.home.call import Call
from afterword.index.cards import Filed
from afterword.index.shelves import Label
from afterword.language.routes import route
from afterword.recall import dead_ends, drift, pack
from afterword.recall.board import Board, BoardItem

_SAME_APPROACH = 0.6
"""The least cosine at which two differently worded approaches count as the same."""
_SHOWN_HITS = 10


def drift_marker(call: Call, gate: Gate) -> Callable[[Hit], Hit]:
    """Return a function that adds a caveat to a hit if its memory's files or symbols have changed."""
    return partial(drift.marked, standing=gate.standing(), code=AnchorView(call, call.find_project()))


def checked(text: str, what: str) -> str:
    """Return a query with its secrets redacted.

    If it is empty or too long, raise an error that names `what`.
    """
    if not text.strip() or len(text) > limits.QUERY_CHARS:
        raise UsageError(f"give {what}, in 1 to {limits.QUERY_CHARS:,} characters.")
    return redact(text)


def tried(call: Call, id: str, approach: str) -> Briefing:
    """Return the recorded dead ends that resemble an approach, as a briefing with the recall id `id`."""
    gate = call.gates()[0]
    approach = checked(approach, "an approach")
    known = list(call.home.board(gate).recorded("dead-end"))
    found = dead_ends.resembling(approach, known)
    found += [item for item in _in_other_words(call, approach, known) if item not in found]
    mark = drift_marker(call, gate)
    return pack.of_hits(id, [mark(item.hit("dead-end")) for item in found[:_SHOWN_HITS]])


def _in_other_words(call: Call, approach: str, known: Sequence[BoardItem]) -> list[BoardItem]:
    """Return the dead ends that mean the same as `approach`, in whatever words.

    A search finds the memories that come near. The embedder then compares `approach` with just the part of
    each that says what was tried.
    """
    if not known or not (embedder := call.home.embedder()):
        return []
    from afterword.index.models import Unusable
    from afterword.memories.lookup import Lookup
    from afterword.recall.filters import Search

    results = Lookup(call).search(approach, Search(kinds=("dead-end", "checkpoint")))
    near = {hit.id for hit in results.hits}
    try:
        asked = embedder.likeness_vector(approach[:600])
        routes = ((item, route(item.text)) for item in known if item.id in near)
        return [item for item, done in routes if asked @ embedder.likeness_vector(done) >= _SAME_APPROACH]
    except Unusable:
        return []


def about_files(call: Call, gate: Gate, files: Sequence[str]) -> list[Hit]:
    """Return the memories about these files, and the decisions and dead ends of checkpoints that list one."""
    board = call.home.board(gate)
    paths = [call.checkout.relative(file, call.cwd).removeprefix("./") for file in files]
    covering = [
        each
        for each in board.shelf(Label.WITH_PATHS)
        if any(drift.covers(pattern, path) for pattern in each.card.paths for path in paths)
        and not each.card.is_loaded_by(call.caller.name)
    ]
    mark = drift_marker(call, gate)
    hits = [mark(hit) for each in covering[: 10 * _SHOWN_HITS] for hit in _saved_lines(board, each)]
    return list(threads.settled(hits, board))


def _saved_lines(board: Board, filed: Filed) -> list[Hit]:
    if filed.card.kind != "checkpoint":
        return [item.hit()] if (item := board.whole(filed)) else []
    parts = board.checkpoint(filed).parts
    by_kind = {"dead-end": parts.failed, "decision": parts.decided}
    return [BoardItem(filed, line).hit(kind) for kind, lines in by_kind.items() for line in lines]


def why(call: Call, id: str, file: str) -> Briefing:
    """Return what is on record about `FILE` or `FILE:LINE`, as a briefing with the recall id `id`."""
    from afterword.continuity import file_history

    checked(file, "a file")
    file, line = file_history.place_named(call, file)
    history = file_history.of_line(call, file, line) if line else file_history.of_file(call, file)
    saved = about_files(call, call.gates()[0], [file])
    hits = [*history.hits, *saved] if line else [*saved, *history.hits]
    left_out = {"Episodes": history.left_out} if history.left_out else {}
    return Briefing(id, pack.render(id, hits), hits, left_out, history.warnings)
