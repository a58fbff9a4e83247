"""The request that a page's function is given, and the three kinds of result that it may return."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from afterword.api.memory import Memory
from afterword.core.errors import AfterwordError, UsageError
from afterword.core.results import Receipt
from afterword.core.wording import outcome
from afterword.home.call import Call


@dataclass(frozen=True, slots=True)
class PageRequest:
    memory: Memory
    call: Call
    fields: Mapping[str, str]
    """The fields of the form or, in a GET, of the query string. A missing field reads as empty."""

    def __getitem__(self, name: str) -> str:
        return self.fields.get(name, "")

    def count(self, name: str) -> int:
        """Return a field as a whole number, or 0 if it is not one."""
        return int(self[name]) if self[name].isdecimal() and len(self[name]) < 10 else 0

    def number(self, name: str) -> float | None:
        """Return a field as a finite number, or None if it is blank. Anything else is a `UsageError`."""
        if not self[name].strip():
            return None
        with suppress(ValueError):
            if math.isfinite(number := float(self[name])):
                return number
        raise UsageError(f"{name} can't be {self[name][:40]!r}. Give a number.")


@dataclass(frozen=True, slots=True)
class WebPage:
    template: str
    values: Mapping[str, object]
    status: int = 200


@dataclass(frozen=True, slots=True)
class Redirect:
    """The result of a change. The browser is sent to `path`, so that reloading does not repeat the change."""

    notice: str
    path: str
    query: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Download:
    name: str
    media_type: str
    text: str


def notice_for(receipt: Receipt) -> str:
    """Return the notice that tells of a write's outcome, or raise an error if the write was refused."""
    if receipt.status == "refused":
        raise AfterwordError(receipt.reason or "it was refused.")
    return f"{outcome(receipt)}. {receipt.reason or ''}".rstrip()
