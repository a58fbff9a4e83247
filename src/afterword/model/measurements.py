"""What the ledger and the experiments report."""

from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Literal


@dataclass(frozen=True, slots=True, kw_only=True)
class Observation:
    """One candidate of one recall."""

    recall_id: str
    memory_id: str
    retriever: str
    rank: int
    score: float
    at: datetime
    kind: str
    delivered: bool
    withheld: str | None
    opened: bool
    cited: bool
    consumed: bool
    consumed_by: str | None
    consumed_at: datetime | None
    evidence: str
    """The strongest of `opened`, `cited`, `consumed` and `used` (later on); else `unknown` or `surfaced`."""
    features: dict[str, float]


@dataclass(frozen=True, slots=True)
class Observations:
    count: int
    observations: list[Observation]
    next: str | None
    """Give it as `after` for the next page."""


@dataclass(frozen=True, slots=True)
class TracedSession:
    session: str
    caller: str
    started: datetime
    ended: datetime | None
    orphaned: bool
    held_out: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class TracedRecall:
    recall_id: str
    at: datetime
    session: str
    kind: str
    channel: str
    status: str
    verdict: str
    variant: str
    tokens: int
    query: str
    candidates: list[Observation]


@dataclass(frozen=True, slots=True)
class Trace:
    sessions: list[TracedSession]
    recalls: list[TracedRecall]


@dataclass(frozen=True, slots=True, kw_only=True)
class Tally:
    """Recalls, then their items. Of those delivered, each is either `used` or `unknown`."""

    recalls: int
    empty: int
    failed: int
    tokens: int
    surfaced: int
    delivered: int
    opened: int
    cited: int
    consumed: int
    used: int
    unknown: int


@dataclass(frozen=True, slots=True, kw_only=True)
class MemoryUse:
    id: str
    title: str
    delivered: int
    opened: int
    cited: int
    consumed: int
    used: int
    last: datetime


@dataclass(frozen=True, slots=True)
class Unanswered:
    query: str
    times: int


@dataclass(frozen=True, slots=True)
class Gaps:
    """In seconds, from the end of all earlier sessions to the start of the next."""

    count: int
    median: float | None
    p90: float | None
    longest: float | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Usage:
    since: date
    sessions: int
    injected: Tally
    """By all the hooks."""
    hooks: dict[str, Tally]
    calls: dict[str, Tally]
    """What was asked for, by an agent, a script or the person."""
    days: dict[date, Tally]
    """The hooks' part of each day."""
    earning: list[MemoryUse]
    unproven: list[MemoryUse]
    """Delivered often, with no sign of use."""
    unanswered: list[Unanswered]
    gaps: Gaps
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Estimate:
    value: float
    low: float
    high: float


@dataclass(frozen=True, slots=True)
class VariantScore:
    hit_at_k: Estimate
    mrr: Estimate
    hits: int
    gain: Estimate
    """In MRR over the primary, recall by recall."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Duel:
    """Two variants whose rankings were interleaved."""

    variant: str
    rival: str
    wins: int
    losses: int
    ties: int
    rival_share: Estimate
    """Of the recalls that one of them won."""
    winner: str | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Report:
    primary: str
    k: int
    sessions: int
    recalls: int
    outcomes: int
    """The recalls that had one."""
    variants: dict[str, VariantScore]
    interleaved: list[Duel]
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True, kw_only=True)
class Likeness:
    primary: str
    shadow: str
    recalls: int
    jaccard_at_k: float | None
    kendall_tau: float | None
    kendall_recalls: int
    """Those with the two candidates that it takes."""


@dataclass(frozen=True, slots=True)
class Comparison:
    k: int
    pairs: list[Likeness]


@dataclass(frozen=True, slots=True, kw_only=True)
class Fit:
    status: Literal["too little evidence", "no gain", "gain", "promoted"]
    trained_on: int
    tested_on: int
    more_needed: int = 0
    weights: dict[str, float] = field(default_factory=dict)
    """To be added to the primary's."""
    gain: Estimate | None = None
    """In MRR on the later recalls, with each use weighted for its position."""
    variant: str | None = None


@dataclass(frozen=True, slots=True)
class Variants:
    primary: str
    shadows: list[str]
    interleave: str | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Effect:
    """For each conversation."""

    with_memory: float | None
    without: float | None
    difference: Estimate | None
    verdict: Literal["fewer", "more", "undecided"]
    more_needed: int | None
    """About how many more conversations it takes to show a change of a quarter, if that can be told."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Holdout:
    running: bool
    share: float
    with_memory: int
    without: int
    """Conversations that have ended."""
    effects: dict[str, Effect]
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True, kw_only=True)
class Exported:
    tier: str
    counts: dict[str, int]
    fields: dict[str, list[str]]
    """For each kind of record, all that it holds."""
    path: str | None
    records: list[dict[str, object]]
    """Empty if they went to a file. In a preview, the first of each kind."""
