"""`Handle`, the base class of every group of `Memory`'s methods."""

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


def as_list(values: str | Sequence[str]) -> list[str]:
    """Return the values as a list, taking a lone string as one value."""
    return [values] if isinstance(values, str) else list(values)


class Handle:
    """Owns the open home, and gives each method a fresh call under a lock that threads share."""

    def _adopt(self, call: Call) -> None:
        self._call, self._lock = call, threading.RLock()

    @classmethod
    def _of(cls, call: Call) -> Self:
        """Return an instance for a call that is already open. Surfaces use this, as they know the caller."""
        memory = cls.__new__(cls)
        memory._adopt(call)
        return memory

    @contextmanager
    def _use(self, *, yes: bool = False) -> Iterator[Call]:
        """Hold the lock and yield a fresh call. Encoding and system errors become `AfterwordError`."""
        with self._lock:
            try:
                # Reads are correct even if the residue of an erasure stays, and `doctor` reports it.
                with suppress(AfterwordError, OSError):
                    if not self._call.in_daemon:  # which has checked that there is none
                        residue.clear(self._call.home)
                yield self._call.renewed().agreed(yes)
            except UnicodeEncodeError as error:
                raise UsageError(f"{error.object[:80]!r} is not valid Unicode. Give it as UTF-8.") from None
            except OSError as error:
                raise AfterwordError(describe(error)) from error

    @contextmanager
    def _use_syncing_skills(self, *, yes: bool = False) -> Iterator[Call]:
        """Like `_use`, but afterwards bring the hosts' skill folders up to date.

        It is for any operation that may approve a skill or take one back.
        """
        with self._use(yes=yes) as call:
            yield call
            with suppress(AfterwordError, OSError):
                skill_copies.install(call)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Release the home's open files and databases. Leaving a `with` block does the same."""
        with self._lock:
            self._call.home.close()

    def at(self, point: Time | None) -> Self:
        """Return a `Memory` that works on a branch, or that reads at a tag, a journal entry or a time.

        `None` and `"main"` both mean the main branch as it is now.
        """
        name = iso(point) if isinstance(point, datetime) else point or ""
        other = self._of(replace(self._call, at="" if name == "main" else name))
        other._lock = self._lock
        return other
