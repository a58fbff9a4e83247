"""Getting a decision: from the recordings if it is there, and else from the model."""

import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from sqlite3 import Connection
from typing import TypeVar

import msgspec

from afterword.llm import meter, programs, recordings
from afterword.llm.recordings import Recording
from afterword.llm.seams import Fault, Request, Response, Seam, Unavailable, cleaned
from afterword.model.errors import AfterwordError
from afterword.model.settings import Mode, Settings
from afterword.model.text import count_tokens
from afterword.model.times import iso, now

T = TypeVar("T")
NO_MODEL = "no language model is configured. Set `model` to claude or codex, or set `model_url` and `model`."
_CHARS = 30_000
_WAITS = 3
_FRAMING = 50


@dataclass(slots=True)
class Model:
    """For one job of one project."""

    settings: Settings
    env: Mapping[str, str]
    database: Connection
    projects: Sequence[str]
    clean: Callable[[str], str]
    """Applied to every string that goes out or comes in."""
    is_erased: Callable[[Collection[str]], bool]
    mode: Mode
    given: Mapping[str, Recording] | None = None
    """If there are any, nothing else is consulted."""
    patience: float = 0
    """The longest wait that is sat out, in seconds."""
    calls: int = 0
    replayed: int = 0

    @property
    def name(self) -> str:
        return self.settings.model or "model"

    @property
    def room(self) -> int:
        """How many characters to send at once. Under a small cap, a call must still fit in a day."""
        return max(2000, min(_CHARS, self.settings.model_tokens))

    def decide(self, seam: Seam[T], message: object, sources: Collection[str]) -> T | None:
        """None if the model refused. `sources` are the ids of all that the message was made from."""
        request = seam.request(cleaned(message, self.clean))
        if recorded := self._recorded(request):
            self.replayed += 1
            return (
                None
                if recorded.answer is None
                else seam.parse(msgspec.json.encode(recorded.answer).decode(), self.clean)
            )
        text = self._call(request).text
        answer = None if text is None else seam.parse(text, self.clean)
        if self.is_erased(sources):
            raise AfterwordError("a source was erased meanwhile, so the answer is dropped.")
        recording = Recording(request.key, seam.name, msgspec.to_builtins(answer), self.name, iso(now()))
        recordings.keep(self.database, self.projects[0], recording, sources)
        return answer

    def _recorded(self, request: Request) -> Recording | None:
        if self.given is not None:
            found = self.given.get(request.key)
        else:
            found = (
                None if self.mode == "live" else recordings.find(self.database, self.projects, request.key)
            )
        if not found and (self.given is not None or self.mode == "replay-only"):
            raise AfterwordError(
                f"no recording answers this {request.seam} question. Run it with a model, and no replay."
            )
        return found

    def _call(self, request: Request) -> Response:
        for tries_left in reversed(range(_WAITS)):
            if (wait := meter.wait_left(self.database, firm_only=True)) > self.patience:
                raise Unavailable(
                    f"the model's server asked to be left alone for another {wait:.0f} s.", wait
                )
            time.sleep(wait)
            try:
                response = self._metered(request)
            except Unavailable as fault:
                meter.pause(self.database, fault := type(fault)(self._tell(fault), fault.wait))
                if (
                    fault.wait is None
                    or fault.wait > self.patience
                    or isinstance(fault, meter.OverCap)
                    or not tries_left
                ):
                    raise fault from None
            else:
                break
        meter.resume(self.database)
        return response

    def _tell(self, fault: Exception) -> str:
        key = self.settings.model_key
        return self.clean(str(fault).replace(key, "the key") if key else str(fault))

    def _metered(self, request: Request) -> Response:
        settings, is_program = self.settings, self.settings.model.partition(":")[0] in programs.PROGRAMS
        if not settings.has_model or not (settings.model_url or is_program):
            raise AfterwordError(NO_MODEL)
        sent = count_tokens(f"{request.instructions}{request.schema}{request.message}") + _FRAMING
        most = sent + request.most_tokens + (0 if settings.model_url else programs.OVERHEAD)
        meter.reserve(self.database, most, settings.model_tokens)
        try:
            if settings.model_url:
                from afterword.llm import endpoint

                response = endpoint.ask(settings, request)
            else:
                response = programs.ask(settings, self.env, request)
        except TimeoutError:  # it may well have been paid for
            raise Unavailable(
                f"the model took over {settings.model_seconds:g} s. Raise `model_seconds`."
            ) from None
        except AfterwordError as error:
            if (cost := error.tokens if isinstance(error, Fault) else 0) is not None:
                meter.charge(self.database, cost - most, 0 if cost else -1)
            raise
        self.calls += 1
        meter.charge(self.database, (response.tokens or sent + count_tokens(response.text or "")) - most)
        return response
