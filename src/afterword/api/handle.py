"""What all of `Memory`'s methods stand on."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime
from typing import Self

from afterword.admin import residue
from afterword.core.errors import AfterwordError, UsageError, describe
from afterword.core.times import iso
from afterword.home.call import Call
from afterword.learn import skill_copies

PathName = str | os.PathLike[str]
Time = str | datetime


def many(values: str | Sequence[str]) -> list[str]:
    return [values] if isinstance(values, str) else list(values)


class Handle:
    def _adopt(self, call: Call) -> None:
        self._call, self._lock = call, threading.RLock()

    @classmethod
    def _of(cls, call: Call) -> Self:
        """For our own surfaces, which know who is calling."""
        memory = cls.__new__(cls)
        memory._adopt(call)
        return memory

    @contextmanager
    def _use(self, *, yes: bool = False) -> Iterator[Call]:
        with self._lock:
            try:
                with suppress(AfterwordError, OSError):  # reads are right without it, and `doctor` reports it
                    residue.clear(self._call.home)
                yield self._call.renewed().agreed(yes)
            except UnicodeEncodeError as error:
                raise UsageError(f"{error.object[:80]!r} is not valid Unicode. Give it as UTF-8.") from None
            except OSError as error:
                raise AfterwordError(describe(error)) from error

    @contextmanager
    def _rule(self, *, yes: bool = False) -> Iterator[Call]:
        """For what may approve or take back a skill, which the hosts' folders must then follow."""
        with self._use(yes=yes) as call:
            yield call
            with suppress(AfterwordError, OSError):
                skill_copies.install(call)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            self._call.home.close()

    def at(self, point: Time | None) -> Self:
        """This memory on a branch; or, for reading, as it was at a tag, a journal entry or a time."""
        name = iso(point) if isinstance(point, datetime) else point or ""
        other = self._of(replace(self._call, at="" if name == "main" else name))
        other._lock = self._lock
        return other
