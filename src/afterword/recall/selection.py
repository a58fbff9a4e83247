"""What a prompt is handed: memories as they were saved, and the results of episodes."""

import heapq
from collections.abc import Collection, Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from afterword.episodes.records import Episode
from afterword.index.passages import digest
from afterword.index.snapshot import FILLER, TOOL
from afterword.recall import filters, handover, pack, usefulness, verdict
from afterword.recall.audience import Audience, Heard
from afterword.recall.leaders import Found, Leader, as_candidates, newest_first
from afterword.recall.question import understand
from afterword.recall.ranking import Ranking
from afterword.recall.retrieval import Retriever
from afterword.recall.screen import Screen
from afterword.recall.usefulness import Key, Match, Occasion

_KEYS = 16
_EPISODES = 5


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
    return alone, [*groups.values()][:_EPISODES]


def _with_replies(ranking: Ranking, leaders: Sequence[Leader]) -> list[Leader]:
    by_place = {each.candidate: each for each in leaders}
    judged = verdict.with_replies(ranking, {each.candidate: each.confidence for each in leaders})
    return [replace(by_place[each], confidence=confidence) for each, confidence in judged.items()]


def _keys(ranking: Ranking, leaders: Sequence[Leader], floors: Mapping[str, float] | None) -> list[Key]:
    above = verdict.above_floors(ranking, np.array([each.candidate for each in leaders]), floors)
    cosines = above.get("cosine", np.zeros(len(leaders))).tolist()
    return [Key(each.hit, each.confidence, cosine) for each, cosine in zip(leaders, cosines, strict=True)]


def _corrections_first(results: list[Leader], episodes: Sequence[Episode]) -> list[Leader]:
    """A result that a later one corrects comes after that one, and says so."""
    pairs = list(zip(results, episodes, strict=True))
    ordered: dict[int, Leader] = {}
    for leader, episode in pairs:
        correcting = (
            other for other, its in pairs if its is not episode and usefulness.corrects(its, episode)
        )
        if leader.confidence >= verdict.SPEAK and (later := next(correcting, None)):
            ordered.setdefault(later.candidate, later)
            leader = replace(leader, hit=replace(leader.hit, caveat=f"may be corrected by {later.hit.id}"))
        ordered[leader.candidate] = leader
    return list(ordered.values())


def _results(
    retriever: Retriever,
    ranking: Ranking,
    occasion: Occasion,
    found: Sequence[tuple[Episode, list[Leader]]],
    audience: Audience,
) -> list[Leader]:
    """Return each episode's result in the place of its best key."""
    has_vectors = bool(retriever.floors and ranking.pool.meaning)
    results, matches, confidences = [], [], []
    every = [_keys(ranking, leaders, retriever.floors) for _, leaders in found]
    for (episode, leaders), keys in zip(found, every, strict=True):
        rivals = [key for others in every if others is not keys for key in others]
        if result := handover.result_of(occasion, episode, keys, rivals, audience.tokens):
            results.append(
                replace(leaders[0], hit=result.hit, marks=_marks(occasion, result.match, audience.shown))
            )
            matches.append(result.match)
            confidences.append(
                usefulness.confidence(occasion, result.match, retriever.weights, has_vectors=has_vectors)
            )
    lifted = usefulness.with_companions(matches, confidences)
    results = [replace(each, confidence=sure) for each, sure in zip(results, lifted, strict=True)]
    return _corrections_first(results, [match.episode for match in matches])


def _marks(occasion: Occasion, match: Match, shown: Collection[int]) -> tuple[int, int]:
    """An episode is handed over once. Only a direct question can get another of its passages."""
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
    snapshot = retriever.snapshot
    prompt = snapshot.own_words(prompt, audience.source)
    question = understand(prompt, snapshot, retriever.now, audience.files)
    occasion = Occasion(prompt, question, Heard(snapshot, audience.source), audience.branch, retriever.now)
    screen = Screen(snapshot, retriever.standing, code=retriever.code)
    allowed = filters.keys(snapshot, occasion.heard.digests)
    search = filters.Search(max(_KEYS, 2 * audience.items))
    ranking, leaders, withheld = retriever.lead(question, allowed, search, screen, audience.session)
    if not ranking or not leaders:
        return Found(candidates=withheld)
    places = {each.candidate: place for place, each in enumerate(leaders)}
    alone, groups = _by_episode(ranking, leaders)
    episodes = (snapshot.episode(int(ranking.pool.rows[group[0].candidate])) for group in groups)
    found = [
        (screen.standing_part(each), group) for each, group in zip(episodes, groups, strict=True) if each
    ]
    results = _results(retriever, ranking, occasion, found, audience)
    leaders = newest_first(_merged(_with_replies(ranking, alone), results, places), screen, verdict.SPEAK)
    offers = [_offer(retriever, ranking, each, audience) for each in leaders]
    shown = {*audience.shown, *(offer.marks[0] for offer in offers if offer.hit.id in audience.told)}
    reasons = pack.choose(offers, recall_id, prompt, shown, audience.items, audience.tokens)
    packed = [offer for offer, reason in zip(offers, reasons, strict=True) if not reason]
    counted = (each for each, why in zip(leaders, reasons, strict=True) if why not in ("echo", "chore"))
    return Found(
        ranking.ranker,
        verdict.band(max((each.confidence for each in counted), default=0)),
        [offer.hit for offer in packed],
        [mark for offer in packed for mark in offer.marks],
        as_candidates(ranking, leaders, reasons) + withheld,
    )


def _merged(alone: list[Leader], results: list[Leader], places: dict[int, int]) -> list[Leader]:
    """Each list keeps its own order, and the better rank decides between them."""
    return list(heapq.merge(alone, results, key=lambda each: places[each.candidate]))
