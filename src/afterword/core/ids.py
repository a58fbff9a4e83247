"""Ids are one letter for the sort of thing, then 60 bits in base 32."""

import hashlib
import os
import re

_DIGITS = "0123456789abcdefghjkmnpqrstvwxyz"
_PAIRS = [a + b for a in _DIGITS for b in _DIGITS]
MEMORY_ID = re.compile(r"m[0-9a-z]{12}")
EVENT_ID = re.compile(r"e[0-9a-z]{12}")


def _spell(prefix: str, raw: bytes) -> str:
    number = int.from_bytes(raw[:8])
    return prefix + "".join([_PAIRS[number >> shift & 1023] for shift in (0, 10, 20, 30, 40, 50)])


def random_id(prefix: str) -> str:
    return _spell(prefix, os.urandom(8))


def stable_id(prefix: str, *parts: str) -> str:
    """Return an id that is always the same for the same parts."""
    return _spell(prefix, hashlib.sha256("\0".join(parts).encode(errors="replace")).digest())


def rival_id(change: str) -> str:
    """Return the id of the separate memory that keeps a teammate's edit, given its hash on the hub."""
    return stable_id("m", "rival", change)
