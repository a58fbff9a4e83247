"""Whether a later episode changes what an earlier one settled, so that the earlier must not come alone."""

import re
from collections.abc import Iterable
from functools import lru_cache

from afterword.core.results import Hit
from afterword.episodes import speech
from afterword.episodes.records import PERSON, Episode, Quote
from afterword.language import amounts
from afterword.language.subjects import subject
from afterword.recall.usefulness import Match, Occasion

_SAME_TERMS = 0.15
"""The share of a later episode's terms that it must have in common with one that it takes up."""
_SAME_SUBJECT = 0.6
"""How much of what a result shares with the prompt a later passage must share, to be about the same thing."""
_LEAST_LIKENESS = 0.1
_AMENDS = re.compile(
    r"""(?ix)\b(?: from\ now\ on|as\ of|no\ longer|any\ ?more|after\ all|except(?:ion)?|amend\w*|loosen\w*
    |relax\w*|tighten\w*|scrap|forget\ (?:the|that|about)|change\ of\ plan|takes?\ over|passes\ to
    |(?:chang|mov|switch)(?:e|ed|ing)?\ (?:\w+\ ){0,4}(?:from|to)|(?:is|are)\ now )\b"""
)
_PERMITS = re.compile(
    r"(?i)\b(?:actually|instead|allow(?:ed)?|unless|as long as"
    r"|(?:is|are|'s) (?:fine|ok|okay)|(?<!you )(?:can|may) (?!you))"
)
_MAX_TURN_CHARS = 400


def _is_later(later: Episode, earlier: Episode) -> bool:
    return bool(later.started and earlier.ended and later.started >= earlier.ended) and later.id != earlier.id


def _takes_up(later: Episode, earlier: Episode) -> bool:
    return len(later.terms & earlier.terms) >= max(2, _SAME_TERMS * len(later.terms))


def _amounts(quotes: Iterable[Quote]) -> set[str]:
    return {amount for quote in quotes for amount in _amounts_in(quote.text)}


@lru_cache(512)
def _amounts_in(text: str) -> list[str]:
    return [amount for _, amount in amounts.pieces(text) if amount]


def _exchange(match: Match) -> list[Quote]:
    """Return the lead, and the other quotes of the exchange that it is from."""
    return [match.lead, *(quote for quote in match.episode.quotes if quote.turn == match.lead.turn)]


def _changes_it(occasion: Occasion, later: Match, earlier: Match) -> bool:
    """Return whether the later match is on the same point, and has another amount or announces a change."""
    new, old = _exchange(later), _exchange(earlier)
    now, was = (occasion.shared(frozenset().union(*(q.terms for q in some))) for some in (new, old))
    if later.likeness < _LEAST_LIKENESS or not now >= _SAME_SUBJECT * was > 0:
        return False
    before = _amounts(old)
    fresh = (each for each in _amounts(new) if not any(amounts.agree(each, known) for known in before))
    if {*map(amounts.dimension, fresh)} & {*map(amounts.dimension, before)}:
        return occasion.is_question
    return any(quote.source == PERSON and _AMENDS.search(quote.text) for quote in new)


def corrects(occasion: Occasion, later: Match, earlier: Match) -> bool:
    """Return whether a later episode rejects what an earlier one did, or changes what it laid down."""
    new, old = later.episode, earlier.episode
    if not _is_later(new, old):
        return False
    if (speech.rejects(new.request) or speech.undoes(new.request)) and _takes_up(new, old):
        return True
    is_laid_down = earlier.lead.lasts or old.is_discussion or occasion.is_question
    return is_laid_down and _changes_it(occasion, later, earlier)


def may_amend(occasion: Occasion, later: Match, earlier: Match) -> bool:
    """Return whether a later episode corrects an earlier one, or states more about what that one settled."""
    new, old = later.episode, earlier.episode
    adds = (old.is_negotiation or earlier.lead.lasts) and any(quote.states for quote in new.quotes)
    return corrects(occasion, later, earlier) or (adds and _is_later(new, old) and _takes_up(new, old))


def amends_rule(turn: Hit, rule: Hit) -> bool:
    """Return whether a turn is the person changing a rule, in words that may well read as an order."""
    is_rule = rule.kind in ("rule", "preference", "decision") or (
        rule.author == "user" and speech.sets_rule(rule.text)
    )
    if not (is_rule and turn.author == "user" and turn.at and rule.at and turn.at > rule.at):
        return False
    if len(turn.text) > _MAX_TURN_CHARS or turn.text in rule.text or speech.inquires(turn.text):
        return False
    about = subject(rule.text)
    is_about = len(about & subject(turn.text)) >= max(min(2, len(about)), len(about) / 4, 1)
    return is_about and bool(_AMENDS.search(turn.text) or _PERMITS.search(turn.text))
