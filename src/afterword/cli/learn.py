"""Commands that learn from sessions and documents."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from afterword.cli.options import DEFAULTS, Options
from afterword.core.learned import Job, Learned
from afterword.core.results import Meter
from afterword.core.settings import Mode
from afterword.core.times import local_minute
from afterword.core.wording import counted

learn = App(name="learn", help="Draw summaries and skills from sessions and documents.")
_NO_MODEL = "No model is configured. The playbook and summaries work without one."
ModelMode = Annotated[
    Mode | None, Parameter(help="Use the model's recorded answers if there are any, always, or never.")
]
Replay = Annotated[Path | None, Parameter(help="Take all the model's answers from this file of recordings.")]


def _learned_lines(found: Learned, next_step: str) -> Iterator[str]:
    if found.stored:
        yield f"Wrote {counted(len(found.stored), 'memory', 'memories')}: {' '.join(found.stored[:10])}"
    else:
        yield "Nothing new."
    yield from (f"Dropped: {each.text} ({each.reason})" for each in found.dropped)
    if found.calls or found.replayed:
        yield f"{counted(found.calls, 'call')} to the model; {found.replayed:,} replayed."
    if branch := found.branch:
        yield f"See `afterword diff main {branch}`, then `merge {branch}` or `branch {branch} --delete`."
    elif found.stored:
        yield next_step


def show_learned(options: Options, found: Learned, next_step: str = "`afterword show ID` reads one.") -> None:
    """Print what was learned. `next_step` is the advice to give if memories were stored on main."""
    options.show(found, _learned_lines(found, next_step))


def meter_line(found: Meter) -> str:
    line = f"{found.model}: {found.tokens:,} of {found.cap:,} tokens today, in {counted(found.calls, 'call')}"
    if found.waiting:
        line += f"; {found.waiting:,} queued"
    if found.failed:
        line += f"; {found.failed:,} failed"
    if found.paused_until:
        line += f"; paused until {found.paused_until.astimezone():%H:%M:%S}: {found.reason}"
    return line


def _job_line(job: Job) -> str:
    outcome = job.error
    if job.result:
        outcome = f"wrote {len(job.result.stored)}, dropped {len(job.result.dropped)}"
    cells = local_minute(job.queued), f"{job.status:<7}", job.kind, job.subject, outcome
    return "  ".join(filter(None, cells))


@learn.default
@learn.command
def status(*, limit: int = 20, options: Options = DEFAULTS) -> None:
    """Show today's use of the model, and this project's latest model jobs.

    Parameters
    ----------
    limit
        How many jobs; 20 by default.
    """
    with options.memory() as memory:
        meter, jobs = memory.meter(), memory.jobs(limit=limit)
    opening = meter_line(meter) if meter else _NO_MODEL
    options.show({"model": meter, "jobs": jobs}, [opening, *map(_job_line, jobs)])


@learn.command
def summarize(
    session: str = "", *, mode: ModelMode = None, replay: Replay = None, options: Options = DEFAULTS
) -> None:
    """Bring one session's summary up to date, or every session's."""
    with options.memory() as memory:
        show_learned(options, memory.summarize(session, mode=mode, replay=replay))


@learn.command
def distil(
    document: Path, /, *, mode: ModelMode = None, replay: Replay = None, options: Options = DEFAULTS
) -> None:
    """Have the model turn a document into claims with their quotes, on a branch."""
    with options.memory() as memory:
        show_learned(options, memory.distil_document(document, mode=mode, replay=replay))


@learn.command
def skills(*, mode: ModelMode = None, replay: Replay = None, options: Options = DEFAULTS) -> None:
    """Have the model propose skills from what recurs in three sessions or more."""
    with options.memory() as memory:
        found = memory.mine_skills(mode=mode, replay=replay)
    show_learned(options, found, "`afterword skill list` shows what waits for you.")


@learn.command
def dream(*, mode: ModelMode = None, replay: Replay = None, options: Options = DEFAULTS) -> None:
    """Propose merging duplicates, on a branch. A model also finds replacements, conflicts and links."""
    with options.memory() as memory:
        show_learned(options, memory.dream(mode=mode, replay=replay))


@learn.command
def run(*, mode: ModelMode = None, replay: Replay = None, options: Options = DEFAULTS) -> None:
    """Run the queued model jobs now, and try the failed ones again."""
    with options.memory() as memory:
        show_learned(options, memory.run_jobs(mode=mode, replay=replay))


@learn.command
def recordings(file: Path, /, *, options: Options = DEFAULTS) -> None:
    """Write this project's recordings of the model's answers to a new file, for --replay."""
    with options.memory() as memory:
        count = memory.export_recordings(file)
    line = f"Wrote {counted(count, 'recording')} to {file}."
    options.show({"count": count, "path": str(file.absolute())}, [line])
