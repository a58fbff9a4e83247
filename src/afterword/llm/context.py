"""Noticing that a server's context is too small for a request, and sending it less from then on."""

import re
from sqlite3 import Connection

from afterword.core.ids import stable_id
from afterword.core.settings import Settings
from afterword.core.text import count_tokens
from afterword.core.times import now
from afterword.llm.database import Marks
from afterword.llm.seams import Request

_MOST_CHARS, _LEAST_CHARS = 30_000, 2000
_CHARS_PER_CONTEXT_TOKEN = 1.5
"""This fills about half of a context, and leaves the rest to the instructions and the answer."""
_KEPT_SECONDS = 7 * 86400
"""How long less is sent. The server may have been given a larger context since."""
_SMALLEST_CONTEXT = 1000
"""A lower count is no context's size. It comes from a server that leaves out the tokens it had cached."""
_FULL_CONTEXTS = {2**power + slack for power in range(10, 15) for slack in (-1, 0, 1, 2)}
"""The counts that a server reports when it has cut a request down to a context of a usual size."""
_WORD = re.compile(r"[^\W_]+")


def was_truncated(request: Request, read: int) -> bool:
    """Return whether a server that reports `read` tokens of a request must have dropped the rest.

    Tokenisers differ too much for an estimate to tell, but each spends a token or more on every word.
    """
    text = f"{request.instructions_with_schema} {request.message}"
    if read in _FULL_CONTEXTS and count_tokens(text) > read:
        return True
    return _SMALLEST_CONTEXT <= read < 0.9 * len(_WORD.findall(text))


def is_full(tokens: int) -> bool:
    """Return whether a request and its answer together have the size of a context, a multiple of 256."""
    return tokens >= _SMALLEST_CONTEXT and min(tokens % 256, -tokens % 256) <= 2


def _mark(settings: Settings) -> str:
    return f"room {stable_id('', settings.model_url, settings.model)}"


def room(database: Connection, settings: Settings) -> int:
    """Return how many characters of material to send at once."""
    chars, _, since = Marks(database, "")[_mark(settings)].partition(" ")
    is_lowered = bool(chars) and abs(now().timestamp() - int(since)) < _KEPT_SECONDS
    return max(_LEAST_CHARS, min(int(chars) if is_lowered else _MOST_CHARS, settings.model_tokens))


def shrink(database: Connection, settings: Settings, request: Request, context: int | None) -> bool:
    """Lower the room after a request did not fit, and return whether there was any left to give up.

    `context` is how many tokens the server holds, if that is known.
    """
    before = room(database, settings)
    chars = min(before, len(request.message)) // 2
    if context:
        chars = min(chars, int(context * _CHARS_PER_CONTEXT_TOKEN))
    Marks(database, "")[_mark(settings)] = f"{chars} {int(now().timestamp())}"
    return room(database, settings) < before
