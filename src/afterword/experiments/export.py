"""The ledger as JSON records."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from sqlite3 import Connection, Row

import msgspec

from afterword.core.records import KINDS
from afterword.core.settings import Settings, Variant
from afterword.core.sqlite import AMONG, listed
from afterword.core.times import iso
from afterword.experiments import examples, usage, variant_scores
from afterword.experiments.anonymity import CANDIDATE, OTHER, TALLY, Record, anonymous
from afterword.experiments.holdout import MEASURES
from afterword.ledger import recalls
from afterword.ledger.database import DAY
from afterword.ledger.observations import moment
from afterword.recall import variants
from afterword.recall.activation import UseHistory
from afterword.recall.variants import RankingInput

VERSION = 1
_OF_SESSION = ("project", "conversation", "caller", "role", "orphaned", "holdout", "held_out", *MEASURES)
_OF_RECALL = ("channel", "status", "ranker", "verdict", "variant", "rival", "tokens", "query", "unanswered")


def records(database: Connection, projects: Sequence[str], settings: Settings, tier: str) -> Iterator[Record]:
    found = _records(database, projects, settings, tier)
    return found if tier == "full" else map(anonymous, found)


def _records(
    database: Connection, projects: Sequence[str], settings: Settings, tier: str
) -> Iterator[Record]:
    """Sessions are numbered from 1, and days from the first."""
    among = [listed(projects)]
    first = database.execute(f"SELECT min(day) FROM days WHERE project {AMONG}", among).fetchone()[0] or 0
    yield {"kind": "manifest", "version": VERSION, "tier": tier}
    places: dict[int, tuple[int, float]] = {}
    efforts = ", ".join(f"sum({name}) AS {name}" for name in MEASURES)
    for row in database.execute(
        f"""SELECT s.*, {efforts} FROM sessions s LEFT JOIN transcripts ON session = id
            WHERE project {AMONG} GROUP BY id ORDER BY id""",
        among,
    ):
        places[row["id"]] = len(places) + 1, row["started"]
        yield {
            "kind": "session",
            "session": len(places),
            "started": iso(moment(row["started"])),
            "day": int(row["started"] // DAY) - first,
            "seconds": round((row["ended"] or row["seen"]) - row["started"]),
            **_pick(row, *_OF_SESSION),
        }
    history = UseHistory(database, projects)
    playing = variants.in_play(settings)
    for row in database.execute(f"SELECT * FROM recalls WHERE +project {AMONG} ORDER BY number", among):
        session, started = places[row["session"]]
        yield {
            "kind": "recall",
            "recall_id": row["id"],
            "session": session,
            "at": iso(moment(row["at"])),
            "seconds_in": round(row["at"] - started),
            "sort": row["kind"],
            **_pick(row, *_OF_RECALL),
            "candidates": _candidates(database, row, history, playing),
        }
    for row in database.execute(f"SELECT * FROM days WHERE project {AMONG} ORDER BY day", among):
        when = {"day": row["day"] - first, "date": f"{moment(row['day'] * DAY):%Y-%m-%d}"}
        yield {"kind": "day", **when, "sort": row["kind"], **_pick(row, "project", *TALLY)}


def _pick(row: Row, *names: str) -> Record:
    return {name: row[name] for name in names}


def _candidates(
    database: Connection, recall: Row, history: UseHistory, playing: Mapping[str, Variant]
) -> list[Record]:
    """Each with the rank that every variant gives it."""
    rows = database.execute(
        "SELECT * FROM candidates WHERE recall = ? ORDER BY rank", [recall["number"]]
    ).fetchall()
    ranked = [each for each in map(examples.candidate_of, rows) if recalls.is_rankable(each)]
    occasion = RankingInput(ranked, history, recall["session"], recall["at"])
    ranks = defaultdict[str, Record](dict)
    for name, variant in playing.items():
        for rank, index in enumerate(occasion.order(variant), 1):
            ranks[ranked[index].memory_id][name] = rank
    names = [name for name in CANDIDATE if name not in ("features", "ranks")]
    return [
        _pick(row, "memory_id", "consumed_by", *names)
        | {"features": msgspec.json.decode(row["features"]), "ranks": ranks[row["memory_id"]]}
        for row in rows
    ]


def rollup(
    database: Connection,
    projects: Sequence[str],
    settings: Settings,
    kinds: Iterable[str],
    floors: Mapping[str, float],
) -> Record:
    """Totals alone, whatever the tier."""
    at_5, at_10 = (variant_scores.report(database, projects, settings, k, 0) for k in (5, 10))
    days = database.execute(f"SELECT * FROM days WHERE project {AMONG}", [listed(projects)]).fetchall()
    tallies = {sort: usage.tally([row for row in days if row["kind"] == sort]) for sort in recalls.KINDS}
    scores = {
        name: {
            "hit_at_5": each.hit_at_k.value,
            "hit_at_10": at_10.variants[name].hit_at_k.value,
            "mrr": each.mrr.value,
        }
        for name, each in at_5.variants.items()
    }
    return anonymous(
        {
            "kind": "rollup",
            "version": VERSION,
            "sessions": at_5.sessions,
            "recalls": at_5.recalls,
            "outcomes": at_5.outcomes,
            "memories": Counter(kind if kind in KINDS else OTHER for kind in kinds),
            "floors": floors,
            "sorts": msgspec.to_builtins(tallies),
            "variants": scores,
        }
    )


def fields_of(record: Record) -> Collection[str]:
    nested = (f"candidates.{name}" for each in record.get("candidates", ())[:1] for name in each)
    return [*record, *nested]
