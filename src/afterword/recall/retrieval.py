"""Searching one snapshot, and packing what is found."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from statistics import median

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from afterword.index.arrays import Array
from afterword.index.catalog import Listed
from afterword.index.embedder import Embedder
from afterword.index.snapshot import FILLER, HIDDEN, NOTE, TOOL, Snapshot
from afterword.index.standing import Standing
from afterword.language.analyser import term_code, terms
from afterword.language.vocabulary import GENERIC
from afterword.ledger.recalls import Candidate, Placed
from afterword.model.results import Hit, Verdict
from afterword.model.text import words
from afterword.recall import pack, verdict
from afterword.recall.calibration import Calibration
from afterword.recall.drift import Code
from afterword.recall.pool import Allowed, Meaning
from afterword.recall.probes import PROBES
from afterword.recall.question import Question, clip, understand
from afterword.recall.ranking import Ranking, rank
from afterword.recall.screening import Finding, Screen
from afterword.recall.weights import Weights, shipped

_EMBEDDED_CHARS = 300
_CONSIDERED = 10
_COMPARED = 20
_ROUNDS = 8


class Search(Struct, frozen=True):
    count: int = 10
    by_session: bool = False
    kinds: Sequence[str] = ()
    since: datetime | None = None
    until: datetime | None = None
    explain: bool = False
    history: bool = False
    as_of: datetime | None = None


@dataclass(frozen=True, slots=True)
class Audience:
    """The conversation that a pack is for."""

    items: int
    tokens: int
    session: str = ""
    source: str = ""
    """Its own file in the vault."""
    shown: Collection[int] = ()
    files: Sequence[str] = ()
    told: Collection[str] = ()
    """The memories that it was handed whole."""
    host: str = ""


@dataclass(slots=True)
class Found:
    ranker: str = "text"
    verdict: Verdict = "none"
    hits: list[Hit] = field(default_factory=list)
    digests: list[int] = field(default_factory=list)
    candidates: list[Candidate] = field(default_factory=list)


class Leader(Struct, frozen=True):
    candidate: int
    """Its place in the ranking's pool."""
    hit: Hit
    confidence: float = 0
    boost: float = 0
    team: str = ""


class _Barred:
    """What the screen has withheld so far, which the next round of ranking leaves out."""

    def __init__(self, screen: Screen, allowed: Allowed) -> None:
        self._screen, self._snapshot, self._allowed = screen, screen.snapshot, allowed
        self._items: list[int] = []
        self._rows: list[int] = []
        self.withheld: list[Candidate] = []

    def add(self, row: int, item: Listed, candidate: Candidate) -> None:
        """A memory that still holds loses only this passage."""
        self.withheld.append(candidate)
        self._rows.append(row)
        if item.host or self._screen.standing.state(item.id) != "live":
            self._items.append(int(self._snapshot.rows["item"][row]))

    def allows(self, rows: Array) -> Array:
        keep = self._allowed(rows)
        if self.withheld:
            keep &= ~np.isin(self._snapshot.rows["item"][rows], self._items) & ~np.isin(rows, self._rows)
        if later := self._screen.later_batches:
            keep &= np.array([self._snapshot.item(row).batch not in later for row in rows.tolist()], bool)
        return keep


@dataclass(frozen=True, slots=True)
class Retriever:
    snapshot: Snapshot
    standing: Standing
    embedder: Embedder | None
    now: datetime
    floors: Mapping[str, float] | None = None
    code: Code | None = None
    weights: Weights = field(default_factory=shipped)
    arrange: Callable[[list[Candidate]], list[Placed]] | None = None
    """Reorders the leaders. It has no say in whether any is worth speaking for."""

    def meaning(self, question: Question) -> Meaning | None:
        """With vectors for under half of the store, text alone ranks more fairly."""
        if not self.embedder:
            return None
        vectors = self.snapshot.vectors(self.embedder.stamp)
        if vectors.count * 2 < max(self.snapshot.count, 1):
            return None
        text = clip(question.text, _EMBEDDED_CHARS)
        embedding = self.embedder.embed(text)
        weights = question.token_weights(self.embedder.pieces(text), len(embedding.tokens))
        return Meaning(embedding, weights, vectors)

    def rank(self, query: str, allowed: Allowed, search: Search) -> Ranking | None:
        question = understand(query, self.snapshot, self.now)
        return self._rank(question, self.meaning(question), allowed, search)

    def _rank(
        self, question: Question, meaning: Meaning | None, allowed: Allowed, search: Search
    ) -> Ranking | None:
        return rank(
            self.snapshot,
            question,
            meaning,
            self.weights,
            allowed,
            search.count,
            by_session=search.by_session,
        )

    def calibrate(self) -> Calibration | None:
        """None until there are vectors. The median ignores a probe that is on topic by chance."""
        if not self.embedder:
            return None
        best = []
        for probe in PROBES:
            ranking = self.rank(probe, self.allowed_by(Search()), Search())
            if not (ranking and ranking.pool.meaning):
                return None
            found = verdict.signals(ranking, np.arange(len(ranking.scores)))
            best.append({name: float(values.max()) for name, values in found.items()})
        floors = {name: round(min(median(each[name] for each in best), 0.95), 4) for name in best[0]}
        return Calibration(self.now, self.embedder.stamp, self.snapshot.count, floors)

    def search(self, query: str, search: Search) -> Found:
        screen = Screen(self.snapshot, self.standing, search.history, self.code)
        wider = replace(search, count=max(search.count, _CONSIDERED)) if self.arrange else search
        ranking, leaders, withheld = self._lead(query, self.allowed_by(search), wider, screen, Audience(0, 0))
        if not ranking or not leaders:
            return Found(candidates=withheld)
        leaders, rest = leaders[: search.count], leaders[search.count :]
        band = verdict.band(max(each.confidence for each in leaders[:_CONSIDERED]))
        leaders = _newest_first(leaders[:_COMPARED], screen, 0) + leaders[_COMPARED:]
        candidates = _candidates(ranking, leaders + rest, [None] * len(leaders) + ["enough"] * len(rest))
        return Found(ranking.ranker, band, [each.hit for each in leaders], [], candidates + withheld)

    def recall(self, prompt: str, recall_id: str, audience: Audience) -> Found:
        search = Search(max(_CONSIDERED, 2 * audience.items))
        screen = Screen(self.snapshot, self.standing, code=self.code)
        ranking, leaders, withheld = self._lead(prompt, self.packable(audience), search, screen, audience)
        if not ranking or not leaders:
            return Found(candidates=withheld)
        by_place = {each.candidate: each for each in leaders}
        judged = verdict.with_replies(ranking, {each.candidate: each.confidence for each in leaders})
        leaders = [replace(by_place[each], confidence=confidence) for each, confidence in judged.items()]
        leaders = _newest_first(leaders, screen, verdict.SPEAK)
        digests = ranking.pool.records["digest"].tolist()
        offers = [
            pack.Offer(each.hit, digests[each.candidate], self._doubt(ranking, each, audience))
            for each in leaders
        ]
        shown = {*audience.shown, *(offer.digest for offer in offers if offer.hit.id in audience.told)}
        reasons = pack.choose(offers, recall_id, prompt, shown, audience.items, audience.tokens)
        packed = [offer for offer, reason in zip(offers, reasons, strict=True) if not reason]
        counted = (each for each, why in zip(leaders, reasons, strict=True) if why not in ("echo", "chore"))
        return Found(
            ranking.ranker,
            verdict.band(max((each.confidence for each in counted), default=0)),
            [offer.hit for offer in packed],
            [offer.digest for offer in packed],
            _candidates(ranking, leaders, reasons) + withheld,
        )

    def _doubt(self, ranking: Ranking, leader: Leader, audience: Audience) -> str | None:
        filed = self.standing.filed.get(leader.hit.id)
        if filed and audience.host and filed.card.is_loaded_by(audience.host):
            return "loaded"
        return verdict.doubt(ranking, leader.candidate, leader.confidence)

    def _lead(
        self, query: str, allowed: Allowed, search: Search, screen: Screen, audience: Audience
    ) -> tuple[Ranking | None, list[Leader], list[Candidate]]:
        """The best that may be shown, and those withheld. It ranks again without those, so others rise."""
        question = understand(query, self.snapshot, self.now, audience.files)
        meaning = self.meaning(question)
        barred = _Barred(screen, allowed)
        for _ in range(_ROUNDS):
            ranking = self._rank(question, meaning, barred.allows, search)
            if not ranking:
                return None, [], barred.withheld[:_CONSIDERED]
            before = len(barred.withheld)
            leaders = self._screened(ranking, search, screen, audience, barred)
            if len(barred.withheld) == before:
                break
        assert ranking
        return ranking, self._judged(ranking, leaders), barred.withheld[:_CONSIDERED]

    def _screened(
        self, ranking: Ranking, search: Search, screen: Screen, audience: Audience, barred: _Barred
    ) -> list[Leader]:
        leaders = []
        for each in ranking.best.tolist():
            row = int(ranking.pool.rows[each])
            item = self.snapshot.item(row)
            if item.session == audience.session:
                continue
            finding = screen.judge(row, item)
            leader = Leader(each, self._hit(ranking, each, item, finding, explain=search.explain))
            if finding.withheld:
                barred.add(row, item, *_candidates(ranking, [leader], [finding.withheld]))
                continue
            leaders.append(leader)
            if len(leaders) == search.count:
                break
        return leaders

    def _judged(self, ranking: Ranking, leaders: list[Leader]) -> list[Leader]:
        """With their confidences, in the order of the variant that is in use."""
        if not leaders:
            return []
        places = np.array([each.candidate for each in leaders])
        confidences = verdict.confidences(ranking, places, self.weights, self.floors).tolist()
        leaders = [replace(each, confidence=sure) for each, sure in zip(leaders, confidences, strict=True)]
        if not self.arrange:
            return leaders
        placed = self.arrange(_candidates(ranking, leaders, [None] * len(leaders)))
        return [_boosted(leaders[each.place], each) for each in placed]

    def unheard_of(self, text: str) -> list[str]:
        """The words of a text that say something, and that nothing in the store has."""
        telling = {word: set(terms(word)) - GENERIC for word in words(text)}
        frequency = self.snapshot.frequency
        return [word for word, some in telling.items() if some and not any(map(frequency, some))]

    def allowed_by(self, search: Search) -> Allowed:
        def allowed(rows: Array) -> Array:
            records, keep = self.snapshot.rows[rows], self.snapshot.alive[rows]
            keep &= records["flags"] & (NOTE | HIDDEN) != NOTE | HIDDEN
            if search.kinds:
                keep &= np.isin(records["kind"], [term_code(kind) for kind in search.kinds])
            if search.since:
                keep &= records["at"] >= search.since.timestamp()
            if search.until:
                keep &= (records["at"] <= search.until.timestamp()) & (records["at"] != 0)
            if search.as_of:
                keep &= (records["at"] <= search.as_of.timestamp()) | (records["flags"] & NOTE > 0)
            return keep

        return allowed

    def packable(self, audience: Audience) -> Allowed:
        """Nothing that the conversation itself holds, even where a fork has copied it from another."""
        held = self.snapshot.digests_in(audience.source)

        def allowed(rows: Array) -> Array:
            records = self.snapshot.rows[rows]
            keep: Array = self.snapshot.alive[rows] & (records["flags"] & (TOOL | HIDDEN | FILLER) == 0)
            return keep & ~np.isin(records["digest"], held) if len(held) else keep

        return allowed

    def _hit(self, ranking: Ranking, candidate: int, item: Listed, finding: Finding, *, explain: bool) -> Hit:
        passage = self.snapshot.passage(int(ranking.pool.rows[candidate]))
        return Hit(
            id=item.id,
            kind=item.kind,
            text=passage.text,
            title=item.title,
            trust=item.trust,
            author=item.author,
            at=item.at,
            session=item.session,
            source_id=item.source_id,
            host=item.host,
            branch=item.branch,
            state=finding.state,
            caveat=finding.caveat,
            score=round(float(ranking.scores[candidate]), 3),
            heading=passage.heading,
            features=ranking.shares(candidate) if explain else None,
        )


def _boosted(leader: Leader, placed: Placed) -> Leader:
    hit = leader.hit
    boost = round(sum(placed.shares.values()), 3)
    shares = hit.features
    if shares is not None:
        shares = shares | {name: round(shares.get(name, 0) + more, 3) for name, more in placed.shares.items()}
    hit = replace(hit, score=round(hit.score + boost, 3), features=shares)
    return replace(leader, hit=hit, boost=boost, team=placed.team)


def _newest_first(leaders: list[Leader], screen: Screen, least: float) -> list[Leader]:
    """Of those with at least this confidence, each follows what looks like its newer value."""
    by_id = {each.hit.id: each for each in leaders}
    hits = [each.hit for each in leaders]
    ordered: list[Leader] = []

    def place(leader: Leader, confidence: float) -> None:
        del by_id[leader.hit.id]
        hit, first = screen.compare(leader.hit, hits) if confidence >= least else (leader.hit, None)
        if first and first in by_id:
            place(by_id[first], max(confidence, by_id[first].confidence))
        hit = screen.with_drift(hit) if confidence >= least else hit
        ordered.append(replace(leader, hit=hit, confidence=confidence))

    for leader in leaders:
        if leader.hit.id in by_id:
            place(leader, leader.confidence)
    return ordered


def _candidates(ranking: Ranking, leaders: list[Leader], reasons: Sequence[str | None]) -> list[Candidate]:
    retrievers = ranking.pool.retrievers(np.array([each.candidate for each in leaders]))
    return [
        Candidate(
            each.hit.id,
            retriever,
            each.hit.score,
            each.confidence,
            ranking.named(ranking.values[each.candidate]),
            why,
            each.boost,
            each.team,
        )
        for each, retriever, why in zip(leaders, retrievers, reasons, strict=True)
    ]
