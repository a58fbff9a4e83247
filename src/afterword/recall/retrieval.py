"""The retriever, which searches one snapshot and leaves out what does not hold."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from statistics import median

import numpy as np
from msgspec.structs import replace

from afterword.core.results import Hit
from afterword.core.text import words
from afterword.index.arrays import Array
from afterword.index.catalog import CatalogItem
from afterword.index.embedder import Embedder
from afterword.index.snapshot import Snapshot
from afterword.index.standing import Standing
from afterword.language.analyser import terms
from afterword.language.vocabulary import GENERIC
from afterword.ledger.recalls import Candidate, Placed
from afterword.recall import verdict
from afterword.recall.calibration import Calibration
from afterword.recall.drift import Code
from afterword.recall.filters import Search, searchable
from afterword.recall.leaders import Found, Leader, as_candidates, boosted, newest_first
from afterword.recall.pool import Allowed, Meaning
from afterword.recall.probes import PROBES
from afterword.recall.question import Question, understand
from afterword.recall.ranking import Ranking, gather, rank
from afterword.recall.screen import Finding, Screen
from afterword.recall.weights import Weights, shipped

_EMBEDDED_CHARS = 300
_CONSIDERED = 10
"""How many leaders the verdict and a variant look at, and how many withheld candidates are recorded."""
_COMPARED = 20
"""How many leaders are checked for a newer value."""
_MAX_ROUNDS = 8


class _Barred:
    """What the screen has withheld so far, which the next round of ranking leaves out."""

    def __init__(self, screen: Screen, allowed: Allowed) -> None:
        self._screen, self._snapshot, self._allowed = screen, screen.snapshot, allowed
        self._items: list[int] = []
        self._rows: list[int] = []
        self.withheld: list[Candidate] = []

    def add(self, row: int, item: CatalogItem, candidate: Candidate) -> None:
        """Bar a row's whole item, or only the row if its item is a memory that still holds."""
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
    """The noise floor of each signal, or None if the index is not calibrated."""
    code: Code | None = None
    weights: Weights = field(default_factory=shipped)
    arrange: Callable[[list[Candidate]], list[Placed]] | None = None
    """A function that reorders the leaders. It has no say in whether any is worth handing over."""

    def meaning(self, question: Question) -> Meaning | None:
        """Return the question's vectors, or None if the ranking should use text alone.

        While most of the passages that need a vector lack it, text alone ranks more fairly.
        """
        if not self.embedder:
            return None
        vectors = self.snapshot.vectors(self.embedder.stamp)
        if vectors.count < max(len(vectors.missing), 1):
            return None
        text = question.text[:_EMBEDDED_CHARS]
        embedding = self.embedder.embed(text)
        pieces = self.embedder.pieces(text)
        uncommon = frozenset(word.casefold() for word, size in pieces if size > 1 and not word.isdigit())
        weights = question.token_weights(pieces, len(embedding.tokens))
        return Meaning(embedding, weights, vectors, self.embedder, uncommon)

    def rank(self, query: str, allowed: Allowed, search: Search) -> Ranking | None:
        question = understand(query, self.snapshot, self.now)
        return self._rank(question, self.meaning(question), allowed, search)

    def _rank(
        self, question: Question, meaning: Meaning | None, allowed: Allowed, search: Search
    ) -> Ranking | None:
        pool = gather(self.snapshot, question, meaning, allowed, search)
        return rank(pool, self.standing, self.weights, search) if len(pool.rows) else None

    def calibrate(self) -> Calibration | None:
        """Measure the index's noise floor, or return None if it has too few vectors.

        Each floor is a median, so that a probe which is on topic by chance does not count.
        """
        if not self.embedder:
            return None
        best = []
        for probe in PROBES:
            ranking = self.rank(probe, searchable(self.snapshot, self.standing, Search()), Search())
            if not (ranking and ranking.pool.meaning):
                return None
            found = verdict.signals(ranking, np.arange(len(ranking.scores)))
            best.append({name: float(values.max()) for name, values in found.items()})
        floors = {name: round(min(median(each[name] for each in best), 0.95), 4) for name in best[0]}
        return Calibration(self.now, self.embedder.stamp, self.snapshot.count, floors)

    def search(self, query: str, search: Search) -> Found:
        screen = Screen(self.snapshot, self.standing, search.history, self.code)
        wider = replace(search, count=max(search.count, _CONSIDERED)) if self.arrange else search
        allowed = searchable(self.snapshot, self.standing, search)
        question = understand(query, self.snapshot, self.now)
        ranking, leaders, withheld = self.lead(question, allowed, wider, screen)
        if not ranking or not leaders:
            return Found(candidates=withheld)
        leaders, rest = leaders[: search.count], leaders[search.count :]
        band = verdict.band(max(each.confidence for each in leaders[:_CONSIDERED]))
        leaders = newest_first(leaders[:_COMPARED], screen, 0) + leaders[_COMPARED:]
        candidates = as_candidates(ranking, leaders + rest, [None] * len(leaders) + ["enough"] * len(rest))
        hits = [self._titled(ranking, each, screen) for each in leaders]
        return Found(ranking.ranker, band, hits, [], candidates + withheld)

    def near(self, query: str, count: int) -> list[tuple[Hit, float | None]]:
        """Return the best hits, each with its likeness to the query, or None if there are no vectors."""
        screen, search = Screen(self.snapshot, self.standing, code=self.code), Search(count)
        allowed = searchable(self.snapshot, self.standing, search)
        ranking, leaders, _ = self.lead(understand(query, self.snapshot, self.now), allowed, search, screen)
        if not ranking or not (leaders := newest_first(leaders, screen, 0)):
            return []
        likeness = ranking.pool.likeness(np.array([each.candidate for each in leaders])).tolist()
        known = likeness if ranking.pool.trusted_meaning else [None] * len(leaders)
        return list(zip((self._titled(ranking, each, screen) for each in leaders), known, strict=True))

    def _titled(self, ranking: Ranking, leader: Leader, screen: Screen) -> Hit:
        """Return the hit, with the title of its episode if it has one."""
        episode = self.snapshot.episode(int(ranking.pool.rows[leader.candidate]))
        return replace(leader.hit, title=screen.title_of(episode)) if episode else leader.hit

    def lead(
        self, question: Question, allowed: Allowed, search: Search, screen: Screen, own_session: str = ""
    ) -> tuple[Ranking | None, list[Leader], list[Candidate]]:
        """Return the ranking, the best candidates that may be shown, and the candidates that are withheld.

        No leader comes from `own_session`. When candidates are withheld, the ranking is repeated without
        them, so that others rise.
        """
        meaning = self.meaning(question)
        barred = _Barred(screen, allowed)
        for _ in range(_MAX_ROUNDS):
            ranking = self._rank(question, meaning, barred.allows, search)
            if not ranking:
                return None, [], barred.withheld[:_CONSIDERED]
            before = len(barred.withheld)
            leaders = self._screened(ranking, search, screen, own_session, barred)
            if len(barred.withheld) == before:
                break
        assert ranking
        return ranking, self._judged(ranking, leaders), barred.withheld[:_CONSIDERED]

    def _screened(
        self, ranking: Ranking, search: Search, screen: Screen, own_session: str, barred: _Barred
    ) -> list[Leader]:
        leaders = []
        for each in ranking.best.tolist():
            row = int(ranking.pool.rows[each])
            item = self.snapshot.item(row)
            if item.session == own_session:
                continue
            finding = screen.judge(row, item)
            leader = Leader(each, self._hit(ranking, each, item, finding, explain=search.explain))
            if finding.withheld:
                barred.add(row, item, *as_candidates(ranking, [leader], [finding.withheld]))
                continue
            leaders.append(leader)
            if len(leaders) == search.count:
                break
        return leaders

    def _judged(self, ranking: Ranking, leaders: list[Leader]) -> list[Leader]:
        """Return the leaders with their confidences, in the order of the variant that is in use."""
        if not leaders:
            return []
        places = np.array([each.candidate for each in leaders])
        confidences = verdict.confidences(ranking, places, self.weights, self.floors).tolist()
        leaders = [replace(each, confidence=sure) for each, sure in zip(leaders, confidences, strict=True)]
        if not self.arrange:
            return leaders
        placed = self.arrange(as_candidates(ranking, leaders, [None] * len(leaders)))
        return [boosted(leaders[each.place], each) for each in placed]

    def unheard_of(self, text: str) -> list[str]:
        """Return the words of a text that are not generic, and that no passage in the index has."""
        telling = {word: set(terms(word)) - GENERIC for word in words(text)}
        frequency = self.snapshot.frequency
        return [word for word, some in telling.items() if some and not any(map(frequency, some))]

    def _hit(
        self, ranking: Ranking, candidate: int, item: CatalogItem, finding: Finding, *, explain: bool
    ) -> Hit:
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
