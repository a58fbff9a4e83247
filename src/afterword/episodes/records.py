"""An episode, and the passages of it that are worth quoting."""

from datetime import datetime

from msgspec import Struct

from afterword.language.subjects import subject

PERSON, ANSWER, ASIDE = "person", "answer", "aside"
"""The sources of a quote, beside the forms of events. An aside is said between two tool calls."""
_TITLE_CHARS = 80
_TRUNKS = frozenset(("", "HEAD", "main", "master", "trunk", "develop", "dev"))


def is_trunk(branch: str) -> bool:
    """Whether all kinds of work are done on this branch, so that sharing it says nothing."""
    return branch in _TRUNKS


class Quote(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """A whole passage from one event."""

    event: str
    source_id: str | None = None
    at: datetime | None = None
    source: str
    turn: int
    """How many times the person had spoken in the episode before the prompt that led to it."""
    place: int = 0
    """How many passages of its event come before it."""
    text: str
    terms: frozenset[str]
    clarity: float = 0
    """How well it reads by itself. It is below zero for a scrap, a list of names, or a list of options."""
    explains: bool = False
    """It gives a cause or a reason."""
    states: bool = False
    """The person tells a fact or a rule in it."""
    asks: bool = False
    """The person only asks. It is kept in a discussion, where the answer may need it."""
    lasts: bool = False
    """What the person tells is meant to hold beyond the work in hand."""
    reverses: bool = False
    """The person rejects what was done, or has it undone."""
    corrects: bool = False
    """The person changes what was said or done before."""
    proposes: bool = False
    """The agent suggests something, and nothing shows that it was taken up."""
    acted: bool = False
    """Files were changed or committed in its turn."""


class Title(Struct, frozen=True, array_like=True):
    whole: str = ""
    """It is not cut short, so that words which are taken back later can still be recognised in it."""
    event: str = ""
    """Where the words come from. The title is withheld if that event is."""

    @property
    def text(self) -> str:
        if len(self.whole) <= _TITLE_CHARS:
            return self.whole
        return (self.whole[:_TITLE_CHARS].rpartition(" ")[0] or self.whole[: _TITLE_CHARS - 1]) + "…"


class Round(Struct, frozen=True, array_like=True):
    """What is needed of a turn to quote a passage from it that a prompt has matched."""

    prompt: str
    said: tuple[str, ...]
    """The agent's events that may be quoted. There are none if the person rejected the outcome."""
    acted: bool
    is_open: bool
    """Nothing shows that what the agent suggested was taken up."""


class Episode(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """One piece of work: a request with substance, and all that follows until the subject changes."""

    id: str
    """That of its first event."""
    host: str
    session: str
    started: datetime | None = None
    ended: datetime | None = None
    edited: datetime | None = None
    """When it last changed a file."""
    title: Title = Title()
    session_title: Title = Title()
    """What the host called the whole session, if it did so during this episode."""
    request: str = ""
    """The opening of what was asked, without templates."""
    asked: frozenset[str] = frozenset()
    """The terms of all that the person said."""
    rounds: tuple[Round, ...] = ()
    """One for each turn."""
    quotes: tuple[Quote, ...] = ()
    """In the order in which they were said. An answer that the person rejected is not among them."""
    is_discussion: bool = False
    """No tool was called."""
    edits: dict[str, str] = {}
    """Each file that it changed, and the id of the last event that did."""
    branches: tuple[str, ...] = ()
    """The one that it ended on comes last."""
    commits: tuple[str, ...] = ()
    pull_request: str = ""
    state: str = ""
    """As far as its own events show: "committed", "undone", or nothing."""

    @property
    def files(self) -> list[str]:
        return list(self.edits)

    @property
    def branch(self) -> str:
        return self.branches[-1] if self.branches else ""

    @property
    def is_negotiation(self) -> bool:
        """Whether it is a discussion in which the person's replies settle something."""
        return self.is_discussion and any(q.source == PERSON and q.turn and q.states for q in self.quotes)

    @property
    def terms(self) -> frozenset[str]:
        return self.asked.union(*(quote.terms for quote in self.quotes))

    @property
    def topic(self) -> frozenset[str]:
        return subject(f"{self.title.text} {self.request}")
