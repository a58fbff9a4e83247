"""Asking any server that speaks OpenAI's chat completions API."""

import math
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import httpx2
import msgspec
from msgspec import Struct

from afterword.core.settings import Settings
from afterword.core.text import one_line
from afterword.core.times import now
from afterword.llm.seams import Nonsense, Request, Response, Unavailable, billed

_MOST_BYTES = 2_000_000
_LONGEST_WAIT = 86400
_ABOUT_THE_REQUEST = (400, 413, 422)
"""The statuses that blame this one request, and so don't pause the model."""
_CURES = {401: "Check `model_key`.", 403: "Check `model_key`.", 404: "Check `model_url` and `model`."}


class HttpReply(NamedTuple):
    status: int
    headers: Mapping[str, str]
    data: bytes


class _Part(Struct):
    type: str = "text"
    text: str = ""


class _Message(Struct):
    content: str | list[_Part] | None = None
    refusal: str | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "".join(part.text for part in self.content if part.type == "text")
        return self.content or ""


class _Choice(Struct):
    message: _Message
    finish_reason: str | None = None


class _Usage(Struct):
    prompt_tokens: int = 0
    completion_tokens: int = 0


class _Completion(Struct):
    choices: list[_Choice]


class _Bill(Struct):
    usage: _Usage


def _tokens(data: bytes) -> int | None:
    """Return the tokens that a reply bills, or None. They are read apart, as a bad answer is paid for too."""
    with suppress(ValueError, RecursionError):
        usage = msgspec.json.decode(data, type=_Bill).usage
        return billed(usage.prompt_tokens + usage.completion_tokens)
    return None


def ask(settings: Settings, request: Request) -> Response:
    schema = {"name": request.seam, "strict": True, "schema": request.schema}
    body = {
        "model": settings.model,
        "messages": [
            {"role": "system", "content": request.instructions},
            {"role": "user", "content": request.message},
        ],
        "response_format": {"type": "json_schema", "json_schema": schema},
    }
    reply = _post(settings, body | {"max_tokens": request.most_tokens})
    if reply.status == 400 and b"max_completion_tokens" in reply.data:  # as OpenAI's newer models call it
        reply = _post(settings, body | {"max_completion_tokens": request.most_tokens})
    return response_in(reply)


def response_in(reply: HttpReply) -> Response:
    """Return the model's response in an HTTP reply, or raise the fault that the reply stands for."""
    tokens = _tokens(reply.data)
    if reply.status != 200:
        excerpt = one_line(reply.data[:1000].decode(errors="replace"), 120)
        said = f"the model's server answered {reply.status} ({excerpt})."
        if reply.status in _ABOUT_THE_REQUEST:
            raise Nonsense(said, tokens=tokens or 0)
        cure = _CURES.get(reply.status, "")
        raise Unavailable(f"{said} {cure}".strip(), _retry_after(reply.headers), tokens=tokens or 0)
    try:
        choice = msgspec.json.decode(reply.data, type=_Completion).choices[0]
    except (ValueError, IndexError, RecursionError):
        reason = "the model's server sent no chat completion. Check `model_url`."
        raise Unavailable(reason, tokens=tokens) from None
    refused = choice.message.refusal or choice.finish_reason == "content_filter"
    return Response(None if refused else choice.message.text, tokens)


def _post(settings: Settings, body: dict[str, Any]) -> HttpReply:
    """Send a request. The time limit is for the whole answer, however slow. No redirect is followed."""
    headers = {"Authorization": f"Bearer {settings.model_key}"} if settings.model_key else {}
    deadline = time.monotonic() + settings.model_seconds
    data = bytearray()
    try:
        base = urlsplit(settings.model_url)
        path = (base.path.rstrip("/") or "/v1").removesuffix("/chat/completions")
        url = base._replace(path=f"{path}/chat/completions").geturl()
        is_local = base.hostname in ("localhost", "127.0.0.1", "::1")  # a local request must skip any proxy
        with httpx2.stream(
            "POST", url, json=body, headers=headers, timeout=settings.model_seconds, trust_env=not is_local
        ) as response:
            for piece in response.iter_bytes():
                if time.monotonic() > deadline:
                    raise httpx2.TimeoutException("")
                data += piece
                if len(data) > _MOST_BYTES:
                    raise Nonsense(f"the model's answer is over {_MOST_BYTES:,} bytes.", tokens=None)
            return HttpReply(response.status_code, response.headers, bytes(data))
    except httpx2.TimeoutException:
        raise TimeoutError from None
    except (httpx2.HTTPError, httpx2.InvalidURL, ValueError) as error:
        cause = type(error).__name__ if isinstance(error, httpx2.LocalProtocolError) else error
        was_sent = isinstance(error, httpx2.ReadError | httpx2.RemoteProtocolError | httpx2.DecodingError)
        raise Unavailable(
            f"the model can't be reached ({cause}). Check `model_url` and `model_key`.",
            tokens=None if was_sent else 0,
        ) from None


def _seconds_at(date: str) -> float | None:
    try:
        return parsedate_to_datetime(date).timestamp()
    except (ValueError, OverflowError, OSError):
        return None


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """Return the seconds to wait that the Retry-After header asks for, or None.

    The header may give a date. That is compared with the server's own clock, as this machine's may be far
    from it.
    """
    value = headers.get("retry-after", "")
    try:
        wait = float(value)
    except ValueError:
        if not (until := _seconds_at(value)):
            return None
        wait = until - (_seconds_at(headers.get("date", "")) or now().timestamp())
    return None if math.isnan(wait) else max(0, min(_LONGEST_WAIT, wait))
