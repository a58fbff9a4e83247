"""`afterword demo`."""

import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING

from afterword.cli.options import DEFAULTS, Options, progress_bars

if TYPE_CHECKING:
    from afterword.api.demo import Demo


def demo(*, options: Options = DEFAULTS) -> None:
    """See it work, in a throwaway home."""
    from afterword.api.demo import run

    with progress_bars() as progress:
        found = run(progress)
    options.show(found, _lines(found))


def _lines(found: "Demo") -> Iterator[str]:
    yield "Three sample sessions of Claude Code go through the real hook, into a throwaway home:\n"
    yield from (f"  {opening}" for opening in found.sessions)
    for asked in found.prompts:
        yield f"\nDays later, in Codex: {asked.prompt}\n"
        yield textwrap.indent(asked.text or "Nothing is recalled, and no token is spent.", "  ")
    yield "\nNext: `afterword setup` wires it into your own agents."
