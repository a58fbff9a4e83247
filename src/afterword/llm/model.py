"""`Model`, which answers a seam's question from a recording if there is one, and otherwise by asking."""

import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from sqlite3 import Connection
from typing import TypeVar

import msgspec

from afterword.core.errors import AfterwordError
from afterword.core.records import INFERRED, Caller
from afterword.core.settings import Mode, Settings
from afterword.core.text import count_tokens
from afterword.core.times import iso, now
from afterword.llm import context, meter, programs, recordings
from afterword.llm.recordings import Recording
from afterword.llm.seams import (
    Fault,
    Nonsense,
    Request,
    Response,
    Seam,
    TooLong,
    Unavailable,
    begun_answer,
    cleaned,
)

T = TypeVar("T")
_NO_MODEL = "no language model is configured. Set `model` to claude or codex, or set `model_url` and `model`."
_RAISED_LIMITS = (4000, 16_000)
"""The limits on an answer's tokens that are tried in turn after it was cut off."""
_LARGER_CONTEXT = "Give the server a larger context: for Ollama, set OLLAMA_CONTEXT_LENGTH=16384."
_TRIES = 3
_FRAMING_TOKENS = 50
"""An allowance for the tokens that a server adds around a request's messages."""


@dataclass(slots=True)
class Model:
    """The language model, as one model job of one project uses it."""

    settings: Settings
    env: Mapping[str, str]
    database: Connection
    projects: Sequence[str]
    """The project's ids. Recordings are looked up under all of them, and kept under the first."""
    clean: Callable[[str], str]
    """Redacts a string. It is applied to every string that goes out or comes in."""
    is_erased: Callable[[Collection[str]], bool]
    """Returns whether any of these sources has been erased."""
    mode: Mode
    given: Mapping[str, Recording] | None = None
    """Recordings to answer from. If this is set, neither the database nor the model is consulted."""
    patience: float = 0
    """The longest that a request waits for the model to be available, in seconds."""
    calls: int = 0
    replayed: int = 0

    @property
    def name(self) -> str:
        return self.settings.model or "model"

    @property
    def caller(self) -> Caller:
        """The caller under which the model's answers pass the gate."""
        return Caller("script", INFERRED, self.name)

    @property
    def room(self) -> int:
        """How many characters to send at once.

        A small daily cap lowers it, and so does a small context, so that one request still fits.
        """
        return context.room(self.database, self.settings)

    def decide(self, seam: Seam[T], message: object, sources: Collection[str]) -> T | None:
        """Return the answer to a seam's question about `message`, or None if the model refused.

        `sources` are the ids of all that the message was made from, so that erasing one erases the recording.
        """
        request = seam.request(cleaned(message, self.clean))
        if recorded := self._recorded(request):
            self.replayed += 1
            if recorded.answer is None:
                return None
            return seam.parse(msgspec.json.encode(recorded.answer).decode(), self.clean)
        try:
            answer = self._answer(seam, request)
        except TooLong as fault:
            has_shrunk = context.shrink(self.database, self.settings, request, fault.context)
            retry = " The next try sends less." if has_shrunk else ""
            raise Nonsense(f"{self._without_secrets(str(fault))}{retry} {_LARGER_CONTEXT}") from None
        except Nonsense as fault:
            raise Nonsense(self._without_secrets(str(fault))) from None
        if self.is_erased(sources):
            raise AfterwordError("a source was erased meanwhile, so the answer is dropped.")
        recording = Recording(request.key, seam.name, msgspec.to_builtins(answer), self.name, iso(now()))
        recordings.keep(self.database, self.projects[0], recording, sources)
        return answer

    def _recorded(self, request: Request) -> Recording | None:
        """Return the recording for a request, or None if the model is to be asked. Raise if it may not be."""
        found = None
        if self.given is not None:
            found = self.given.get(request.key)
        elif self.mode != "live":
            found = recordings.find(self.database, self.projects, request.key)
        if not found and (self.given is not None or self.mode == "replay-only"):
            raise AfterwordError(
                f"no recording answers this {request.seam} question. Run it with a model, and no replay."
            )
        return found

    def _answer(self, seam: Seam[T], request: Request) -> T | None:
        """Return the model's answer, asking again with a higher limit for as long as it is cut off."""
        while True:
            response = self._call(request)
            if response.text is None:
                return None
            if context.was_truncated(request, response.read):
                reason = f"the model's server read only {response.read:,} tokens of a longer request."
                raise TooLong(reason, response.read)
            try:
                return seam.parse(response.text, self.clean)
            except Nonsense:
                if not response.is_cut_off:
                    raise
            request = request._replace(most_tokens=self._higher_limit(seam, request, response))

    def _higher_limit(self, seam: Seam[T], request: Request, response: Response) -> int:
        """Return the limit with which to ask again after a cut-off answer, or raise if none would help."""
        if not self.settings.model_url:
            raise Nonsense("the model's answer was cut off by the host's own limit.")
        limit, total = request.most_tokens, response.tokens or 0
        if count_tokens(begun_answer(response.text or "")) > 3 * seam.most_tokens:
            raise Nonsense("the model's answer ran on until it was cut off. Set `model` to a stronger one.")
        if response.read and 0 < total - response.read < 0.9 * limit:
            if context.is_full(total):
                raise TooLong(f"the model's answer was cut off by its context of {total:,} tokens.", total)
            raise Nonsense(
                f"the model's answer was cut off by its server after {total - response.read:,} tokens. "
                "Raise the server's own limit on answers, or its context."
            )
        said = f"the model's answer was cut off at {limit:,} tokens"
        if not (wanted := next((each for each in _RAISED_LIMITS if each > limit), None)):
            raise Nonsense(f"{said}. Set `model` to one that thinks less.")
        affordable = meter.left(self.database, self.settings.model_tokens) - self._sent(request)
        if affordable <= limit:
            raise Nonsense(f"{said}, and today's cap has no room for more. Raise `model_tokens`.")
        return min(wanted, affordable)

    def _sent(self, request: Request) -> int:
        """Return a high estimate of a request's tokens. A server is given the schema twice."""
        instructions = request.instructions_with_schema if self.settings.model_url else request.instructions
        return count_tokens(f"{instructions}{request.schema}{request.message}") + _FRAMING_TOKENS

    def _call(self, request: Request) -> Response:
        """Ask the model, and try again if its server asks for a wait that is short enough."""
        for tries_left in reversed(range(_TRIES)):
            self._sit_out_wait()
            try:
                response = self._metered(request)
                break
            except Unavailable as error:
                fault = type(error)(self._without_secrets(str(error)), error.wait)
                meter.pause(self.database, fault)
                if not (tries_left and self._can_wait_for(fault)):
                    raise fault from None
        meter.resume(self.database)
        return response

    def _sit_out_wait(self) -> None:
        wait = meter.wait_left(self.database, firm_only=True)
        if wait > self.patience:
            raise Unavailable(f"the model's server asked to be left alone for another {wait:.0f} s.", wait)
        time.sleep(wait)

    def _can_wait_for(self, fault: Unavailable) -> bool:
        return fault.wait is not None and fault.wait <= self.patience and not isinstance(fault, meter.OverCap)

    def _without_secrets(self, text: str) -> str:
        key = self.settings.model_key
        return self.clean(text.replace(key, "the key") if key else text)

    def _metered(self, request: Request) -> Response:
        """Ask the model once, reserving the most that it can cost and then correcting the charge."""
        settings = self.settings
        is_program = settings.model.partition(":")[0] in programs.PROGRAMS
        if not (settings.model_url or is_program) or not settings.has_model:
            raise AfterwordError(_NO_MODEL)
        sent = self._sent(request)
        reserved = sent + request.most_tokens + (0 if settings.model_url else programs.OVERHEAD)
        meter.reserve(self.database, reserved, settings.model_tokens)
        try:
            response = self._ask(request)
        except AfterwordError as error:
            cost = error.tokens if isinstance(error, Fault) else 0
            if cost is not None:
                meter.charge(self.database, cost - reserved, calls=0 if cost else -1)
            raise
        self.calls += 1
        written = request.most_tokens if response.is_cut_off else count_tokens(response.text or "")
        cost = response.tokens or sent + written
        meter.charge(self.database, cost - reserved)
        return response

    def _ask(self, request: Request) -> Response:
        try:
            if self.settings.model_url:
                from afterword.llm import endpoint

                return endpoint.ask(self.settings, request)
            return programs.ask(self.settings, self.env, request)
        except TimeoutError:  # the request may well have been paid for
            reason = f"the model took over {self.settings.model_seconds:g} s. Raise `model_seconds`."
            raise Unavailable(reason, tokens=None) from None
