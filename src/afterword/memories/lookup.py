"""Running one search or recall, and recording it in the ledger."""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from itertools import islice
from random import Random
from sqlite3 import Connection

from afterword.capture import intake
from afterword.capture.spool import Spool
from afterword.code.anchor_view import AnchorView
from afterword.core import limits
from afterword.core.errors import AfterwordError, Busy, NotReady, UsageError
from afterword.core.ids import random_id
from afterword.core.results import Hit, Pack, Results
from afterword.core.settings import CONTROL
from afterword.core.text import count_tokens, is_acknowledgement
from afterword.core.times import now
from afterword.gate.gate import Gate
from afterword.gate.redaction import redact
from afterword.home import background, folders, ledger_writes
from afterword.home.call import Call
from afterword.home.project_index import BEHIND, ProjectIndex
from afterword.hosts.boilerplate import spoken
from afterword.index import embedding
from afterword.index.embedder import Embedder
from afterword.index.models import Unusable
from afterword.index.passages import digest
from afterword.index.snapshot import Snapshot
from afterword.ledger import sessions
from afterword.ledger.recalls import Candidate, Placed, Recall, handed_over
from afterword.recall import dead_ends, drift, pack, selection
from afterword.recall.audience import Audience
from afterword.recall.board import Board
from afterword.recall.calibration import Calibration
from afterword.recall.filters import Search
from afterword.recall.leaders import Found
from afterword.recall.question import clip
from afterword.recall.retrieval import Retriever
from afterword.vault.projects import Project

_EMBEDDED_AT_ONCE = 100
"""The most passages that a lookup embeds itself. A larger backlog is left to the background."""
_EMBEDDED_IN_DAEMON = 4
_MOST_DEAD_ENDS = 2
_MOST_NEARBY = 2
_PROMPT_CHARS = 30_000
_QUESTION_CHARS = 400
"""A prompt of this length or more never counts as an unanswered question."""


def _shown_key(name: str) -> int:
    """Return the key that records that a session was given a dead-end warning or a nearby memory.

    The key differs from a hit's, so each is given once even if it was already seen for another reason.
    """
    return digest(f"warned {name}")


@dataclass(slots=True)
class Lookup:
    """One search or recall."""

    call: Call
    id: str = field(default_factory=lambda: random_id("r"))
    warnings: list[str] = field(default_factory=list)
    found: Found = field(default_factory=Found)
    needs_indexing: bool = False
    """Whether there is embedding or calibrating left for the background."""
    query: str = ""
    _is_behind: bool = False
    _gate: Gate | None = None
    _code: AnchorView | None = None
    _variants: tuple[str, str] = (CONTROL, "")
    """The names of the variant that ranks, and of the rival that is interleaved with it, if any."""

    @property
    def in_hook(self) -> bool:
        return self.call.caller.channel == "hook"

    def search(self, query: str, search: Search) -> Results:
        if len(query) > limits.QUERY_CHARS:
            raise UsageError(f"the query is over the limit of {limits.QUERY_CHARS:,} characters. Shorten it.")
        if not query.strip():
            raise UsageError("the query is empty. Say what to look for.")
        self.query = redact(query)

        def ask(retriever: Retriever) -> Found:
            found = retriever.search(self.query, search)
            if not search.is_narrowed:
                room = search.count - 1 if found.hits else search.count  # the best hit keeps its place
                near = self._nearby([hit.id for hit in found.hits])[: min(_MOST_NEARBY, room)]
                found.hits[search.count - len(near) :] = near
                found.candidates += map(handed_over, near)
            return found

        self.run(ask, search.as_of)
        if self.found.verdict in ("weak", "none"):
            self.warnings += folders.advice_to_join(self.call)
        return Results(self.id, self.found.verdict, self.found.hits, self.warnings)

    def recall(self, prompt: str, audience: Audience, *, warn: bool = True, search: bool = True) -> Pack:
        """Return the pack for a prompt.

        `warn` includes the dead ends that the prompt proposes, and `search` includes the items that fit it.
        """
        if len(prompt) > _PROMPT_CHARS:  # To redact all of a long paste would keep other prompts waiting.
            prompt = clip(spoken(prompt[: limits.QUERY_CHARS * 10]), _PROMPT_CHARS)
        self.query = spoken(redact(prompt))
        if not is_acknowledgement(self.query):
            self.run(lambda retriever: self._pack(retriever, audience, warn=warn, search=search))
        hits = self.found.hits
        return Pack(self.id, self.found.verdict, pack.render(self.id, hits), hits, self.warnings)

    def _pack(self, retriever: Retriever, audience: Audience, *, warn: bool, search: bool) -> Found:
        """Choose the hits of a pack.

        Dead ends that the prompt proposes come first, and count against the same limits as the other hits.
        """
        proposed = dead_ends.proposed_in(self.query, self.board()) if warn else []
        fresh = [item for item in proposed if _shown_key(item.text) not in audience.shown][:_MOST_DEAD_ENDS]
        warnings = [item.hit("dead-end", "this was tried, and failed") for item in fresh]
        warnings = pack.fitting(self.id, warnings, audience.items, audience.tokens)
        found = Found()
        if search:
            rest = replace(
                audience,
                items=audience.items - len(warnings),
                tokens=audience.tokens - sum(count_tokens(pack.render_item(hit)) for hit in warnings),
                told=[*audience.told, *(item.id for item in proposed)],
            )
            found = selection.select(retriever, self.query, self.id, rest)
            self._add_nearby(found, rest)
        if warnings:
            found.verdict = "strong"
            found.hits = pack.fitting(self.id, warnings + found.hits, audience.items, audience.tokens)
            found.digests += [_shown_key(hit.text) for hit in warnings]
            found.candidates[:0] = map(handed_over, warnings)
        return found

    def _add_nearby(self, found: Found, audience: Audience) -> None:
        known = [*audience.told, *(hit.id for hit in found.hits)]
        near = [hit for hit in self._nearby(known) if _shown_key(hit.id) not in audience.shown]
        fitting = pack.fitting(self.id, found.hits + near[:_MOST_NEARBY], audience.items, audience.tokens)
        added = fitting[len(found.hits) :]
        if added and not found.hits:
            found.verdict = "moderate"
        found.hits += added
        found.digests += [_shown_key(hit.id) for hit in added]
        found.candidates += map(handed_over, added)

    def recall_as_hook(self, prompt: str, budget: int | None = None) -> Pack:
        """Return the pack for a prompt, with the settings and switches that the prompt hook would use."""
        home, caller = self.call.home, self.call.caller
        tokens = home.settings.pack_tokens if budget is None else budget
        audience = Audience(home.settings.pack_items, tokens, caller.session, host=caller.name)
        return self.recall(prompt, audience, warn=self.call.switches.is_on("rulings-at-prompt"))

    def record_search(self) -> None:
        hits = self.found.hits
        tokens = sum(count_tokens(hit.text) for hit in hits)
        recall = self._as_recall("search", self.found.verdict == "none")
        ledger_writes.record(self.call, recall._replace(delivered={hit.id for hit in hits}, tokens=tokens))

    def record_pack(self, kind: str, emitted: str) -> None:
        """Record the recall in the ledger, given the text that was handed over.

        Most prompts need no memory, so only a question counts as having gone unanswered.
        """
        found = self.found
        unanswered = not found.hits and found.verdict in ("weak", "none") and "?" in self.query
        recall = self._as_recall(kind, unanswered and len(self.query) < _QUESTION_CHARS)
        ledger_writes.record(self.call, ledger_writes.as_emitted(self.call, recall, emitted))

    def _as_recall(self, kind: str, unanswered: bool) -> Recall:
        found = self.found
        variant, rival = self._variants
        return Recall(
            self.id,
            kind,
            "delivered" if found.hits else "empty",
            found.candidates,
            ranker=found.ranker,
            verdict=found.verdict,
            variant=variant,
            rival=rival,
            query=self.query,
            unanswered=unanswered,
        )

    def _nearby(self, known: Collection[str]) -> list[Hit]:
        """Return the memories about the symbols that the query names, or about their neighbours.

        Memories whose ids are in `known` are left out.
        """
        assert self._code and self._gate
        reasons = self._code.nearby(self.query)
        standing = self._gate.standing()
        holding = (id for id in reasons if id in standing.filed and id not in standing.states)
        whole = filter(None, (self.board().whole(standing.filed[id]) for id in holding if id not in known))
        found = (item.hit(caveat=reasons[item.id]) for item in whole)
        return [drift.marked(hit, standing, self._code) for hit in islice(found, 2 * _MOST_NEARBY)]

    def board(self) -> Board:
        """Return the project's board. Call this only from the `ask` function that `run` was given."""
        assert self._gate
        return self.call.home.board(self._gate)

    def run(self, ask: Callable[[Retriever], Found], as_of: datetime | None = None) -> None:
        """Bring the index up to date, call `ask` with a retriever over it, and keep the answer in `found`."""
        home = self.call.home
        if not self.call.in_daemon:
            intake.drain(self.call)
        elif not self.in_hook and Spool(home).has_queue:
            raise NotReady
        project = self.call.find_project()
        index = self.call.index(project)
        embedder = self.call.embedder()
        arrange = self._arranger(project)
        code = self._code = AnchorView(self.call, project)

        def use(snapshot: Snapshot) -> Found:
            self._is_behind = self.call.in_daemon and not index.shard.is_current(snapshot)
            if self._is_behind and not self.in_hook:
                raise NotReady
            self._gate = index.gates[0]
            standing = self._gate.standing(as_of)
            if self.call.at:
                index.borrow_vectors(home.index(project), snapshot)
            try:
                known = self._prepare_vectors(index, snapshot, embedder) if embedder else None
                floors = known.floors if known else None
                return ask(Retriever(snapshot, standing, embedder, now(), floors, code, arrange=arrange))
            except Unusable as error:
                self.warnings.append(f"vectors are off: {error}")
                return ask(Retriever(snapshot, standing, None, now(), None, code, arrange=arrange))

        self.found = index.read(use, self.call.deadline, self.warnings) or Found()
        if self.call.in_daemon and not self.in_hook and BEHIND in self.warnings:
            raise NotReady
        self.needs_indexing |= self._is_behind
        if self.needs_indexing and not self.in_hook:
            background.index_soon(self.call, project)

    def _arranger(self, project: Project | None) -> Callable[[list[Candidate]], list[Placed]] | None:
        """Return the function that orders candidates by the variants in use, or None for the shipped order.

        If the ledger can't be read, a variant ranks by the weights that don't need it.
        """
        home, settings = self.call.home, self.call.home.settings
        if settings.primary == CONTROL and not settings.interleave:
            return None
        from afterword.recall import variants
        from afterword.recall.activation import UseHistory

        names = settings.primary, variants.rival_of(settings)
        try:
            for name in filter(None, names):
                variants.named(settings, name)
        except AfterwordError as error:
            self.warnings.append(f"the shipped ranking is used, as {error}")
            return None
        self._variants = names
        visit = ledger_writes.visit(self.call, project)

        def arrange(candidates: list[Candidate], database: Connection | None = None) -> list[Placed]:
            history = UseHistory(database, visit.projects) if database else None
            session = sessions.find(database, visit) if database else None
            session_id = session["id"] if session else None
            ranking_input = variants.RankingInput(candidates, history, session_id, visit.at)
            return variants.arrange(settings, ranking_input, Random(self.id))

        return lambda some: home.ledger.attempt(partial(arrange, some), writes=False) or arrange(some)

    def _prepare_vectors(
        self, index: ProjectIndex, snapshot: Snapshot, embedder: Embedder
    ) -> Calibration | None:
        """Embed a few new passages, and return the index's calibration.

        A hook embeds nothing, because a prompt is waiting for it.
        """
        missing = snapshot.count_missing(embedder.stamp)
        if self.in_hook:
            known = index.calibration(embedder)
            stale = snapshot.count and not (known and known.suits(snapshot.count))
            self.needs_indexing = bool(missing or stale)
            return known
        if self.call.in_daemon and _EMBEDDED_IN_DAEMON < missing <= _EMBEDDED_AT_ONCE:
            raise NotReady
        if missing > _EMBEDDED_AT_ONCE and not self.call.at:
            self.needs_indexing = True
            self.warnings.append(f"{missing:,} passages have no vector yet. `afterword index` adds them.")
        elif missing and index.shard.writable:
            with suppress(Busy, OSError):
                list(embedding.embed_missing(index.shard, embedder, min(2, self.call.deadline.wait)))
        return index.calibrate(snapshot, embedder)
