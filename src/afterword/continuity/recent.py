"""The map of recent work: how the work on this branch stands, and a line for each of the last episodes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from afterword.continuity.git_states import UNCOMMITTED
from afterword.core.results import Hit
from afterword.core.text import count_tokens
from afterword.episodes import quote_picker, stories
from afterword.episodes.records import Episode, is_trunk
from afterword.language.subjects import subject
from afterword.recall import pack

_RECENT = timedelta(14)
_BRANCH_EPISODES = 14
_TRUNK_EPISODES = 4
_BRANCH_TOKENS = 750
_RESULT_TOKENS = 190
_LINE_TOKENS = 105
"""The budget for the lines about other work. With the frame of a pack, they stay within 150 tokens."""


@dataclass(frozen=True, slots=True)
class Recent:
    """A project's latest episodes, with what became of their edits."""

    episodes: Sequence[Episode]
    """The episodes, newest first."""
    states: Mapping[str, str]
    """What git says of each episode's edits, by the episode's id."""

    def state_of(self, episode: Episode) -> str:
        return self.states.get(episode.id, "")


def _weight(episode: Episode) -> float:
    """Return how much an episode has to tell: 1 or more for a change, or for a result with a reason."""
    best = max(map(quote_picker.worth, stories.results(episode)), default=0)
    files = len(episode.files)
    return best + 0.5 * bool(files) + 0.08 * min(files, 12) + 0.5 * bool(episode.pull_request)


def _is_notable(episode: Episode) -> bool:
    has_result = episode.files or (_weight(episode) >= 1 and not episode.is_discussion)
    return bool(has_result and subject(episode.title.text))


def _within(hits: Iterable[Hit], tokens: int) -> list[Hit]:
    """Return the hits that fit in `tokens`, leaving out any that repeats a title."""
    kept: dict[str, Hit] = {}
    for hit in hits:
        if (size := count_tokens(pack.render_item(hit))) <= tokens and hit.title not in kept:
            kept[hit.title] = hit
            tokens -= size
    return list(kept.values())


def _story(recent: Recent, here: Sequence[Episode]) -> list[Hit]:
    """Return the main piece of work and the last one in full, and the gist of as many others as fit."""
    by_weight = sorted(here, key=_weight, reverse=True)
    in_full = [*by_weight[:1], *[each for each in here if _weight(each) >= 1][:1]]

    def hit_of(episode: Episode) -> Hit:
        state = recent.state_of(episode)
        if episode in in_full and (told := stories.ending(episode, _RESULT_TOKENS)):
            return stories.as_hit(episode, told, state)
        return stories.as_line(episode, state, episode.branch, stories.gist(episode))

    hits = {each.id: hit_of(each) for each in (*in_full, *by_weight[:_BRANCH_EPISODES])}
    kept = _within([hit for hit in hits.values() if hit.text] or hits.values(), _BRANCH_TOKENS)
    return [hits[each.id] for each in here if hits.get(each.id) in kept]


def chart(recent: Recent, branch: str, now: datetime, *, in_full: bool) -> tuple[list[Hit], list[Hit]]:
    """Return the work that this session may be going on with, with its results, and lines for other work.

    Uncommitted changes follow a person from one git branch to the next, and so does the episode that made
    them. `in_full` also gives the results of the last changes on a trunk, where nothing ties them to this
    session.
    """
    titled = [each for each in recent.episodes if each.title.text]
    lately = [each for each in titled if each.ended and now - each.ended < _RECENT]
    if is_trunk(branch):
        changes = [each for each in lately if each.files and each.branch in (branch, "")]
        ours = changes[:_TRUNK_EPISODES] if in_full else []
    else:
        ours = [each for each in titled if branch in each.branches]
    here = [each for each in titled if each in ours or recent.state_of(each) == UNCOMMITTED]
    others = [] if ours and not is_trunk(branch) else [e for e in lately if e not in here and _is_notable(e)]
    lines = (stories.as_line(each, recent.state_of(each), branch) for each in others)
    return _story(recent, here), _within(lines, _LINE_TOKENS)
