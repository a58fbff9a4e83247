"""Bringing the ledger up to date with the transcripts, off the prompt's path."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from sqlite3 import Connection

from afterword.capture import intake
from afterword.capture.spool import Followed, Spool
from afterword.core.deadline import Deadline
from afterword.core.errors import AfterwordError
from afterword.core.ids import stable_id
from afterword.core.times import now
from afterword.experiments import evidence
from afterword.experiments.evidence import Bookmark
from afterword.home.call import Call
from afterword.home.home import Home
from afterword.ledger import expiry, sessions
from afterword.recall import dead_ends

_EXPIRED_AT_ONCE = 500


def _is_kept(home: Home) -> bool:
    return home.settings.telemetry != "off" and home.ledger.path.exists()


def gather(call: Call, followed: Followed) -> None:
    """Record in the ledger what the new part of a transcript shows.

    The place in the transcript is kept in the ledger too, so what can't be written now is read again later.
    """
    call, home = intake.as_session(call, followed), call.home

    def look(database: Connection) -> tuple[Bookmark, float | None] | None:
        session = sessions.of_conversation(database, followed.mark.context.session)
        if not session or not (mark := evidence.resume_from(database, followed)):
            return None
        return mark, session["started"] if session["holdout"] else None

    with suppress(AfterwordError, OSError):
        if not _is_kept(home) or not (found := home.ledger.attempt(look, writes=False)):
            return
        if call.switches.is_on("capture") and call.checkout.capture:
            mark, in_trial_since = found
            findings = evidence.read(followed, mark, _dead_ends(call, in_trial_since), call.deadline)
            home.ledger.attempt(lambda database: evidence.keep(database, followed, findings))


def _dead_ends(call: Call, before: float | None) -> Callable[[str], Iterable[str]]:
    """Return a function that names the dead ends that a text proposes, of those known before a time.

    Only a holdout needs them. Outside one, `before` is None and the function names none.
    """
    if before is None:
        return lambda text: ()
    board = call.home.board(call.home.gate(call.find_project()))

    def proposed(text: str) -> list[str]:
        earlier = (
            item for item in dead_ends.proposed_in(text, board) if item.filed.start.timestamp() < before
        )
        return [stable_id("", item.id, item.text) for item in earlier]

    return proposed


def catch_up(call: Call) -> None:
    """Read the transcripts that no hook has read, and close the sessions that never reported their end."""
    if _is_kept(home := call.home):
        for followed in Spool(home).all():
            if followed.vault == home.settings.vault and not call.deadline.has_passed:
                gather(call, followed)
        home.ledger.attempt(lambda database: sessions.close_orphans(database, now().timestamp()))


def expire(home: Home, deadline: Deadline) -> None:
    """Expire the ledger's old rows, a slice at a time, so that no hook finds the ledger locked for long."""
    at = now().timestamp()
    days = home.settings.observation_days
    if home.ledger.path.exists() and not _is_kept(home):  # with telemetry off, only the queries expire
        home.ledger.attempt(lambda database: expiry.clear_questions(database, at, days))
    while _is_kept(home) and not deadline.has_passed:
        if not home.ledger.attempt(lambda database: expiry.expire(database, at, days, _EXPIRED_AT_ONCE)):
            return
