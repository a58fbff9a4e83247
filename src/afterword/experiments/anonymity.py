"""The anonymous tier of an export, which has only the fields and the words listed here."""

from collections.abc import Callable, Mapping
from typing import Any, get_args

from afterword.core.records import KINDS
from afterword.core.results import Verdict
from afterword.experiments.holdout import MEASURES
from afterword.hosts.table import NAMES
from afterword.ledger import recalls
from afterword.recall import variants
from afterword.recall.variants import BUILT_IN

Record = dict[str, Any]
Rule = Callable[[Any], object]
"""A function that turns a field's value into what may be exported."""
OTHER = "other"


def _number(value: object) -> object:
    return value if isinstance(value, int | float) else None


def _numbers(*names: str) -> dict[str, Rule]:
    return dict.fromkeys(names, _number)


def _one_of(*words: str) -> Rule:
    """Return a rule that lets these words and empty values through, and turns any other into "other"."""
    return lambda value: value if not value or value in words else OTHER


def _only(rules: Mapping[str, Rule]) -> Callable[[Record], Record]:
    """Return a rule that keeps only the named fields of a record, and applies to each its own rule."""
    return lambda record: {name: rule(record[name]) for name, rule in rules.items() if name in record}


def _each(rule: Rule) -> Rule:
    return lambda values: [*map(rule, values)]


_VARIANT, _SORT = _one_of(*BUILT_IN), _one_of(*recalls.KINDS)
_REASONS = ("weak", "chore", "enough", "echo", "duplicate", "shown", "budget", "loaded", *recalls.SCREENED)
TALLY = _numbers(
    "recalls", "empty", "failed", "tokens", "surfaced", "delivered", "opened", "cited", "consumed", "used"
)
CANDIDATE = _numbers(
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
        "candidates": _each(_only(CANDIDATE)),
    },
    "day": _numbers("day") | {"sort": _SORT} | TALLY,
    "rollup": _numbers("version", "sessions", "recalls", "outcomes")
    | {
        "memories": _only(_numbers(*KINDS, OTHER)),
        "floors": _only(_numbers("cosine", "tokens")),
        "sorts": _only(dict.fromkeys(recalls.KINDS, _only(TALLY))),
        "variants": _only(dict.fromkeys(BUILT_IN, _only(_numbers("hit_at_5", "hit_at_10", "mrr")))),
    },
}


def anonymous(record: Record) -> Record:
    """Return the record with only the fields and words that the anonymous tier allows for its kind."""
    return {"kind": record["kind"], **_only(_ALLOWED[record["kind"]])(record)}
