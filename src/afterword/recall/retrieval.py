"""Searching one snapshot, and packing what is found."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from statistics import median

import numpy as np

from afterword.index.analyser import term_code
from afterword.index.arrays import Array
from afterword.index.catalog import Listed
from afterword.index.embedder import Embedder
from afterword.index.snapshot import FILLER, HIDDEN, NOTE, TOOL, Snapshot
from afterword.ledger.recalls import Candidate
from afterword.model.results import Hit, Verdict
from afterword.recall import pack, verdict
from afterword.recall.calibration import Calibration
from afterword.recall.pool import Allowed, Meaning
from afterword.recall.probes import PROBES
from afterword.recall.question import Question, clip, understand
from afterword.recall.ranking import Ranking, rank
from afterword.recall.weights import Weights, shipped
from afterword.vault.scope import Scope

_EMBEDDED_CHARS = 300
_CONSIDERED = 10


@dataclass(frozen=True, slots=True)
class Search:
    count: int = 10
    by_session: bool = False
    kinds: Sequence[str] = ()
    since: datetime | None = None
    until: datetime | None = None
    explain: bool = False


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


@dataclass(slots=True)
class Found:
    ranker: str = "text"
    verdict: Verdict = "none"
    hits: list[Hit] = field(default_factory=list)
    digests: list[int] = field(default_factory=list)
    candidates: list[Candidate] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Retriever:
    snapshot: Snapshot
    scopes: Sequence[Scope]
    embedder: Embedder | None
    now: datetime
    floors: Mapping[str, float] | None = None
    weights: Weights = field(default_factory=shipped)

    def meaning(self, question: Question) -> Meaning | None:
        """With vectors for under half of the store, text alone ranks more fairly."""
        if not self.embedder:
            return None
        vectors = self.snapshot.vectors(self.embedder.stamp)
        if vectors.count * 2 < max(self.snapshot.count, 1):
            return None
        embedding = self.embedder.embed(text := clip(question.text, _EMBEDDED_CHARS))
        return Meaning(
            embedding, question.token_weights(self.embedder.pieces(text), len(embedding.tokens)), vectors
        )

    def rank(self, query: str, allowed: Allowed, search: Search, files: Sequence[str] = ()) -> Ranking | None:
        question = understand(query, self.snapshot, self.now, files)
        arguments = self.meaning(question), self.weights, allowed, search.count
        return rank(self.snapshot, question, *arguments, by_session=search.by_session)

    def calibrate(self) -> Calibration | None:
        """None until there are vectors. The median ignores a probe that is on topic by chance."""
        best = []
        for probe in PROBES:
            ranking = self.rank(probe, self.allowed_by(Search()), Search())
            if not (self.embedder and ranking and ranking.pool.meaning):
                return None
            found = verdict.signals(ranking, np.arange(len(ranking.scores)))
            best.append({name: float(values.max()) for name, values in found.items()})
        floors = {name: round(min(median(each[name] for each in best), 0.95), 4) for name in best[0]}
        assert self.embedder
        return Calibration(self.now, self.embedder.stamp, self.snapshot.count, floors)

    def _confidences(self, ranking: Ranking, candidates: Collection[int]) -> list[float]:
        found = verdict.confidences(ranking, np.array(list(candidates)), self.weights, self.floors)
        return [*map(float, found)]

    def search(self, query: str, search: Search) -> Found:
        ranking = self.rank(query, self.allowed_by(search), search)
        if not ranking or not (leaders := self._leaders(ranking, search.count)):
            return Found()
        confidences = self._confidences(ranking, leaders)
        hits = [self._hit(ranking, each, item, explain=search.explain) for each, item in leaders.items()]
        candidates = _candidates(ranking, leaders, confidences, [None] * len(hits))
        return Found(ranking.ranker, verdict.band(max(confidences[:_CONSIDERED])), hits, [], candidates)

    def recall(self, prompt: str, recall_id: str, audience: Audience) -> Found:
        count = max(_CONSIDERED, 2 * audience.items)
        ranking = self.rank(prompt, self.packable(audience), Search(count), audience.files)
        if not ranking or not (leaders := self._leaders(ranking, count, audience.session)):
            return Found()
        judged = verdict.with_replies(
            ranking, dict(zip(leaders, self._confidences(ranking, leaders), strict=True))
        )
        leaders, confidences = {each: leaders[each] for each in judged}, list(judged.values())
        digests = ranking.pool.records["digest"].tolist()
        offers = [
            pack.Offer(
                self._hit(ranking, each, item), digests[each], verdict.doubt(ranking, each, confidence)
            )
            for (each, item), confidence in zip(leaders.items(), confidences, strict=True)
        ]
        reasons = pack.choose(offers, recall_id, prompt, audience.shown, audience.items, audience.tokens)
        packed = [offer for offer, reason in zip(offers, reasons, strict=True) if not reason]
        counted = (c for c, why in zip(confidences, reasons, strict=True) if why not in ("echo", "chore"))
        hits, shown = [offer.hit for offer in packed], [offer.digest for offer in packed]
        return Found(
            ranking.ranker,
            verdict.band(max(counted, default=0)),
            hits,
            shown,
            _candidates(ranking, leaders, confidences, reasons),
        )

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

    def _leaders(self, ranking: Ranking, count: int, skipped_session: str = "") -> dict[int, Listed]:
        leaders: dict[int, Listed] = {}
        for candidate in ranking.best.tolist():
            item = self.snapshot.item(int(ranking.pool.rows[candidate]))
            if item.session != skipped_session and self._stands(item):
                leaders[candidate] = item
                if len(leaders) == count:
                    break
        return leaders

    def _stands(self, item: Listed) -> bool:
        """The journal has the last word, should the index be behind."""
        if item.host:
            return True
        heads = ((scope.id, scope.heads.get(item.id)) for scope in self.scopes)
        return any(head and head.live and item.source == f"{id}:{head.put.object}" for id, head in heads)

    def _hit(self, ranking: Ranking, candidate: int, item: Listed, *, explain: bool = False) -> Hit:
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
            score=round(float(ranking.scores[candidate]), 3),
            heading=passage.heading,
            features=ranking.shares(candidate) if explain else None,
        )


def _candidates(
    ranking: Ranking, leaders: dict[int, Listed], confidences: list[float], reasons: Sequence[str | None]
) -> list[Candidate]:
    retrievers = ranking.pool.retrievers(np.array(list(leaders)))
    return [
        Candidate(
            item.id, retriever, float(ranking.scores[each]), sure, ranking.named(ranking.values[each]), why
        )
        for (each, item), retriever, sure, why in zip(
            leaders.items(), retrievers, confidences, reasons, strict=True
        )
    ]
