"""A checkpoint made from a session's episodes. It says what the work was and how it stood."""

from collections.abc import Sequence
from dataclasses import dataclass

from afterword.core.records import Event
from afterword.episodes import prose, speech, stories
from afterword.episodes.extraction import session_title
from afterword.episodes.records import PERSON, Episode
from afterword.vault.checkpoints import Checkpoint

_EPISODES = 3
_STATE_TOKENS = 300
_FILES = 20


@dataclass(frozen=True, slots=True)
class Extract:
    title: str
    checkpoint: Checkpoint
    files: list[str]
    quoted: list[str]
    """The ids of the events that its words come from."""


def _settles(episode: Episode) -> bool:
    """A discussion does if it laid down a rule, or had substance beyond the answer to one question."""
    answers = [quote for quote in episode.quotes if quote.source != PERSON]
    is_lookup = speech.inquires(episode.request) and not any(quote.turn for quote in answers)
    rules = any(quote.lasts and speech.sets_rule(quote.text) for quote in episode.quotes)
    return not episode.is_discussion or rules or (bool(answers) and not is_lookup)


def extract(episodes: Sequence[Episode], final: Event, *, always: bool = False) -> Extract | None:
    """Return None for a session that did nothing and settled nothing, such as a question and its answer.

    `final` is the last thing that was said. `always` is for a compaction, after which even a bare
    request is worth having again.
    """
    if not (
        kept := [each for each in episodes if each.title.text and (always or _settles(each))][-_EPISODES:]
    ):
        return None
    last = next((each for each in kept[::-1] if stories.results(each)), kept[-1])
    told = stories.ending(last, _STATE_TOKENS)
    title = session_title(kept)
    quoted = [title.event, *(each.title.event for each in kept), *(told.events if told else ())]
    if question := prose.closing_question(final.text) if final.speaker == "assistant" else "":
        quoted.append(final.id)
    edits = [*{file: id for each in episodes for file, id in each.edits.items()}.items()][-_FILES:]
    return Extract(
        title.whole,
        Checkpoint(
            task=". Then: ".join(dict.fromkeys(each.title.whole for each in kept)),
            state=told.text if told else "",
            questions=(question,) if question else (),
        ),
        [file for file, _ in edits],
        list(dict.fromkeys([*quoted, *(id for _, id in edits)])),
    )
