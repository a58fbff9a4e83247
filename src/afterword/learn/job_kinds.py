"""What each kind of model job does."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple

from afterword.capture.spool import Spool
from afterword.core.learned import Learned
from afterword.core.settings import Mode
from afterword.gate.gate import Gate
from afterword.home.call import UNASKED, Call
from afterword.home.home import Home
from afterword.learn import (
    accounts,
    documents,
    dream,
    results,
    skill_copies,
    skill_miner,
    skill_trials,
    wish_merges,
)
from afterword.learn.skills import Family, families
from afterword.llm.database import Marks
from afterword.llm.model import Model
from afterword.memories import episodes, material, summaries
from afterword.team import outbox
from afterword.vault import sessions


@dataclass(frozen=True, slots=True)
class Work:
    """What one model job is given to work with."""

    home: Home
    gate: Gate
    subject: str
    """What the job is about, such as a session's file or a document's path."""
    model: Model
    marks: Marks
    asked: bool
    """Whether someone asked for the job."""
    again: Mode | None
    """The mode, if one was named for this very job. The job may then redo what is already done."""


def _summary(work: Work) -> Learned:
    events = material.events_of(work.gate, work.gate.scope.file(work.subject))
    found = episodes.extractor(work.home, work.gate)(events)
    grew = accounts.grow(work.gate, events, found, work.model, again=work.again == "live")
    return Learned([summaries.id_of(events)] if grew else [])


def _has_ended(work: Work) -> bool:
    """Return whether the session that the job is about has ended."""
    running = Spool(work.home).unclosed()
    return all(sessions.name_of(each.host, each.mark.context.session) != work.subject for each in running)


def _results(work: Work) -> Learned:
    ended = _has_ended(work)
    events = material.events_of(work.gate, work.gate.scope.file(work.subject))
    found = episodes.extractor(work.home, work.gate)(events)
    return results.write(work.gate, events, found, work.model, ended=ended, again=work.again == "live")


def _mine(work: Work) -> Learned:
    least_new = 1 if work.asked else skill_miner.RECURRENCES
    return skill_miner.mine(
        work.gate, work.model, work.marks, least_new, again=work.again in ("live", "replay-only")
    )


def _installed_since(home: Home, family: Family) -> datetime | None:
    """Return when the skill's current revision was first installed, or None if it is not installed."""
    revision = family.current
    copies = skill_copies.load(home).of(family).values()
    return min((each.since for each in copies if revision and each.id == revision.note.id), default=None)


def _correct(work: Work) -> Learned:
    home = work.home
    events = material.events_of(work.gate, work.gate.scope.file(work.subject))
    ended = _has_ended(work)
    report = partial(outbox.note_outcome, home, work.gate.scope.id)
    found = Learned()
    try:
        for family in families(work.gate).values():
            if since := _installed_since(home, family):
                found.add(
                    skill_trials.correct(family, since, events, work.model, work.marks, report, ended=ended)
                )
    finally:
        skill_copies.refresh(home, work.gate)
    return found


def _dream(work: Work) -> Learned:
    return dream.dream(work.gate, UNASKED, work.model, work.home.embedder())


def _wishes(work: Work) -> Learned:
    return wish_merges.merge(Call.unasked(work.home, "", work.gate.scope.folder.name), work.model)


def _docs(work: Work) -> Learned:
    from afterword.code import prose
    from afterword.code.wiki import wiki_of

    cwd, below, write_new = json.loads(work.subject)
    found = Learned()
    with wiki_of(Call.unasked(work.home, cwd, work.gate.scope.folder.name)) as wiki:
        top = wiki.path_named(below).removeprefix("./")
        is_folder = not top or top.endswith("/")
        tree = Path(wiki.graph.tree)
        for path in wiki.paths:
            if path == top or (is_folder and path.startswith(top)):
                found.add(prose.bring_up_to_date(wiki, tree, path, work.model, write_new=write_new))
    return found


def _distil(work: Work) -> Learned:
    return documents.distil(work.gate, Path(work.subject), work.model)


class JobKind(NamedTuple):
    switch: str
    """The switch that turns this kind of job on, which is also its name in the auto log."""
    do: Callable[[Work], Learned]


KINDS = {
    "summary": JobKind("model-summary", _summary),
    "results": JobKind("model-results", _results),
    "mine": JobKind("mine-skills", _mine),
    "correct": JobKind("correct-skills", _correct),
    "wishes": JobKind("merge-wishes", _wishes),
    "dream": JobKind("dream", _dream),
    "docs": JobKind("docs", _docs),
    "distil": JobKind("distil", _distil),
}
"""The kinds of model job, by name. `docs` and `distil` run only on request."""
