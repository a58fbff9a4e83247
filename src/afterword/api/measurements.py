"""`Memory`'s methods that report what became of recalled items, and that run experiments on recall."""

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
from afterword.core.times import now, parse_local
from afterword.experiments import export, trials, usage, variant_scores
from afterword.ledger import observations
from afterword.ledger.database import DAY


def _check_range(name: str, value: float, most: float) -> None:
    if not 0 < value <= most:
        raise UsageError(f"{name} can't be {value}. Give more than 0, and at most {most:,}.")


def _timestamp(time: Time | None) -> float:
    """Return the time in seconds since the epoch, or 0 if no time is given."""
    return parse_local(time).timestamp() if time else 0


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
        """Return a page of the items that recalls ranked, with what became of each, newest first.

        To get the following page, pass this page's `next` as `after`.
        """
        _check_range("the limit", limit, limits.OBSERVATIONS)
        end = parse_local(until, end_of_day=True).timestamp() if until else None
        with self._use() as call, trials.ledger(call) as (database, projects):
            oldest = now().timestamp() - call.home.settings.observation_days * DAY
            wanted = observations.Filter(recall_id, memory_id, consumed, max(_timestamp(since), oldest), end)
            return observations.page(database, projects, wanted, limit, after or "")

    def usage(self, *, days: int = 7) -> Usage:
        """Return how many tokens memory cost in the last `days` days, and how much of it was used."""
        _check_range("the number of days", days, 3660)
        with self._use() as call:
            return usage.readout(call, days)

    def trace(self, *, session: str = "", memory_id: str = "", limit: int = 50) -> Trace:
        """Return the latest recalls of a session or of a memory. With neither, return the latest sessions."""
        _check_range("the limit", limit, limits.OBSERVATIONS)
        with self._use() as call:
            return trials.trace(call, session, memory_id, limit)

    def experiment_report(
        self, *, k: int = 5, since: Time | None = None, all_projects: bool = False
    ) -> Report:
        """Return each variant's Hit@K and MRR, and the results of interleaving."""
        _check_range("k", k, limits.HITS)
        with self._use() as call, trials.ledger(call, all_projects=all_projects) as opened:
            found = variant_scores.report(*opened, call.home.settings, k, _timestamp(since))
            return replace(found, warnings=trials.warnings(call))

    def compare_variants(
        self, *, k: int = 5, since: Time | None = None, session: str = "", all_projects: bool = False
    ) -> Comparison:
        """Return how far each shadow's ranking is from the primary's."""
        _check_range("k", k, limits.HITS)
        with self._use() as call, trials.ledger(call, all_projects=all_projects) as opened:
            number = observations.find_session(*opened, session) if session else None
            return variant_scores.compare(*opened, call.home.settings, k, _timestamp(since), number)

    def interleave(self, rival: str | None) -> Variants:
        """Mix a variant's ranking with the primary's from now on, and return the variants in use.

        Pass None to stop interleaving.
        """
        with self._use() as call:
            return trials.interleave(call, rival)

    def fit_variant(self, *, promote: bool = False) -> Fit:
        """Learn ranking weights from what was used, and return them with their estimated gain.

        With `promote`, the weights become the primary if their gain is significant.
        """
        with self._use() as call:
            return trials.fit(call, adopt=promote)

    def promote_variant(self, variant: str) -> Variants:
        """Make a variant the primary, and return the variants in use."""
        with self._use() as call:
            return trials.promote(call, variant)

    def roll_back_variant(self) -> Variants:
        """Restore the previous primary, and return the variants in use.

        If the primary is a fitted variant, the one that it replaced comes back. Otherwise the shipped ranking
        does.
        """
        with self._use() as call:
            return trials.roll_back(call)

    def holdout(self, share: float | None = None) -> Holdout:
        """Return how conversations went with and without memory.

        A `share` of up to 0.5 starts withholding memory from that share of conversations, and 0 stops the
        trial.
        """
        if share:
            _check_range("the share", share, 0.5)
        with self._use() as call:
            return trials.run_holdout(call, share)

    def export_ledger(
        self,
        path: PathName | None = None,
        *,
        tier: Literal["anonymous", "full"] | None = None,
        rollup: bool = False,
        preview: bool = False,
        all_projects: bool = False,
    ) -> Exported:
        """Write the ledger as JSON Lines to a new file, and return the counts of its records.

        With no `path`, the result holds the records themselves. Nothing is uploaded.
        """
        file = Path(path) if path else None
        with self._use() as call:
            return export.exported(
                call, file, tier, rollup=rollup, preview=preview, all_projects=all_projects
            )
