"""The rules for where one episode ends and the next begins. Nothing after a prompt affects the decision."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from afterword.core.records import Event
from afterword.core.text import is_acknowledgement
from afterword.episodes import speech
from afterword.language.subjects import subject

_READ_CHARS = 3000
_MOST_EXCHANGES = 12
"""After this many exchanges, any prompt with substance begins a new episode."""
_MOST_EVENTS = 1500
"""An episode is read again whenever it grows, so a longer one is cut at the next prompt or tool call."""


@dataclass(slots=True)
class Exchange:
    """What the person said, and all that the agent did before they spoke again."""

    prompt: Event | None = None
    words: str = ""
    """The prompt's text, without templates."""
    events: list[Event] = field(default_factory=list)

    @property
    def last_words(self) -> str:
        """The text of the main agent's last turn."""
        return next((each.text for each in self.events[::-1] if each.kind == "turn" and not each.agent), "")

    @property
    def used_tools(self) -> bool:
        return any(each.tool for each in self.events)

    @property
    def committed(self) -> bool:
        return any(each.form in ("commit", "pull-request") for each in self.events)

    @property
    def files(self) -> set[str]:
        return {file for each in self.events if each.is_edit for file in each.files}

    @property
    def edited(self) -> bool:
        return any(each.is_edit for each in self.events)


def is_prompt(event: Event) -> bool:
    return event.speaker == "user" and event.kind == "turn" and not event.agent


def is_work(event: Event) -> bool:
    """Return whether the event shows that its session is between a person and an agent."""
    return is_prompt(event) or event.kind != "turn" or bool(event.agent)


def _known(exchanges: list[Exchange]) -> frozenset[str]:
    """Return the terms that the episode is about so far: those of its request and last two exchanges."""
    texts = [exchanges[0].words, *(text for each in exchanges[-2:] for text in (each.words, each.last_words))]
    files = " ".join(file for each in exchanges[-2:] for event in each.events for file in event.files)
    return frozenset().union(*(subject(text[:_READ_CHARS]) for text in (*texts, files)))


def _changes_subject(exchanges: list[Exchange], prompt: Event, words: str) -> bool:
    about, last = subject(words[:_READ_CHARS]), exchanges[-1]
    if prompt.about or len(about) < 2:
        return False
    if not any(subject(each.words[:_READ_CHARS]) or each.used_tools for each in exchanges):
        return True
    is_closed = last.committed or len(exchanges) >= _MOST_EXCHANGES or speech.is_document(words)
    if speech.corrects(words) and len(words) < 400 and len(exchanges) < 2 * _MOST_EXCHANGES:
        return False
    if is_closed and len(about) >= 3:
        return True
    if speech.replies(words) or (last.last_words.endswith("?") and not speech.asks(words)):
        return False
    shared = len(about & _known(exchanges)) / len(about)
    if any(each.used_tools for each in exchanges):
        return shared < (0.34 if len(about) >= 3 else 0.01)
    # In a discussion, each reply brings new words.
    if is_acknowledgement(last.last_words):
        return shared < 0.34
    return shared < 0.2 and speech.asks(next(iter(words.split(". ")), ""))


def split(events: Iterable[Event], own_words: Callable[[str], str]) -> Iterator[list[Exchange]]:
    """Yield the exchanges of each episode. What is said before any prompt or tool call belongs to none."""
    exchanges: list[Exchange] = []
    count = 0
    for event in events:
        if not event.is_evidence or not (exchanges or is_work(event)):
            continue
        if (count := count + 1) > _MOST_EVENTS and (event.tool or is_prompt(event)):
            yield exchanges
            exchanges, count = [], 1
        if is_prompt(event):
            words = own_words(event.text)
            if _is_begun(exchanges) and exchanges[-1].events and _changes_subject(exchanges, event, words):
                yield exchanges
                exchanges, count = [], 1
            exchanges.append(Exchange(event, words))
        elif exchanges:
            exchanges[-1].events.append(event)
        else:
            exchanges.append(Exchange(events=[event]))
    if exchanges:
        yield exchanges


def _is_begun(exchanges: list[Exchange]) -> bool:
    """Return whether any work has begun. A title or a summary may stand before a session's first prompt."""
    return any(each.prompt or each.used_tools for each in exchanges)
