"""Commands that measure how well Afterword does."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from afterword.cli.charts import bar, columns, sparkline
from afterword.cli.options import DEFAULTS, Options, progress_bars
from afterword.core.measurements import MemoryUse, Observation, Tally, Usage
from afterword.core.results import Evaluation
from afterword.core.text import one_line
from afterword.core.times import local_minute
from afterword.core.wording import counted, effect_of

_MISSES_SHOWN = 5
_OUTCOMES = ("opened", "cited", "consumed", "used", "unknown")


def _evaluation_lines(found: Evaluation) -> Iterator[str]:
    yield counted(found.questions, "question")
    yield from (f"  {name:<10} {value:.3f}" for name, value in found.measures.items())
    if found.packed is not None:
        yield f"The pack holds a right item for {found.packed:.1%} of those with an answer."
    if found.false_alarms is not None:
        yield f"It speaks for {found.false_alarms:.1%} of those with none."
    if found.missed:
        yield f"Missed {len(found.missed):,}, such as:"
        yield from (f"  {one_line(query, 100)}" for query in found.missed[:_MISSES_SHOWN])
    yield from (f"Skipped {problem}" for problem in found.problems)


def evaluate(file: Path, /, *, options: Options = DEFAULTS) -> None:
    """Score search and recall on your own labelled questions.

    Parameters
    ----------
    file
        JSON Lines with query, and relevant (ids or titles; empty if nothing answers it) or relevant_sessions.
    """
    with options.memory() as memory, progress_bars() as progress:
        found = memory.evaluate(file, progress=progress)
    options.show(found, _evaluation_lines(found))


def observation_line(each: Observation) -> str:
    why = f" ({each.withheld})" if each.withheld else f" by {each.consumed_by}" if each.consumed_by else ""
    return f"{each.rank:>3}  {each.memory_id}  {each.score:6.2f}  {each.retriever:<11}  {each.evidence}{why}"


def observations(
    *,
    recall_id: str | None = None,
    memory: str | None = None,
    consumed: Annotated[bool | None, Parameter(negative="--unconsumed")] = None,
    since: str | None = None,
    until: str | None = None,
    limit: int = 200,
    after: str | None = None,
    options: Options = DEFAULTS,
) -> None:
    """List each recall's candidates, and what became of them.

    Parameters
    ----------
    recall_id
        Only this recall.
    memory
        Only this memory or turn.
    consumed
        Only the candidates that a later memory cited; with --unconsumed, only the others.
    since
        From this date or time.
    until
        Up to this date or time.
    limit
        At most this many; 200 by default.
    after
        Go on from where the page before ended.
    """
    with options.memory() as opened:
        page = opened.observations(
            recall_id=recall_id,
            memory_id=memory,
            consumed=consumed,
            since=since,
            until=until,
            limit=limit,
            after=after,
        )
    lines = [
        f"{local_minute(each.at)}  {each.recall_id}{observation_line(each)}" for each in page.observations
    ]
    if page.next:
        lines.append(f"More: add --after {page.next}")
    options.show(page, lines or ["No observations."])


def _share(part: int, whole: int) -> str:
    return f"{part:,} ({part / whole:.0%})" if whole else "0"


def _tally_row(name: str, each: Tally) -> list[object]:
    outcomes = (_share(getattr(each, outcome), each.delivered) for outcome in _OUTCOMES)
    delivered = _share(each.delivered, each.surfaced)
    return [name, each.recalls, each.empty, each.failed, each.tokens, delivered, *outcomes]


def _duration(seconds: float) -> str:
    units = {"d": 86400, "h": 3600, "min": 60}
    unit = next((name for name, length in units.items() if seconds >= length), "s")
    return f"{seconds / units.get(unit, 1):.1f}".removesuffix(".0") + f" {unit}"


def _chart_lines(found: Usage) -> Iterator[str]:
    yield ""
    for name in ("tokens", "delivered", "used"):
        values = [getattr(day, name) for day in found.days.values()]
        yield f"{name:<10}{sparkline(values)}  by day, at most {max(values):,}"
    yield ""
    for name in _OUTCOMES:
        share = getattr(found.injected, name) / found.injected.delivered
        yield f"{name:<10}{share:>4.0%} {bar(share)}".rstrip()


def _memory_lines(title: str, uses: list[MemoryUse]) -> Iterator[str]:
    if uses:
        yield f"\n{title}:"
    for each in uses:
        used = f"{each.used:,} used of " if each.used else ""
        yield f"  {each.id}  {used}{each.delivered:,} shown  {one_line(each.title, 60)}"


def _proof_lines(found: Usage) -> Iterator[str]:
    if found.playbook:
        yield "\nEntries of the playbook that were handed over, over all time:"
    for each in found.playbook:
        yield f"  {each.id}  {one_line(each.text, 80)}"
        if each.proof:
            yield f"    {effect_of(each.proof)}"


def _usage_lines(found: Usage) -> Iterator[str]:
    tokens = counted(found.injected.tokens, "token")
    yield f"Since {found.since}: {counted(found.sessions, 'session')}, {tokens} injected."
    if not found.hooks and not found.calls:
        yield "Nothing was recalled here in that time. `afterword status` shows whether the hooks are wired."
        yield from _proof_lines(found)
        return
    if found.injected.delivered:
        yield from _chart_lines(found)
    yield ""
    rows = [_tally_row(f"{name} hook", each) for name, each in found.hooks.items()]
    rows += [_tally_row(name, each) for name, each in found.calls.items()]
    yield from columns([["", "recalls", "empty", "failed", "tokens", "delivered", *_OUTCOMES], *rows])
    yield from _memory_lines("Earning their place", found.earning)
    yield from _memory_lines("Shown often, with no sign of use", found.unproven)
    yield from _proof_lines(found)
    if found.unanswered:
        yield "\nQuestions that found nothing:"
        yield from (f"  {each.times:>3}x  {one_line(each.query, 100)}" for each in found.unanswered)
    gaps = found.gaps
    if gaps.median is not None and gaps.longest is not None:
        yield f"\nBetween sessions: median {_duration(gaps.median)}, longest {_duration(gaps.longest)}."
    yield "\nUnknown means that no trace was seen: a model can act on a memory without naming it."
    yield "Only `afterword experiment holdout` measures whether memory saves work."


def usage(*, days: int = 7, options: Options = DEFAULTS) -> None:
    """Show what memory cost this week, and what came of it.

    Parameters
    ----------
    days
        How far back to go, today included; 7 by default.
    """
    with options.memory() as memory:
        found = memory.usage(days=days)
    options.show(found, _usage_lines(found))
