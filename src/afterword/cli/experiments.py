"""Commands that run experiments and report on them."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import App, Parameter

from afterword.cli.charts import columns
from afterword.cli.measurements import observation_line
from afterword.cli.options import DEFAULTS, Options
from afterword.core.errors import UsageError
from afterword.core.measurements import Effect, Exported, Fit, Holdout, Report, Trace, Variants
from afterword.core.times import local_minute
from afterword.core.wording import conclusion, counted, with_interval

experiment = App(name="experiment", help="Test whether memory helps, and which ranking helps most.")
K = Annotated[int, Parameter(name=("-k", "--k"), help="How many of the top hits count; 5 by default.")]
Since = Annotated[str | None, Parameter(help="From this date.")]
AllProjects = Annotated[bool, Parameter(help="Include every project, and not just this one.")]


def _report_lines(found: Report) -> Iterator[str]:
    yield (
        f"{counted(found.recalls, 'ranked recall')} in {counted(found.sessions, 'session')}; "
        f"{found.outcomes:,} had an outcome."
    )
    if found.outcomes:
        rows = [
            [
                name,
                each.hits,
                with_interval(each.hit_at_k),
                with_interval(each.mrr),
                "primary" if name == found.primary else with_interval(each.gain, "+.3f"),
            ]
            for name, each in found.variants.items()
        ]
        yield from columns([["", "hits", f"Hit@{found.k}", "MRR", "MRR against the primary"], *rows])
        yield (
            "Intervals are 95%. "
            "Outcomes come from what the primary showed, which favours it; `interleave` does not."
        )
    for pairing in found.interleaved:
        result = f"{pairing.winner} is better" if pairing.winner else "undecided so far"
        yield (
            f"Interleaved: {pairing.variant} won {pairing.wins:,}, {pairing.rival} won {pairing.losses:,}, "
            f"{pairing.ties:,} tied: {result}."
        )


@experiment.default
@experiment.command
def report(
    *, k: K = 5, since: Since = None, all_projects: AllProjects = False, options: Options = DEFAULTS
) -> None:
    """Show Hit@K and MRR for each variant, and the results of interleaving."""
    with options.memory() as memory:
        found = memory.experiment_report(k=k, since=since, all_projects=all_projects)
    options.show(found, _report_lines(found))


@experiment.command
def compare(
    *,
    k: K = 5,
    since: Since = None,
    session: str = "",
    all_projects: AllProjects = False,
    options: Options = DEFAULTS,
) -> None:
    """Show how far each shadow's order is from the primary's.

    Parameters
    ----------
    session
        Only this session.
    """
    with options.memory() as memory:
        found = memory.compare_variants(k=k, since=since, session=session, all_projects=all_projects)
    rows = [
        [f"{each.primary} / {each.shadow}", each.recalls]
        + ["-" if value is None else f"{value:.3f}" for value in (each.jaccard_at_k, each.kendall_tau)]
        for each in found.pairs
    ]
    options.show(found, columns([["", "recalls", f"Jaccard@{k}", "Kendall's tau"], *rows]))


def _trace_lines(found: Trace) -> Iterator[str]:
    for session in found.sessions:
        state = "orphaned" if session.orphaned else "ended" if session.ended else "open"
        if session.held_out:
            state += ", held out"
        began = local_minute(session.started)
        yield f"{session.session}  {began}  {session.caller}  {state}  {session.title}".rstrip()
        for each in (each for each in found.recalls if each.session == session.session):
            what = f"{each.kind}, {each.status}, {counted(each.tokens, 'token')}"
            yield f"  {each.at.astimezone():%H:%M:%S}  {each.recall_id}  {what}  {each.query}".rstrip()
            yield from (f"  {observation_line(candidate)}" for candidate in each.candidates)


@experiment.command
def trace(*, session: str = "", memory: str = "", limit: int = 50, options: Options = DEFAULTS) -> None:
    """Follow one session or one memory. With neither, list the sessions.

    Parameters
    ----------
    session
        The host's conversation id, or a name from the list.
    memory
        The id of a memory or a turn.
    limit
        How many of the latest to show; 50 by default.
    """
    with options.memory() as opened:
        found = opened.trace(session=session, memory_id=memory, limit=limit)
    options.show(found, list(_trace_lines(found)) or ["Nothing on record."])


def _show_variants(options: Options, found: Variants) -> None:
    mixed = f", interleaved with {found.interleave}" if found.interleave else ""
    shadows = ", ".join(found.shadows) or "none"
    options.show(found, [f"The primary is {found.primary}{mixed}. Shadows: {shadows}."])


@experiment.command
def interleave(variant: str | None = None, /, *, stop: bool = False, options: Options = DEFAULTS) -> None:
    """Mix a variant's order with the primary's, to see whose picks get used.

    Parameters
    ----------
    stop
        Show the primary's order alone again.
    """
    if bool(variant) == stop:
        raise UsageError("name a variant, or give --stop. `afterword experiment report` has the results.")
    with options.memory() as memory:
        _show_variants(options, memory.interleave(variant))


@experiment.command
def promote(variant: str, /, *, options: Options = DEFAULTS) -> None:
    """Make a variant the primary."""
    with options.memory() as memory:
        _show_variants(options, memory.promote_variant(variant))


@experiment.command
def rollback(*, options: Options = DEFAULTS) -> None:
    """Go back to the primary that a fitted variant replaced, or else to the shipped ranking."""
    with options.memory() as memory:
        _show_variants(options, memory.roll_back_variant())


def _fit_lines(found: Fit) -> Iterator[str]:
    if not found.gain:
        yield (
            "Too little evidence. "
            f"It takes {found.more_needed:,} more recalls in which one of several items was used."
        )
        return
    yield f"Learned from {found.trained_on:,} recalls, and tested on the {found.tested_on:,} after them."
    yield from (f"  {name} {weight:+.2f}" for name, weight in found.weights.items())
    yield f"MRR, allowing for position: {with_interval(found.gain, '+.3f')}"
    yield {
        "no gain": "That is no significant gain, so the ranking stays as it is.",
        "gain": "That is a significant gain. `afterword experiment fit --promote` adopts it.",
        "promoted": f"{found.variant} is now the primary. `afterword experiment rollback` undoes that.",
    }[found.status]


@experiment.command
def fit(*, promote: bool = False, options: Options = DEFAULTS) -> None:
    """Learn ranking weights from what you and your agents used.

    Parameters
    ----------
    promote
        Adopt the weights, if their gain is significant.
    """
    with options.memory() as memory:
        found = memory.fit_variant(promote=promote)
    options.show(found, _fit_lines(found))


def _effect_row(name: str, effect: Effect) -> list[object]:
    means = ("-" if mean is None else f"{mean:,.1f}" for mean in (effect.with_memory, effect.without))
    return [
        name.replace("_", " "),
        *means,
        with_interval(effect.difference, "+,.1f") if effect.difference else "-",
        conclusion(effect),
    ]


def _holdout_lines(found: Holdout) -> Iterator[str]:
    if not found.share:
        yield "No holdout has run. `afterword experiment holdout --share 0.2` starts one."
        yield "It withholds memory from a fifth of your conversations, at random, to measure what it saves."
        return
    yield f"The holdout of {found.share:.0%} is {'running' if found.running else 'stopped'}."
    yield f"{counted(found.with_memory, 'conversation')} ended with memory, and {found.without:,} without."
    rows = [_effect_row(*pair) for pair in found.effects.items()]
    yield from columns([["each conversation", "with", "without", "difference, 95%", ""], *rows])


@experiment.command
def holdout(*, share: float | None = None, stop: bool = False, options: Options = DEFAULTS) -> None:
    """Compare conversations that got memory with some that, at random, did not.

    Parameters
    ----------
    share
        Start withholding memory from this share of conversations, up to 0.5.
    stop
        Give every conversation its memory again.
    """
    if share and stop:
        raise UsageError("give --share or --stop, and not both.")
    with options.memory() as memory:
        found = memory.holdout(0 if stop else share)
    options.show(found, _holdout_lines(found))


def _preview_lines(found: Exported) -> Iterator[str]:
    yield (
        f"An export of the {found.tier} tier would hold this. "
        "Nothing was written, and nothing is ever uploaded."
    )
    for record in found.records:
        kind = str(record["kind"])
        yield f"\n{counted(found.counts[kind], f'{kind} record')}: {', '.join(found.fields[kind])}"
        yield f"  {json.dumps(record)}"


@experiment.command
def export(
    file: Annotated[Path | None, Parameter(name=("--output", "-o"))] = None,
    *,
    tier: Literal["anonymous", "full"] | None = None,
    preview: bool = False,
    rollup: bool = False,
    all_projects: AllProjects = False,
    options: Options = DEFAULTS,
) -> None:
    """Write the ledger as JSON Lines.

    Parameters
    ----------
    file
        The new file to write; by default, stdout.
    tier
        By default, the `telemetry` setting. Anonymous has no text, path, id, title or name.
    preview
        Only show what the export would hold.
    rollup
        Write only one record, of totals.
    """
    with options.memory() as memory:
        found = memory.export_ledger(
            file, tier=tier, rollup=rollup, preview=preview, all_projects=all_projects
        )
    if preview:
        options.show(found, _preview_lines(found))
    elif found.path:
        options.show(found, [f"Wrote {counted(sum(found.counts.values()), 'record')} to {found.path}."])
    else:
        options.show(found, map(json.dumps, found.records))
