"""Exporting the ledger as JSON records."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from sqlite3 import Connection, Row

import msgspec

from afterword.core import files
from afterword.core.errors import AfterwordError, UsageError
from afterword.core.measurements import Exported
from afterword.core.records import KINDS
from afterword.core.settings import Settings, Variant
from afterword.core.sqlite import AMONG, listed
from afterword.core.times import date_of, day_number, iso
from afterword.experiments import examples, usage, variant_scores
from afterword.experiments.anonymity import CANDIDATE, OTHER, TALLY, Record, anonymous
from afterword.experiments.holdout import MEASURES
from afterword.experiments.trials import ledger, require_ledger
from afterword.home.call import Call
from afterword.ledger import recalls
from afterword.ledger.observations import moment
from afterword.recall import variants
from afterword.recall.activation import UseHistory
from afterword.recall.variants import RankingInput

_VERSION = 1
_OF_SESSION = ("project", "conversation", "caller", "role", "orphaned", "holdout", "held_out", *MEASURES)
_OF_RECALL = ("channel", "status", "ranker", "verdict", "variant", "rival", "tokens", "query", "unanswered")


def _records(
    database: Connection, projects: Sequence[str], settings: Settings, tier: str
) -> Iterator[Record]:
    """Yield the ledger's records in full. Sessions are numbered from 1, and days from the ledger's first."""
    among = [listed(projects)]
    first = database.execute(f"SELECT min(day) FROM days WHERE project {AMONG}", among).fetchone()[0] or 0
    yield {"kind": "manifest", "version": _VERSION, "tier": tier}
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
            "day": day_number(row["started"]) - first,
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
        when = {"day": row["day"] - first, "date": date_of(row["day"]).isoformat()}
        yield {"kind": "day", **when, "sort": row["kind"], **_pick(row, "project", *TALLY)}


def _pick(row: Row, *names: str) -> Record:
    return {name: row[name] for name in names}


def _candidates(
    database: Connection, recall: Row, history: UseHistory, playing: Mapping[str, Variant]
) -> list[Record]:
    """Return a record for each of a recall's candidates, with the rank that every variant gives it."""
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


def _rollup(call: Call, database: Connection, projects: Sequence[str]) -> Record:
    """Return one record that has only totals. It is exported as anonymous, whatever the tier."""
    home, settings = call.home, call.home.settings
    own = [project for project in home.projects.all() if project.id in projects]
    kinds = [card.kind for each in own for head, card in home.gate(each).manifest.all() if head.live]
    embedder = home.embedder()
    calibration = home.index(own[0]).calibration(embedder) if embedder and len(own) == 1 else None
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
    return {
        "kind": "rollup",
        "version": _VERSION,
        "sessions": at_5.sessions,
        "recalls": at_5.recalls,
        "outcomes": at_5.outcomes,
        "memories": Counter(kind if kind in KINDS else OTHER for kind in kinds),
        "floors": calibration.floors if calibration else {},
        "sorts": msgspec.to_builtins(tallies),
        "variants": scores,
    }


def _fields_of(record: Record) -> Collection[str]:
    nested = (f"candidates.{name}" for each in record.get("candidates", ())[:1] for name in each)
    return [*record, *nested]


def exported(
    call: Call, path: Path | None, tier: str | None, *, rollup: bool, preview: bool, all_projects: bool
) -> Exported:
    """Export the ledger to a new file, or into the result if there is no `path`.

    `preview` writes nothing, and returns only the first record of each kind.
    """
    require_ledger(call, "export")
    settings = call.home.settings
    tier = tier or settings.telemetry
    if tier not in ("anonymous", "full"):
        raise UsageError(f"there is no tier {tier[:40]!r}. Use anonymous or full.")
    if all_projects and tier == "full" and not rollup and call.caller.role == "agent":
        call.caller.require_person("export every project in full")
    if path and path.exists() and not preview:
        raise AfterwordError(f"{path} exists, and is never overwritten. Choose another name.")
    counts: Counter[str] = Counter()
    fields: dict[str, dict[str, None]] = {}
    kept: list[Record] = []
    with ledger(call, all_projects=all_projects) as (database, projects), ExitStack() as held:
        file = held.enter_context(files.replacing(path)) if path and not preview else None
        if rollup:
            records: Iterable[Record] = [_rollup(call, database, projects)]
        else:
            records = _records(database, projects, settings, tier)
        for record in map(anonymous, records) if rollup or tier == "anonymous" else records:
            kind = record["kind"]
            counts[kind] += 1
            fields.setdefault(kind, {}).update(dict.fromkeys(_fields_of(record)))
            if file:
                file.write(msgspec.json.encode(record) + b"\n")
            elif not preview or counts[kind] == 1:
                kept.append(record)
    return Exported(
        tier="anonymous" if rollup else tier,
        counts=dict(counts),
        fields={kind: list(names) for kind, names in fields.items()},
        path=str(path.absolute()) if path and file else None,
        records=kept,
    )
