"""`afterword replay`."""

import textwrap
from collections.abc import Iterator
from pathlib import Path

from afterword.cli.options import DEFAULTS, Failure, Options, progress_bars
from afterword.core.reports import Replay
from afterword.core.times import local_minute

_PLURALS = {"start": "starts", "prompt": "prompts", "tool": "tool calls"}


def replay(*paths: Path, options: Options = DEFAULTS) -> None:
    """Show what the hooks would have handed to past sessions, using a throwaway home.

    Parameters
    ----------
    paths
        Transcripts or their folders, taken as one project. By default, this project's transcripts.
    """
    with options.memory() as memory, progress_bars() as progress:
        found = memory.replay(*paths, progress=progress)
    options.show(found, _lines(found))
    if found.problems and not found.sessions:
        raise Failure


def _lines(found: Replay) -> Iterator[str]:
    for each in found.injections:
        yield f"{local_minute(each.at)}  {each.host} {each.session[:8]}  {each.occasion}  {each.trigger}"
        yield textwrap.indent(each.text, "    ") + "\n"
    yield from (f"Skipped {problem}" for problem in found.problems)
    if not found.sessions:
        yield "No session was found. Name the transcripts to replay, or their folder."
        return
    for occasion, tally in found.tallies.items():
        yield f"Spoke at {tally.spoke:,} of {tally.calls:,} {_PLURALS[occasion]}, in {tally.tokens:,} tokens."
    mean = found.tokens // found.sessions
    yield f"Sessions: {found.sessions:,}. Tokens: {found.tokens:,} in all, and {mean:,} a session."
