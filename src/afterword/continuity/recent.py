"""The map of recent work: how the work on this branch stands, and a line for each of the last episodes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from afterword.continuity.git_states import UNCOMMITTED
from afterword.episodes import quoting, telling
from afterword.episodes.records import Episode, is_trunk
from afterword.language.subjects import subject
from afterword.model.results import Hit
from afterword.model.text import count_tokens
from afterword.recall import pack

_RECENT = timedelta(14)
_TOLD = 3
_TOLD_TOKENS = 650
_RESULT_TOKENS = 170
_LINE_TOKENS = 110
"""With the frame around a pack, the lines stay within 150 tokens."""


@dataclass(frozen=True, slots=True)
class Recent:
    episodes: Sequence[Episode] = ()
    """Newest first."""
    states: Mapping[str, str] | None = None
    """What git says of each."""

    def state_of(self, episode: Episode) -> str:
        return (self.states or {}).get(episode.id, "")


def _weight(episode: Episode) -> float:
    """Return how much it has to tell: 1 or more for a change, or for a result with a reason."""
    best = max(map(quoting.worth, telling.results(episode)), default=0)
    return best + 0.5 * bool(episode.files) + 0.04 * min(len(episode.files), 10)


def _is_notable(episode: Episode) -> bool:
    has_result = episode.files or (_weight(episode) >= 1 and not episode.is_discussion)
    return bool(has_result and subject(episode.title.text))


def _within(hits: Iterator[Hit], tokens: int) -> list[Hit]:
    kept: list[Hit] = []
    for hit in hits:
        if (size := count_tokens(pack.render_item(hit))) <= tokens and all(
            hit.title != k.title for k in kept
        ):
            kept.append(hit)
            tokens -= size
    return kept


def _told(recent: Recent, episode: Episode) -> Hit:
    state = recent.state_of(episode)
    if told := telling.ending(episode, _RESULT_TOKENS):
        return telling.as_hit(episode, told, state)
    return telling.as_line(episode, state)


def chart(recent: Recent, branch: str, now: datetime, *, in_full: bool) -> tuple[list[Hit], list[Hit]]:
    """Return the work that this session may be going on with, with its results; and lines for other work.

    Uncommitted changes follow a person from branch to branch, and so does the episode that made them.
    `in_full` also gives the results of the last changes on a trunk, where nothing ties them to this session.
    """
    titled = [each for each in recent.episodes if each.title.text]
    lately = [each for each in titled if each.ended and now - each.ended < _RECENT]

    def is_here(episode: Episode) -> bool:
        if is_trunk(branch):
            return in_full and episode in lately and episode.branch in (branch, "") and bool(episode.files)
        return branch in episode.branches

    here = [each for each in titled if is_here(each) or recent.state_of(each) == UNCOMMITTED]
    best = [*here[:1], *sorted(here[1:], key=_weight, reverse=True)][:_TOLD]
    told = _within((_told(recent, each) for each in here if each in best), _TOLD_TOKENS)
    rest = [
        each for each in (here if len(here) > _TOLD else lately) if each not in best and _is_notable(each)
    ]
    lines = (telling.as_line(each, recent.state_of(each), branch) for each in rest)
    return told, _within(
        (hit for hit in lines if all(hit.title != each.title for each in told)), _LINE_TOKENS
    )
