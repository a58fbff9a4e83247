"""Matching names and paths with globs."""

import posixpath
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache

from wcmatch import fnmatch, glob
from wcmatch._wcparse import PatternLimitException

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
        _matcher(f"*/{pattern.removeprefix('**/')}", _FLAGS | glob.BRACE)(f"/{path}")
        if "/" in pattern
        else _matcher(pattern, _FLAGS | glob.BRACE)(posixpath.basename(path))
        for pattern in patterns
    )


def fits_whole(path: str, pattern: str) -> bool:
    """Return whether the whole path matches. `*` stays within a folder, and `**` crosses any number."""
    # Without NODOTDIR, a repeated **/.*/ takes exponential time.
    return _matcher(pattern.removeprefix("./"), _FLAGS | glob.BRACE | glob.GLOBSTAR | glob.NODOTDIR)(path)


@lru_cache(maxsize=256)
def _matcher(pattern: str, flags: int) -> Callable[[str], bool]:
    """Compile a pattern. One over the limits matches nothing, as a slow compilation can't be stopped."""
    with suppress(PatternLimitException, RecursionError):
        if len(pattern) <= _LONGEST:
            compile = glob.compile if flags & glob.GLOBSTAR else fnmatch.compile
            return compile(pattern, flags=flags, limit=_MOST_ALTERNATIVES).match
    return lambda name: False
