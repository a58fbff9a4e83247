"""The ledger as JSON records. The anonymous tier has only the fields and the words listed here."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from sqlite3 import Connection, Row
from typing import Any, get_args

import msgspec

from afterword.experiments import examples, scoring, usage, variants
from afterword.experiments.activation import History
from afterword.experiments.holdout import MEASURES
from afterword.experiments.variants import BUILT_IN, Occasion
from afterword.hosts.table import NAMES
from afterword.ledger import recalls
from afterword.ledger.database import DAY
from afterword.ledger.observations import moment
from afterword.model.records import KINDS
from afterword.model.results import Verdict
from afterword.model.settings import Settings
from afterword.model.times import iso
from afterword.vault.sqlite import AMONG, listed

Record = dict[str, Any]
Rule = Callable[[Any], object]
VERSION = 1
_OTHER = "other"


def _number(value: object) -> object:
    return value if isinstance(value, int | float) else None


def _numbers(*names: str) -> dict[str, Rule]:
    return dict.fromkeys(names, _number)


def _one_of(*words: str) -> Rule:
    return lambda value: value if not value or value in words else _OTHER


def _only(rules: Mapping[str, Rule]) -> Callable[[Record], Record]:
    return lambda record: {name: rule(record[name]) for name, rule in rules.items() if name in record}


def _each(rule: Rule) -> Rule:
    return lambda values: [*map(rule, values)]


_VARIANT, _SORT = _one_of(*BUILT_IN), _one_of(*recalls.KINDS)
_REASONS = ("weak", "chore", "enough", "echo", "duplicate", "shown", "budget", "loaded", *recalls.SCREENED)
_TALLY = _numbers(
    "recalls", "empty", "failed", "tokens", "surfaced", "delivered", "opened", "cited", "consumed", "used"
)
_CANDIDATE = _numbers(
    "rank", "score", "boost", "confidence", "delivered", "opened", "cited", "consumed", "used_after"
) | {
    "retriever": _one_of("text", "vector", "text+vector", "neighbour", recalls.BY_RULE),
    "withheld": _one_of(*_REASONS, *get_args(recalls.Status)),
    "team": _VARIANT,
    "features": _only(_numbers(*variants.feature_names())),
    "ranks": _only(_numbers(*BUILT_IN)),
}
_ALLOWED: dict[str, dict[str, Rule]] = {
    "manifest": _numbers("version") | {"tier": _one_of("anonymous")},
    "session": _numbers("session", "day", "seconds", "orphaned", "holdout", "held_out", *MEASURES)
    | {"role": _one_of("person", "agent", "script"), "caller": _one_of(*NAMES)},
    "recall": _numbers("session", "seconds_in", "tokens", "unanswered")
    | {
        "sort": _SORT,
        "channel": _one_of("hook", "mcp", "cli", "python"),
        "status": _one_of(*get_args(recalls.Status)),
        "ranker": _one_of("text", "hybrid", recalls.BY_RULE),
        "verdict": _one_of(*get_args(Verdict)),
        "variant": _VARIANT,
        "rival": _VARIANT,
        "candidates": _each(_only(_CANDIDATE)),
    },
    "day": _numbers("day") | {"sort": _SORT} | _TALLY,
    "rollup": _numbers("version", "sessions", "recalls", "outcomes")
    | {
        "memories": _only(_numbers(*KINDS, _OTHER)),
        "floors": _only(_numbers("cosine", "tokens")),
        "sorts": _only(dict.fromkeys(recalls.KINDS, _only(_TALLY))),
        "variants": _only(dict.fromkeys(BUILT_IN, _only(_numbers("hit_at_5", "hit_at_10", "mrr")))),
    },
}


def anonymous(record: Record) -> Record:
    return {"kind": record["kind"], **_only(_ALLOWED[record["kind"]])(record)}


def records(database: Connection, projects: Sequence[str], settings: Settings, tier: str) -> Iterator[Record]:
    found = _records(database, projects, settings, tier)
    return found if tier == "full" else map(anonymous, found)


def _records(
    database: Connection, projects: Sequence[str], settings: Settings, tier: str
) -> Iterator[Record]:
    """Sessions are numbered from 1, and days from the first."""
    among, places = [listed(projects)], dict[int, tuple[int, float]]()
    first = database.execute(f"SELECT min(day) FROM days WHERE project {AMONG}", among).fetchone()[0] or 0
    yield {"kind": "manifest", "version": VERSION, "tier": tier}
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
            **_pick(
                row, "project", "conversation", "caller", "role", "orphaned", "holdout", "held_out", *MEASURES
            ),
        }
    history, playing = History(database, projects), variants.in_play(settings)
    for row in database.execute(f"SELECT * FROM recalls WHERE +project {AMONG} ORDER BY number", among):
        session, started = places[row["session"]]
        rows = database.execute(
            "SELECT * FROM candidates WHERE recall = ? ORDER BY rank", [row["number"]]
        ).fetchall()
        ranked = [each for each in map(examples.candidate_of, rows) if recalls.is_rankable(each)]
        occasion, ranks = Occasion(ranked, history, row["session"], row["at"]), defaultdict[str, Record](dict)
        for name, variant in playing.items():
            for rank, index in enumerate(occasion.order(variant), 1):
                ranks[ranked[index].memory_id][name] = rank
        yield {
            "kind": "recall",
            "recall_id": row["id"],
            "session": session,
            "at": iso(moment(row["at"])),
            "seconds_in": round(row["at"] - started),
            "sort": row["kind"],
            **_pick(
                row,
                "channel",
                "status",
                "ranker",
                "verdict",
                "variant",
                "rival",
                "tokens",
                "query",
                "unanswered",
            ),
            "candidates": [_candidate(each, ranks[each["memory_id"]]) for each in rows],
        }
    for row in database.execute(f"SELECT * FROM days WHERE project {AMONG} ORDER BY day", among):
        when = {"day": row["day"] - first, "date": f"{moment(row['day'] * DAY):%Y-%m-%d}"}
        yield {"kind": "day", **when, "sort": row["kind"], **_pick(row, "project", *_TALLY)}


def _pick(row: Row, *names: str) -> Record:
    return {name: row[name] for name in names}


def _candidate(row: Row, ranks: Record) -> Record:
    names = (name for name in _CANDIDATE if name not in ("features", "ranks"))
    return _pick(row, "memory_id", "consumed_by", *names) | {
        "features": msgspec.json.decode(row["features"]),
        "ranks": ranks,
    }


def rollup(
    database: Connection,
    projects: Sequence[str],
    settings: Settings,
    kinds: Iterable[str],
    floors: Mapping[str, float],
) -> Record:
    """Totals alone, whatever the tier."""
    at_5, at_10 = (scoring.report(database, projects, settings, k, 0) for k in (5, 10))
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
            "memories": Counter(kind if kind in KINDS else _OTHER for kind in kinds),
            "floors": floors,
            "sorts": msgspec.to_builtins(tallies),
            "variants": scores,
        }
    )


def fields_of(record: Record) -> Collection[str]:
    nested = (f"candidates.{name}" for each in record.get("candidates", ())[:1] for name in each)
    return [*record, *nested]
