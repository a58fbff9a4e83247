"""Matching names and paths with globs."""

import posixpath
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache

import bracex
from wcmatch import fnmatch, glob

_LONGEST = 1000
_MOST_ALTERNATIVES = 100
# The extended globs, such as +(a|aa), stay off: they can take exponential time.
_FLAGS = glob.DOTMATCH | glob.FORCEUNIX


def fits(name: str, pattern: str) -> bool:
    """Return whether a name matches, as in `find -name`: `*` matches a slash too, and braces are literal."""
    return _matcher(pattern, _FLAGS)(name)


def fits_end(path: str, patterns: Sequence[str]) -> bool:
    """Return whether any pattern matches the file's name or, if it has a slash, the end of its path."""
    return any(
        fits(f"/{path}", f"*/{each.removeprefix('**/')}")
        if "/" in each
        else fits(posixpath.basename(path), each)
        for pattern in patterns
        for each in _alternatives(pattern)
    )


def fits_whole(path: str, pattern: str) -> bool:
    """Return whether the whole path matches. `*` stays within a folder, and `**` crosses any number."""
    flags = (
        _FLAGS | glob.GLOBSTAR | glob.NODOTDIR
    )  # without NODOTDIR, a repeated **/.*/ takes exponential time
    return any(_matcher(each.removeprefix("./"), flags)(path) for each in _alternatives(pattern))


@lru_cache(maxsize=256)
def _alternatives(pattern: str) -> list[str]:
    """Expand a pattern's braces. As in rg, they may hold one choice. One over the limits gives nothing."""
    with suppress(bracex.ExpansionLimitException, RecursionError):
        if len(pattern) <= _LONGEST:
            return bracex.expand(
                re.sub(r"\{(\w+)\}", r"\1", pattern), keep_escapes=True, limit=_MOST_ALTERNATIVES
            )
    return []


@lru_cache(maxsize=256)
def _matcher(pattern: str, flags: int) -> Callable[[str], bool]:
    """Compile a pattern. One over the limit matches nothing, as a slow compilation can't be stopped."""
    if len(pattern) > _LONGEST:
        return lambda name: False
    return (glob.compile if flags & glob.GLOBSTAR else fnmatch.compile)(pattern, flags=flags).match
