"""What a page is given, and what it gives back."""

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
    """Of the form or, in a GET, of the query string."""

    def __getitem__(self, name: str) -> str:
        return self.fields.get(name, "")

    def count(self, name: str, default: int = 0) -> int:
        return int(self[name]) if self[name].isdecimal() and len(self[name]) < 10 else default

    def number(self, name: str) -> float | None:
        if not self[name].strip():
            return None
        with suppress(ValueError):
            if math.isfinite(number := float(self[name])):
                return number
        raise UsageError(f"{name} can't be {self[name][:40]!r}. Give a number.")


@dataclass(frozen=True, slots=True)
class WebPage:
    template: str
    values: Mapping[str, object] = field(default_factory=dict)
    status: int = 200


@dataclass(frozen=True, slots=True)
class Done:
    """A change was made. The browser is sent on, so that reloading does not make it again."""

    notice: str
    path: str
    query: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Download:
    name: str
    media_type: str
    text: str


def told(receipt: Receipt) -> str:
    if receipt.status == "refused":
        raise AfterwordError(receipt.reason or "it was refused.")
    return f"{outcome(receipt)}. {receipt.reason or ''}".rstrip()
