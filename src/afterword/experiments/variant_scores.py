"""How the variants did, and how much they differ.

Shadows are ranked here, long after the reply, from the features on record and the uses that came before it.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from sqlite3 import Connection
from statistics import fmean

from afterword.core.measurements import Comparison, Duel, Likeness, Report, VariantScore
from afterword.core.settings import Settings
from afterword.core.sqlite import AMONG, listed
from afterword.core.times import day_number, start_of
from afterword.experiments import examples, intervals
from afterword.experiments.examples import Example
from afterword.recall import variants

_COMPARED_RECALLS = 2000
_DEEPEST = 100
"""How many of the first items of an order `kendall_tau` looks at."""


def report(database: Connection, projects: Sequence[str], settings: Settings, k: int, since: float) -> Report:
    """Score each variant on the recalls from the start of the day that `since` is in.

    A recall with no outcome is a miss for every variant.
    """
    since = start_of(day := day_number(since))
    among = listed(projects)
    found = examples.with_outcomes(database, projects, settings.outcome_minutes * 60, since)
    ranked = f"SELECT total(ranked) FROM days WHERE project {AMONG} AND day >= ?"
    count = max(len(found), int(database.execute(ranked, [among, day]).fetchone()[0]))
    ranks = {
        name: [1 + min(map(each.occasion.order(variant).index, each.outcomes)) for each in found]
        for name, variant in variants.in_play(settings).items()
    }
    scores = {}
    for name, own in ranks.items():
        hits = sum(rank <= k for rank in own)
        gains = [1 / rank - 1 / other for rank, other in zip(own, ranks[settings.primary], strict=True)]
        scores[name] = VariantScore(
            intervals.of_share(hits, count),
            intervals.of_share(sum(1 / rank for rank in own), count),
            hits,
            intervals.of_differences(gains, count),
        )
    sessions = f"SELECT count(*) FROM sessions WHERE project {AMONG} AND seen >= ?"
    return Report(
        primary=settings.primary,
        k=k,
        sessions=database.execute(sessions, [among, since]).fetchone()[0],
        recalls=count,
        outcomes=len(found),
        variants=scores,
        interleaved=list(_duels(found, settings)),
    )


def _duels(found: Sequence[Example], settings: Settings) -> Iterator[Duel]:
    """Yield the wins and losses of each pair of variants that has been interleaved."""
    leads = defaultdict[tuple[str, str], list[int]](list)
    if rival := variants.rival_of(settings):
        leads[settings.primary, rival] = []
    for each in found:
        if each.rival and each.credited:
            picks = Counter(each.occasion.candidates[place].team for place in each.credited)
            leads[each.variant, each.rival].append(picks[each.variant] - picks[each.rival])
    for (variant, rival), some in leads.items():
        wins, losses = sum(lead > 0 for lead in some), sum(lead < 0 for lead in some)
        share = intervals.of_share(losses, wins + losses, intervals.anytime_z(wins + losses))
        yield Duel(
            variant=variant,
            rival=rival,
            wins=wins,
            losses=losses,
            ties=some.count(0),
            rival_share=share,
            winner=rival if share.low > 0.5 else variant if share.high < 0.5 else None,
        )


def jaccard(one: Sequence[int], other: Sequence[int], k: int) -> float:
    return len({*one[:k]} & {*other[:k]}) / len({*one[:k], *other[:k]})


def kendall_tau(one: Sequence[int], other: Sequence[int]) -> float:
    """Return the rank correlation of two orders of the same items. There must be two items at least."""
    places = {item: place for place, item in enumerate(other)}
    return fmean(1 if places[a] < places[b] else -1 for a, b in combinations(one[:_DEEPEST], 2))


def compare(
    database: Connection,
    projects: Sequence[str],
    settings: Settings,
    k: int,
    since: float,
    session: int | None,
    most: int = _COMPARED_RECALLS,
) -> Comparison:
    """Return how like the primary's each shadow's order is, over the latest recalls that have not expired."""
    latest = f"""SELECT number FROM recalls WHERE ranked AND NOT expired AND +at >= ? AND +project {AMONG}
        AND coalesce(?, session) = session ORDER BY number DESC LIMIT {most}"""
    found = list(examples.load(database, projects, 0, latest, [since, listed(projects), session]))
    orders = {
        name: [each.occasion.order(variant) for each in found]
        for name, variant in variants.in_play(settings).items()
    }
    primary = orders.pop(settings.primary)
    pairs = []
    for name, own in orders.items():
        both = list(zip(primary, own, strict=True))
        taus = [kendall_tau(*pair) for pair in both if len(pair[0]) > 1]
        pairs.append(
            Likeness(
                primary=settings.primary,
                shadow=name,
                recalls=len(both),
                jaccard_at_k=round(fmean(jaccard(*pair, k) for pair in both), 4) if both else None,
                kendall_tau=round(fmean(taus), 4) if taus else None,
                kendall_recalls=len(taus),
            )
        )
    return Comparison(k, pairs)
