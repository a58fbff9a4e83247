"""Telling the ledger what happens. Nothing here ever fails the call that it records."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from sqlite3 import Connection

from afterword.api import pausing
from afterword.core.errors import AfterwordError, UsageError
from afterword.core.ids import random_id, stable_id
from afterword.core.results import Briefing, Receipt
from afterword.core.text import count_tokens, one_line, storable
from afterword.core.times import now
from afterword.home.call import Workspace
from afterword.ledger import expiry, recalls, sessions, uses
from afterword.ledger.database import DAY
from afterword.ledger.recalls import Recall, handed_over
from afterword.ledger.sessions import Visit
from afterword.recall import pack
from afterword.vault.checkout import inspect
from afterword.vault.projects import Project

_QUERY_CHARS = 200
_EXPIRED_AT_ONCE = 2


def keys_of(project: Project) -> list[str]:
    """Before a folder has a project, its recalls are filed under the folder."""
    folders = [stable_id("f", each) for each in project.identity.folders]
    return [*project.ids, *folders]


def keys(workspace: Workspace, project: Project | None) -> list[str]:
    if project:
        return keys_of(project)
    return [stable_id("f", workspace.named or inspect(workspace.cwd).folder)]


def _holdout(workspace: Workspace) -> float:
    caller, settings = workspace.caller, workspace.home.settings
    takes_part = caller.channel == "hook" and caller.session and settings.telemetry != "off"
    return settings.holdout if takes_part else 0


def _draws_out(workspace: Workspace) -> bool:
    """By a digest of the conversation's id, so hooks that fire at once agree."""
    digest = zlib.crc32(stable_id("", "holdout", workspace.caller.session).encode())
    return digest < _holdout(workspace) * 2**32


def is_held_out(workspace: Workspace) -> bool:
    """Not if it began before the trial did, or while the ledger can't be read."""

    def look(database: Connection) -> bool:
        known = sessions.of_conversation(database, workspace.caller.session)
        return bool(not known or known["held_out"])

    ledger = workspace.home.ledger
    return _draws_out(workspace) and bool(not ledger.path.exists() or ledger.attempt(look, writes=False))


def visit(workspace: Workspace, project: Project | None) -> Visit:
    at = now().timestamp()
    return Visit(keys(workspace, project), workspace.caller, at, _holdout(workspace), _draws_out(workspace))


def _write(workspace: Workspace, work: Callable[[Connection, Visit, Project | None], None]) -> None:
    home = workspace.home
    with suppress(AfterwordError, OSError):
        if home.settings.telemetry != "off" and home.vault.check_format():
            project = workspace.find_project()
            if not home.gate(project).scope.rulings.has_erased("", workspace.caller.session):
                home.ledger.attempt(lambda database: work(database, visit(workspace, project), project))


def _may_keep(workspace: Workspace, project: Project | None, query: str) -> bool:
    """Not where capture is off; nor for a day after an erasure, when searching for it would write it back."""
    if pausing.in_force(workspace) or not inspect(workspace.cwd).capture:
        return False
    for rulings in (gate.scope.rulings for gate in workspace.home.gate(project).visible):
        erasures = (entry.at.timestamp() for entry in rulings.tombstones.values() if entry.op == "erase")
        if rulings.values.find(query) or max(erasures, default=0) > now().timestamp() - DAY:
            return False
    return workspace.home.switches().is_on("capture")


def record(workspace: Workspace, recall: Recall) -> None:
    """Its query must be redacted. Each call expires a little, so upkeep needs no daemon."""
    settings = workspace.home.settings

    def work(database: Connection, visit: Visit, project: Project | None) -> None:
        wanted = recall.query and (recall.unanswered or settings.telemetry == "full")
        query = recall.query if wanted and _may_keep(workspace, project, recall.query) else ""
        recalls.record(database, visit, recall._replace(query=storable(one_line(query, _QUERY_CHARS))))
        expiry.expire(database, visit.at, settings.observation_days, _EXPIRED_AT_ONCE)

    _write(workspace, work)


def as_emitted(workspace: Workspace, recall: Recall, text: str) -> Recall:
    """What was delivered is read from the pack that went out, and not from what was meant to."""
    if text:
        return recall._replace(status="delivered", delivered=pack.ids_in(text), tokens=count_tokens(text))
    if recall.status == "delivered":
        return recall._replace(status="held out" if is_held_out(workspace) else "lost")
    return recall


def of_briefing(kind: str, given: Briefing) -> Recall:
    if not given.hits:
        return Recall(given.recall_id, kind, "empty")
    return Recall(given.recall_id, kind, "delivered", [*map(handed_over, given.hits)], verdict="strong")


def briefed(workspace: Workspace, kind: str, brief: Callable[[str], Briefing]) -> Briefing:
    """`brief` is given the recall's id."""
    id = random_id("r")
    with noting_failure(workspace, id, kind):
        given = brief(id)
    record(workspace, as_emitted(workspace, of_briefing(kind, given), given.text if given.hits else ""))
    return given


@contextmanager
def noting_failure(workspace: Workspace, id: str, kind: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not isinstance(error, UsageError):
            record(workspace, Recall(id, kind, "failed"))
        raise


def opened(workspace: Workspace, id: str) -> None:
    _write(workspace, lambda database, visit, _: uses.opened(database, visit, id))


def consumed(workspace: Workspace, receipt: Receipt, recall_id: str | None, cited: Sequence[str]) -> Receipt:
    ids = dict.fromkeys(id for each in cited for id in each.replace(",", " ").split())
    if ids and (by := receipt.id):
        recall = (recall_id or "").strip()
        _write(workspace, lambda database, visit, _: uses.consume(database, visit, recall, ids, by))
    return receipt


def ended(workspace: Workspace) -> None:
    if workspace.home.ledger.path.exists():
        _write(workspace, lambda database, visit, _: sessions.end(database, visit.caller.session, visit.at))
