"""Matching names and paths with globs."""

import posixpath
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

_BRACES = re.compile(r"\{([^{}]*)\}")
_MOST = 1000
_LONGEST = 1000


def fits(name: str, glob: str) -> bool:
    """A very long glob fits nothing, as compiling one takes quadratic time and can't be stopped."""
    return len(glob) <= _LONGEST and fnmatchcase(name, glob)


def written_out(glob: str) -> list[str]:
    """`*.{md,txt}` is `*.md` and `*.txt`."""
    if len(glob) > _LONGEST:
        return [glob]
    found: list[str] = []
    waiting = [glob]
    for _ in range(_MOST):
        if not waiting:
            break
        match _BRACES.split(waiting.pop(), maxsplit=1):
            case [head, choices, tail]:
                waiting += [head + each + tail for each in choices.split(",")]
            case plain:
                found += plain
    return found


def fits_end(path: str, globs: Sequence[str]) -> bool:
    """As grep and rg choose files: by name or, if the glob has a slash, by the end of the path."""
    name = posixpath.basename(path)
    return any(
        fits(name, glob) or ("/" in glob and fits(f"/{path}", f"*/{glob.removeprefix('**/')}"))
        for glob in globs
    )


def fits_whole(path: str, globs: Sequence[str]) -> bool:
    """`*` stays within a folder, and `**` crosses any number."""
    return any(_parts_fit(path.split("/"), each.removeprefix("./").split("/")) for each in globs)


def _parts_fit(names: Sequence[str], globs: Sequence[str]) -> bool:
    reached = {0}
    for glob in globs:
        if glob == "**" and reached:
            reached = set(range(min(reached), len(names) + 1))
        else:
            reached = {at + 1 for at in reached if at < len(names) and fits(names[at], glob)}
    return len(names) in reached
