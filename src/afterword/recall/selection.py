"""The selection of what a prompt is handed: memories as they were saved, and the results of episodes."""

import dataclasses
import heapq
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime

import numpy as np
from msgspec.structs import replace

from afterword.episodes.records import Episode
from afterword.index.passages import digest
from afterword.index.snapshot import FILLER, TOOL
from afterword.recall import amendments, filters, handover, pack, usefulness, verdict
from afterword.recall.audience import Audience, Heard
from afterword.recall.leaders import Found, Leader, as_candidates, newest_first
from afterword.recall.question import understand
from afterword.recall.ranking import Ranking
from afterword.recall.retrieval import Retriever
from afterword.recall.screen import Screen
from afterword.recall.usefulness import Key, Match, Occasion

_LEAST_KEYS = 16
_HOPEFUL_ROUNDS = 3
_MAX_EPISODES = 5
_COMPANION_CONFIDENCE = 0.3


def _by_episode(ranking: Ranking, leaders: Sequence[Leader]) -> tuple[list[Leader], list[list[Leader]]]:
    """Return the leaders that belong to no episode, and the others grouped by theirs."""
    snapshot, records = ranking.pool.snapshot, ranking.pool.records
    alone, groups = [], dict[tuple[int, int], list[Leader]]()
    for leader in leaders:
        source, offset, flags = records[["source", "offset", "flags"]][leader.candidate].item()
        if (start := snapshot.episodes.start_of(source, offset)) is not None:
            groups.setdefault((source, start), []).append(leader)
        elif not flags & (TOOL | FILLER):
            alone.append(leader)
    return alone, [*groups.values()][:_MAX_EPISODES]


def _with_replies(ranking: Ranking, leaders: Sequence[Leader]) -> list[Leader]:
    by_place = {each.candidate: each for each in leaders}
    judged = verdict.with_replies(ranking, {each.candidate: each.confidence for each in leaders})
    return [replace(by_place[each], confidence=confidence) for each, confidence in judged.items()]


def _keys(ranking: Ranking, leaders: Sequence[Leader], floors: Mapping[str, float] | None) -> list[Key]:
    above = verdict.above_floors(ranking, np.array([each.candidate for each in leaders]), floors)
    cosines = above.get("cosine", np.zeros(len(leaders))).tolist()
    return [Key(each.hit, each.confidence, cosine) for each, cosine in zip(leaders, cosines, strict=True)]


def _corrections_first(occasion: Occasion, results: Sequence[tuple[Leader, Match]]) -> list[Leader]:
    """Put each result after the later result that corrects it, and give it a caveat that says so."""
    ordered: dict[int, Leader] = {}

    def corrects(later: Match, earlier: Match) -> bool:
        # Of episodes that bear the same time, each may seem to correct the next, all the way round.
        one_way = amendments.corrects(occasion, later, earlier)
        return one_way and not amendments.corrects(occasion, earlier, later)

    def place(leader: Leader, match: Match, waiting: tuple[int, ...] = ()) -> None:
        correcting = (
            each for each in results if each[0].candidate not in waiting and corrects(each[1], match)
        )
        if leader.confidence >= verdict.SPEAK and (later := next(correcting, None)):
            place(*later, (*waiting, leader.candidate))
            leader = replace(leader, hit=replace(leader.hit, caveat=f"may be replaced by {later[0].hit.id}"))
        ordered.setdefault(leader.candidate, leader)

    for result in results:
        place(*result)
    return list(ordered.values())


def _results(
    retriever: Retriever,
    ranking: Ranking,
    occasion: Occasion,
    found: Sequence[tuple[Episode, list[Leader]]],
    audience: Audience,
) -> list[Leader]:
    """Return each episode's result in the place of its best key."""
    has_vectors = bool(retriever.floors and ranking.pool.trusted_meaning)
    results: list[tuple[Leader, Match]] = []
    every = [_keys(ranking, leaders, retriever.floors) for _, leaders in found]
    for (episode, leaders), keys in zip(found, every, strict=True):
        rivals = [key for others in every if others is not keys for key in others]
        if result := handover.result_of(occasion, episode, keys, rivals, audience.tokens):
            marks = _marks(occasion, result.match, audience.shown)
            sure = usefulness.confidence(occasion, result.match, retriever.weights, has_vectors=has_vectors)
            leader = replace(leaders[0], hit=result.hit, confidence=sure, marks=marks, told=result.told)
            results.append((leader, result.match))
    return _corrections_first(occasion, _with_companions(occasion, results))


def _with_companions(
    occasion: Occasion, results: Sequence[tuple[Leader, Match]]
) -> list[tuple[Leader, Match]]:
    """Raise the confidence of the results that should come along with those that are handed over.

    One should if it may amend one of them, or if it changed files and falls only a little short.
    """
    spoken = [match for leader, match in results if leader.confidence >= verdict.SPEAK]

    def raised(leader: Leader, match: Match) -> Leader:
        is_near = bool(spoken) and match.lead.acted and leader.confidence >= _COMPANION_CONFIDENCE
        comes = is_near or any(amendments.may_amend(occasion, match, each) for each in spoken)
        return replace(leader, confidence=max(leader.confidence, verdict.SPEAK)) if comes else leader

    return [(raised(leader, match), match) for leader, match in results]


def _with_amending_turns(chosen: Sequence[Leader], keys: Sequence[Leader]) -> list[Leader]:
    """Put before each rule the latest turn that amends it, unless that is handed over anyway."""
    spoken = [each.hit for each in chosen if each.confidence >= verdict.SPEAK]
    turns = [key for key in keys if not any(key.hit.text in hit.text for hit in spoken)]
    found: dict[str, Leader] = {}
    for leader in chosen:
        amending = [
            key for key in turns if leader.hit in spoken and amendments.amends_rule(key.hit, leader.hit)
        ]
        if amending:
            last = max(amending, key=lambda key: key.hit.at or datetime.min)
            found[last.hit.id] = replace(last, confidence=leader.confidence)
            leader = replace(leader, hit=replace(leader.hit, caveat=f"may be replaced by {last.hit.id}"))
        found.setdefault(leader.hit.id, leader)
    return list(found.values())


def _marks(occasion: Occasion, match: Match, shown: Collection[int]) -> tuple[int, int]:
    """Return the digests of a result's episode and lead passage, with the deciding one first.

    An episode is handed over once. Only a direct question can get another of its passages.
    """
    passage, episode = digest(match.lead.text), digest(match.episode.id)
    return (passage, episode) if occasion.is_question or passage in shown else (episode, passage)


def _offer(retriever: Retriever, ranking: Ranking, leader: Leader, audience: Audience) -> pack.Offer:
    hit, filed = leader.hit, retriever.standing.filed.get(leader.hit.id)
    is_stated = bool(leader.marks) and hit.outcome is None
    doubt = verdict.doubt(ranking, leader.candidate, leader.confidence, is_stated=is_stated)
    is_copy = filed and audience.host and filed.card.is_loaded_by(audience.host)
    if is_copy or (not (doubt or filed) and audience.is_instructed(hit.text)):
        doubt = "loaded"
    return pack.Offer(hit, leader.marks or (int(ranking.pool.records["digest"][leader.candidate]),), doubt)


def select(retriever: Retriever, prompt: str, recall_id: str, audience: Audience) -> Found:
    """Return the hits for a prompt's pack, with a record of every candidate and why it was withheld.

    To search every candidate for values that no longer hold costs more than all the rest. So at first only
    what would be handed over is searched, and the choice is made again without what has one.
    """
    snapshot = retriever.snapshot
    prompt = snapshot.own_words(prompt, audience.source)
    question = understand(prompt, snapshot, retriever.now, audience.files)
    occasion = Occasion(prompt, question, Heard(snapshot, audience.source), audience.branch, retriever.now)
    strict = Screen(snapshot, retriever.standing, code=retriever.code, for_pack=True)
    suspects: set[str] = set()
    for _ in range(_HOPEFUL_ROUNDS):
        found, chosen = _choose(
            retriever, occasion, dataclasses.replace(strict, reads=suspects), recall_id, audience
        )
        failed = [
            each for each in chosen if retriever.standing.has_corrections and not _passes(strict, *each)
        ]
        if not failed:
            return found
        suspects.update(id for row, told in failed for id in _events_of(snapshot.item(row).id, told))
    return _choose(retriever, occasion, strict, recall_id, audience)[0]


def _events_of(key: str, told: Episode | None) -> list[str]:
    if not told:
        return [key]
    titles = told.title.event, told.session_title.event
    return [key, *titles, *told.edits.values(), *(quote.event for quote in told.quotes)]


def _passes(screen: Screen, row: int, told: Episode | None) -> bool:
    if screen.judge(row, screen.snapshot.item(row)).withheld:
        return False
    return not told or screen.stands_whole(told)


def _choose(
    retriever: Retriever, occasion: Occasion, screen: Screen, recall_id: str, audience: Audience
) -> tuple[Found, list[tuple[int, Episode | None]]]:
    """Return what `select` does, and for each hit its row and the part of an episode that it tells."""
    snapshot, prompt, question = retriever.snapshot, occasion.prompt, occasion.question
    allowed = filters.keys(snapshot, occasion.heard.digests)
    search = filters.Search(max(_LEAST_KEYS, 2 * audience.items), named_first=True)
    ranking, leaders, withheld = retriever.lead(question, allowed, search, screen, audience.session)
    if not ranking or not leaders:
        return Found(candidates=withheld), []
    places = {each.candidate: place for place, each in enumerate(leaders)}
    alone, groups = _by_episode(ranking, leaders)
    episodes = (snapshot.episode(int(ranking.pool.rows[group[0].candidate])) for group in groups)
    found = [(screen.standing_part(e), group) for e, group in zip(episodes, groups, strict=True) if e]
    results = _results(retriever, ranking, occasion, found, audience)
    # Each list keeps its own order, and the better rank decides between them.
    merged = heapq.merge(_with_replies(ranking, alone), results, key=lambda each: places[each.candidate])
    leaders = newest_first(_with_amending_turns(list(merged), leaders), screen, verdict.SPEAK)
    offers = [_offer(retriever, ranking, each, audience) for each in leaders]
    shown = {*audience.shown, *(offer.marks[0] for offer in offers if offer.hit.id in audience.told)}
    reasons = pack.choose(offers, recall_id, prompt, shown, audience.items, audience.tokens)
    packed = [offer for offer, reason in zip(offers, reasons, strict=True) if not reason]
    counted = (each for each, why in zip(leaders, reasons, strict=True) if why not in ("echo", "chore"))
    kept = (each for each, why in zip(leaders, reasons, strict=True) if not why)
    return Found(
        ranking.ranker,
        verdict.band(max((each.confidence for each in counted), default=0)),
        [offer.hit for offer in packed],
        [mark for offer in packed for mark in offer.marks],
        as_candidates(ranking, leaders, reasons) + withheld,
    ), [(int(ranking.pool.rows[each.candidate]), each.told) for each in kept]
