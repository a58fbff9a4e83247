"""Commands for what Afterword does unasked."""

from collections.abc import Iterator
from typing import Literal

from cyclopts import App

from afterword.cli.options import DEFAULTS, Options
from afterword.core.results import Switches
from afterword.core.times import local_minute

auto = App(name="auto", help="See and switch what Afterword does unasked.")


def _lines(found: Switches) -> Iterator[str]:
    for name, each in found.switches.items():
        yield f"{name:<19}{'on' if each.on else 'off':<5}{each.decided_by:<12}{each.does}"
    yield f"Never automatic: {', '.join(found.never)}."
    yield from (f"problem: {problem}" for problem in found.problems)


@auto.default
@auto.command
def status(*, options: Options = DEFAULTS) -> None:
    """Show each switch, and what decided it."""
    with options.memory() as memory:
        options.show(found := memory.auto(), _lines(found))


@auto.command
def on(*, options: Options = DEFAULTS) -> None:
    """Turn on every switch that has not been set by name."""
    with options.memory() as memory:
        options.show(found := memory.set_auto(on=True), _lines(found))


@auto.command
def off(*, options: Options = DEFAULTS) -> None:
    """Turn off every switch that has not been set by name."""
    with options.memory() as memory:
        options.show(found := memory.set_auto(on=False), _lines(found))


@auto.command(name="set")
def set_switch(name: str, value: Literal["on", "off"], /, *, options: Options = DEFAULTS) -> None:
    """Set one switch."""
    with options.memory() as memory:
        options.show(found := memory.set_auto(name, on=value == "on"), _lines(found))


@auto.command
def log(*, options: Options = DEFAULTS) -> None:
    """Show what Afterword did unasked in the background, oldest first."""
    with options.memory() as memory:
        found = memory.auto_log()
    rows = ((local_minute(each.at), each.switch, each.project, each.source, each.outcome) for each in found)
    options.show({"entries": found}, ["  ".join(filter(None, row)) for row in rows] or ["Nothing yet."])
