"""What became of what was recalled, and experiments on it."""

from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from afterword.api.handle import Handle, PathName, Time
from afterword.core import limits
from afterword.core.errors import UsageError
from afterword.core.measurements import (
    Comparison,
    Exported,
    Fit,
    Holdout,
    Observations,
    Report,
    Trace,
    Usage,
    Variants,
)
from afterword.core.times import now, parse_time
from afterword.experiments import export, holdout, trials, usage, variant_scores
from afterword.ledger import observations, sessions
from afterword.ledger.database import DAY
from afterword.memories import episodes


def _within(name: str, value: float, most: float) -> None:
    if not 0 < value <= most:
        raise UsageError(f"{name} can't be {value}. Give more than 0, and at most {most:,}.")


def _seconds(time: Time | None) -> float:
    return parse_time(time).timestamp() if time else 0


class MeasurementMethods(Handle):
    def observations(
        self,
        *,
        recall_id: str | None = None,
        memory_id: str | None = None,
        consumed: bool | None = None,
        since: Time | None = None,
        until: Time | None = None,
        limit: int = 200,
        after: str | None = None,
    ) -> Observations:
        """Each candidate of each recall, newest first. `after` is the `next` of the page before."""
        _within("the limit", limit, limits.OBSERVATIONS)
        end = parse_time(until, end_of_day=True).timestamp() if until else None
        with self._use() as call, trials.ledger(call) as (database, projects):
            oldest = now().timestamp() - call.home.settings.observation_days * DAY
            wanted = observations.Filter(recall_id, memory_id, consumed, max(_seconds(since), oldest), end)
            return observations.page(database, projects, wanted, limit, after or "")

    def usage(self, *, days: int = 7) -> Usage:
        """What memory cost in the last days, and what came of it."""
        _within("the number of days", days, 3660)
        with self._use() as call:
            return usage.readout(call, days)

    def trace(self, *, session: str = "", memory_id: str = "", limit: int = 50) -> Trace:
        """The latest recalls of a session, or of a memory. Given neither, the latest sessions."""
        _within("the limit", limit, limits.OBSERVATIONS)
        with self._use() as call, trials.ledger(call) as (database, projects):
            found = observations.trace(database, projects, session, memory_id, limit)
            titles = episodes.session_titles(call, (each.session for each in found.sessions))
            return replace(
                found, sessions=[replace(s, title=titles.get(s.session, "")) for s in found.sessions]
            )

    def experiment_report(
        self, *, k: int = 5, since: Time | None = None, all_projects: bool = False
    ) -> Report:
        """Hit@K and MRR of each variant, and the results of interleaving."""
        _within("k", k, limits.HITS)
        with self._use() as call, trials.ledger(call, all_projects=all_projects) as opened:
            found = variant_scores.report(*opened, call.home.settings, k, _seconds(since))
            return replace(found, warnings=trials.warnings(call))

    def compare_variants(
        self, *, k: int = 5, since: Time | None = None, session: str = "", all_projects: bool = False
    ) -> Comparison:
        """How far each shadow's order is from the primary's."""
        _within("k", k, limits.HITS)
        with self._use() as call, trials.ledger(call, all_projects=all_projects) as opened:
            number = observations.find_session(*opened, session) if session else None
            return variant_scores.compare(*opened, call.home.settings, k, _seconds(since), number)

    def interleave(self, rival: str | None) -> Variants:
        """From now on, mix this variant's order with the primary's. None stops it."""
        with self._use() as call:
            return trials.interleave(call, rival)

    def fit_variant(self, *, promote: bool = False) -> Fit:
        """Learn weights from the evidence. `promote` adopts them if their gain is significant."""
        with self._use() as call:
            return trials.fit(call, adopt=promote)

    def promote_variant(self, variant: str) -> Variants:
        """Make a variant the primary."""
        with self._use() as call:
            return trials.promote(call, variant)

    def roll_back_variant(self) -> Variants:
        """Go back to the primary that a fitted one replaced, or else to the shipped ranking."""
        with self._use() as call:
            return trials.roll_back(call)

    def holdout(self, share: float | None = None) -> Holdout:
        """How conversations went with and without memory. `share` starts the trial, and 0 stops it."""
        with self._use() as call:
            if share:
                _within("the share", share, 0.5)
                trials.require_ledger(call, "holdout")
            if share is not None and share != call.home.settings.holdout:
                trials.configure(call, "start or stop a holdout", {"holdout": share or None})
                with call.home.ledger.required() as database:
                    sessions.release_open(database)
            with trials.ledger(call, all_projects=True) as (database, _):
                found = holdout.report(database, call.home.settings.holdout)
            return replace(found, warnings=trials.warnings(call))

    def export_ledger(
        self,
        path: PathName | None = None,
        *,
        tier: Literal["anonymous", "full"] | None = None,
        rollup: bool = False,
        preview: bool = False,
        all_projects: bool = False,
    ) -> Exported:
        """As JSON Lines in a new file, or else as records. Nothing is uploaded."""
        with self._use() as call:
            return export.exported(
                call,
                Path(path) if path else None,
                tier,
                rollup=rollup,
                preview=preview,
                all_projects=all_projects,
            )
