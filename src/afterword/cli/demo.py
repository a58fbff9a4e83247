"""`afterword demo`."""

import textwrap
from collections.abc import Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING

from afterword.cli.options import DEFAULTS, Options, progress_bars
from afterword.cli.ui import serve_page

if TYPE_CHECKING:
    from afterword.admin.demo import Demo


def demo(*, ui: bool = False, options: Options = DEFAULTS) -> None:
    """See Afterword work, in a throwaway home.

    Parameters
    ----------
    ui
        Then show that home in the web page.
    """
    from afterword.admin.demo import running

    with ExitStack() as stack:
        with progress_bars() as progress:
            found, call = stack.enter_context(running(progress))
        if not (ui and options.json):
            options.show(found, _lines(found))
        if ui:
            serve_page(call, options)


def _lines(found: "Demo") -> Iterator[str]:
    yield "Three sample sessions of Claude Code go through the real hook, into a throwaway home:\n"
    yield from (f"  {opening}" for opening in found.sessions)
    for asked in found.prompts:
        yield f"\nDays later, in Codex: {asked.prompt}\n"
        yield textwrap.indent(asked.text or "Nothing is recalled, and no token is spent.", "  ")
    yield "\nNext: `afterword setup` wires it into your own agents."
