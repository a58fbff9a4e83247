"""Bringing the ledger up to date with the transcripts, off the prompt's path."""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from sqlite3 import Connection

from afterword.capture.spool import Followed
from afterword.continuity.session_upkeep import call_of
from afterword.core.errors import AfterwordError
from afterword.core.ids import stable_id
from afterword.core.times import now
from afterword.experiments import evidence
from afterword.experiments.evidence import Bookmark
from afterword.home.home import Home
from afterword.ledger import expiry, sessions
from afterword.recall import dead_ends
from afterword.vault.checkout import inspect

_EXPIRED_AT_ONCE = 500


def _is_kept(home: Home) -> bool:
    return home.settings.telemetry != "off" and home.ledger.path.exists()


def gather(home: Home, followed: Followed, until: float) -> None:
    """Its place in the transcript is kept in the ledger, so what can't be written now is read again."""

    def look(database: Connection) -> tuple[Bookmark, float | None] | None:
        session = sessions.of_conversation(database, followed.mark.context.session)
        if not session or not (mark := evidence.resume_from(database, followed)):
            return None
        return mark, session["started"] if session["holdout"] else None

    with suppress(AfterwordError, OSError):
        if not _is_kept(home) or not (found := home.ledger.attempt(look, writes=False)):
            return
        if home.switches().is_on("capture") and inspect(followed.cwd).capture:
            mark, in_trial_since = found
            findings = evidence.read(followed, mark, _dead_ends(home, followed, in_trial_since), until)
            home.ledger.attempt(lambda database: evidence.keep(database, followed, findings))


def _dead_ends(home: Home, followed: Followed, before: float | None) -> Callable[[str], Iterable[str]]:
    """Names those that a text proposes, of the ones known before a time. Only a holdout needs them."""
    if before is None:
        return lambda text: ()
    known = home.board(home.gate(call_of(home, followed).find_project())).dead_ends
    earlier = [said for said in known if said.filed.start.timestamp() < before]
    return lambda text: (stable_id("", said.id, said.text) for said in dead_ends.proposed_in(text, earlier))


def catch_up(home: Home, until: float) -> None:
    """Read what no hook has, and close the sessions that never said that they had ended."""
    if _is_kept(home):
        for followed in home.following.all():
            if followed.vault == home.settings.vault and time.monotonic() < until:
                gather(home, followed, until)
        home.ledger.attempt(lambda database: sessions.close_orphans(database, now().timestamp()))


def expire(home: Home, until: float) -> None:
    """In slices, so that no hook finds the ledger locked for long."""
    at = now().timestamp()
    days = home.settings.observation_days
    if home.ledger.path.exists() and not _is_kept(home):  # its rows stay readable, but not its questions
        home.ledger.attempt(lambda database: expiry.clear_questions(database, at, days))
    while _is_kept(home) and time.monotonic() < until:
        if not home.ledger.attempt(lambda database: expiry.expire(database, at, days, _EXPIRED_AT_ONCE)):
            return
