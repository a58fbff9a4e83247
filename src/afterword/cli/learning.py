"""Commands that learn from sessions and documents."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from afterword.cli.options import DEFAULTS, Options
from afterword.model.learning import Job, Learned
from afterword.model.results import Meter
from afterword.model.settings import Mode
from afterword.model.wording import counted

learn = App(name="learn", help="Draw lessons, summaries and skills from sessions and documents.")
How = Annotated[
    Mode | None, Parameter(help="Whether recorded decisions are used: where there are any, only, or never.")
]
Replay = Annotated[Path | None, Parameter(help="Take every decision from this file of recordings.")]


def show_learned(options: Options, found: Learned, next_step: str = "`afterword show ID` reads one.") -> None:
    lines = [
        f"Wrote {counted(len(found.stored), 'memory', 'memories')}: {' '.join(found.stored[:10])}"
        if found.stored
        else "Nothing new."
    ]
    lines += [f"Dropped: {each.text} ({each.reason})" for each in found.dropped]
    if found.calls or found.replayed:
        lines.append(f"{counted(found.calls, 'call')} to the model; {found.replayed:,} replayed.")
    if branch := found.branch:
        next_step = (
            f"See `afterword diff main {branch}`, then `merge {branch}` or `branch {branch} --delete`."
        )
    options.show(found, [*lines, *([next_step] if found.stored or found.branch else [])])


def meter_line(found: Meter) -> str:
    line = f"{found.model}: {found.tokens:,} of {found.cap:,} tokens today, in {counted(found.calls, 'call')}"
    line += f"; {found.waiting:,} queued" * bool(found.waiting) + f"; {found.failed:,} failed" * bool(
        found.failed
    )
    return line + (
        f"; paused until {found.paused_until:%H:%M:%S} UTC: {found.reason}" if found.paused_until else ""
    )


def _job_lines(jobs: list[Job]) -> Iterator[str]:
    for job in jobs:
        result = (
            f"wrote {len(job.result.stored)}, dropped {len(job.result.dropped)}" if job.result else job.error
        )
        yield "  ".join(
            filter(None, (f"{job.queued:%Y-%m-%d %H:%M}", f"{job.status:<7}", job.kind, job.subject, result))
        )


@learn.default
@learn.command(alias="jobs")
def status(*, limit: int = 20, options: Options = DEFAULTS) -> None:
    """Show the model's meter, and its latest jobs here.

    Parameters
    ----------
    limit
        How many jobs; 20 by default.
    """
    with options.memory() as memory:
        meter, jobs = memory.meter(), memory.jobs(limit=limit)
    opening = (
        meter_line(meter) if meter else "No model is configured. Lessons and summaries work without one."
    )
    options.show({"model": meter, "jobs": jobs}, [opening, *_job_lines(jobs)])


@learn.command
def lessons(*, options: Options = DEFAULTS) -> None:
    """Look through every session for failed commands and their fixes. It needs no model."""
    with options.memory() as memory:
        show_learned(options, memory.learn_lessons())


@learn.command
def summarize(
    session: str = "", *, mode: How = None, replay: Replay = None, options: Options = DEFAULTS
) -> None:
    """Bring the summary of one session up to date, or of all."""
    with options.memory() as memory:
        show_learned(options, memory.summarize(session, mode=mode, replay=replay))


@learn.command
def distil(
    document: Path, /, *, mode: How = None, replay: Replay = None, options: Options = DEFAULTS
) -> None:
    """Have the model turn a document into claims with their quotes, on a branch."""
    with options.memory() as memory:
        show_learned(options, memory.distil_document(document, mode=mode, replay=replay))


@learn.command
def skills(*, mode: How = None, replay: Replay = None, options: Options = DEFAULTS) -> None:
    """Have the model propose skills from what recurs in three sessions or more."""
    with options.memory() as memory:
        show_learned(
            options,
            memory.mine_skills(mode=mode, replay=replay),
            "`afterword skill list` shows what waits for you.",
        )


@learn.command
def dream(*, mode: How = None, replay: Replay = None, options: Options = DEFAULTS) -> None:
    """Propose merging duplicates, on a branch. A model also finds replacements, conflicts and links."""
    with options.memory() as memory:
        show_learned(options, memory.dream(mode=mode, replay=replay))


@learn.command
def run(*, mode: How = None, replay: Replay = None, options: Options = DEFAULTS) -> None:
    """Work off the queued jobs now, and try the failed ones again."""
    with options.memory() as memory:
        show_learned(options, memory.run_jobs(mode=mode, replay=replay))


@learn.command
def recordings(file: Path, /, *, options: Options = DEFAULTS) -> None:
    """Write this project's recorded decisions to a new file, for --replay."""
    with options.memory() as memory:
        count = memory.export_recordings(file)
    options.show(
        {"count": count, "path": str(file.absolute())}, [f"Wrote {counted(count, 'recording')} to {file}."]
    )
