"""Asking any server that speaks OpenAI's chat completions API."""

import math
import re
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
from afterword.llm.seams import Nonsense, Request, Response, TooLong, Unavailable, billed

_MOST_BYTES = 2_000_000
_LONGEST_WAIT = 86400
_ABOUT_THE_REQUEST = (400, 413, 422)
"""The statuses that blame this one request, and so don't pause the model."""
_CURES = {
    401: "Check `model_key`.",
    402: "Check the account's credit.",
    403: "Check `model_key`.",
    404: "Check `model_url` and `model`.",
}
_FAILED_UPSTREAM = 502
"""The status that is assumed for an error which comes with status 200 and has none of its own."""
_OVERFLOW = re.compile(r"(?i)context[ _](?:length|size|window)|(?:prompt|input) is too long")
_CONTEXT = re.compile(r"(?i)context (?:length|size|window)(?: is| of)?(?: only)? \(?(\d{3,8})\b")
_ABOUT_THE_FORMAT = re.compile(rb"(?i)response.format|json.(?:schema|object|mode)|structured.output")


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


class _Error(Struct):
    code: Any = None
    message: str | None = None


class _FailedChoice(Struct):
    error: _Error | str | None = None
    finish_reason: str | None = None


class _Failure(Struct):
    error: _Error | str | None = None
    choices: list[_FailedChoice] | None = None


def _usage(data: bytes) -> _Usage:
    """Return the tokens that a reply bills. They are read apart, as a bad answer is paid for too."""
    with suppress(ValueError, RecursionError):
        return msgspec.json.decode(data, type=_Bill).usage
    return _Usage()


def _error(data: bytes) -> _Error | None:
    """Return the error that a reply's body reports, at its top or in its first choice, or None."""
    with suppress(ValueError, RecursionError):
        failure = msgspec.json.decode(data, type=_Failure)
        choice = failure.choices[0] if failure.choices else _FailedChoice()
        for error in (failure.error, choice.error):
            if error and error != _Error():
                return _Error(message=error) if isinstance(error, str) else error
        if choice.finish_reason == "error":
            return _Error(message="the model failed while it was answering")
    return None


def _status(reply: HttpReply) -> int:
    """Return a reply's true status. A gateway that fails after it has sent 200 puts that in the body."""
    if reply.status != 200 or not (error := _error(reply.data)):
        return reply.status
    return int(error.code) if re.fullmatch("[45][0-9][0-9]", str(error.code)) else _FAILED_UPSTREAM


def ask(settings: Settings, request: Request) -> Response:
    """Ask the server, and ask again more plainly for as long as it rejects the form of the request."""
    schema = {"name": request.seam, "strict": True, "schema": request.schema}
    body: dict[str, Any] = {
        "model": settings.model,
        "messages": [
            {"role": "system", "content": request.instructions_with_schema},
            {"role": "user", "content": request.message},
        ],
        "response_format": {"type": "json_schema", "json_schema": schema},
        "max_tokens": request.most_tokens,
        "reasoning_effort": "none",  # thinking counts against the limit
    }
    reply = _post(settings, body)
    while _is_form_rejected(reply) and (plainer := _plainer(body, reply.data)):
        body = plainer
        reply = _post(settings, body)
    return response_in(reply)


def _is_form_rejected(reply: HttpReply) -> bool:
    """Return whether a request may have been turned away, at no cost, for one of its optional fields."""
    is_free = _usage(reply.data) == _Usage()
    return _status(reply) in (400, 422) and is_free and not _overflows(reply)


def _overflows(reply: HttpReply) -> bool:
    return reply.status == 413 or bool(_OVERFLOW.search(reply.data.decode(errors="replace")))


def _plainer(body: dict[str, Any], complaint: bytes) -> dict[str, Any] | None:
    """Return the body without what the server complains of, or None if there is nothing more to give up.

    Not every server names the field, so the two that fewest of them take are given up in any case.
    """

    def without(field: str) -> dict[str, Any]:
        return {name: value for name, value in body.items() if name != field}

    if "max_tokens" in body and b"max_completion_tokens" in complaint:  # as OpenAI's newer models call it
        return without("max_tokens") | {"max_completion_tokens": body["max_tokens"]}
    blames_format = "response_format" in body and _ABOUT_THE_FORMAT.search(complaint)
    if "reasoning_effort" in body and not blames_format:
        return without("reasoning_effort")
    if "json_schema" in body.get("response_format", ()):
        return body | {"response_format": {"type": "json_object"}}
    return without("response_format") if blames_format else None


def response_in(reply: HttpReply) -> Response:
    """Return the model's response in an HTTP reply, or raise the fault that the reply stands for."""
    usage = _usage(reply.data)
    tokens = billed(usage.prompt_tokens + usage.completion_tokens)
    if (status := _status(reply)) != 200:
        raise _fault(reply, status, tokens)
    try:
        choice = msgspec.json.decode(reply.data, type=_Completion).choices[0]
    except (ValueError, IndexError, RecursionError):
        reason = "the model's server sent no chat completion. Check `model_url`."
        raise Unavailable(reason, tokens=tokens) from None
    refused = choice.message.refusal or choice.finish_reason == "content_filter"
    is_cut_off = choice.finish_reason in ("length", "max_tokens", "model_length")
    read = billed(usage.prompt_tokens) or 0
    return Response(None if refused else choice.message.text, tokens, is_cut_off, read)


def _fault(reply: HttpReply, status: int, tokens: int | None) -> Nonsense | Unavailable:
    """Return the fault that a failed reply stands for, with the server's own words."""
    error = _error(reply.data)
    message = ((error and error.message) or reply.data.decode(errors="replace"))[:1000]
    said = f"the model's server answered {status} ({one_line(message, 200)})."
    has_begun = reply.status == 200 and status >= 500
    cost = tokens or (None if has_begun else 0)
    if status not in _ABOUT_THE_REQUEST:
        cure = _CURES.get(status, "")
        return Unavailable(f"{said} {cure}".strip(), _retry_after(reply.headers), tokens=cost)
    if _overflows(reply):
        size = _CONTEXT.search(message)
        return TooLong(said, int(size[1]) if size else None, tokens=cost)
    return Nonsense(said, tokens=cost)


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
            "POST",
            url,
            json=body,
            headers=headers,
            timeout=settings.model_seconds,
            trust_env=not is_local,
            verify=base.scheme != "http",  # loading the certificates is slow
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
    except (ImportError, OSError) as error:  # a SOCKS proxy needs a package, and certificates may be missing
        cure = "Check the proxy and certificate variables, such as ALL_PROXY and SSL_CERT_FILE."
        raise Unavailable(f"the model can't be reached ({one_line(str(error), 120)}). {cure}") from None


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
