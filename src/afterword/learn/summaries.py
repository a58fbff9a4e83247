"""A session's episodes as one file, which can be shared. A model, if there is one, adds an account."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING

from msgspec import Struct

from afterword.core.ids import stable_id
from afterword.core.records import Caller, Event
from afterword.core.text import one_line
from afterword.core.times import iso
from afterword.episodes import stories
from afterword.episodes.extraction import Extractor, session_title
from afterword.episodes.records import Episode
from afterword.gate import generated, memories
from afterword.gate.gate import WAIT, Gate
from afterword.gate.memories import Draft
from afterword.learn import material
from afterword.llm.seams import Seam
from afterword.vault import sessions
from afterword.vault.checkpoints import AUTOMATIC
from afterword.vault.frontmatter import Value
from afterword.vault.scope import parse

if TYPE_CHECKING:
    from afterword.llm.model import Model

_EPISODES = 12
_RESULT_TOKENS = 200
_ACCOUNT_CHARS = 3000
_TURN_CHARS = 2000


@dataclass(frozen=True, slots=True)
class _Account:
    """What a model has written of a session."""

    text: str
    model: str
    through: str
    """The last event that it was made from."""
    turns_digest: str
    """Of all the events up to that one."""


class _Answer(Struct):
    summary: str

    def __post_init__(self) -> None:
        if len(material.telling_terms(self.summary[:_ACCOUNT_CHARS])) < 2:
            raise ValueError("the summary says nothing")


_SUMMARY = Seam(
    "summary",
    "You keep the summary of a coding session for a colleague who will pick it up later. "
    "Given the summary so far and the turns since, write the whole summary again, "
    "in at most 250 words of plain prose. "
    "Say what was wanted, what was decided and why, what failed, and where it stands. "
    "Keep exact names and numbers. State only what the turns show.",
    _Answer,
    800,
)


def _sections(episodes: Sequence[Episode]) -> tuple[str, list[str]]:
    """Return a section for each of the last episodes, and the ids of the events that they quote."""
    sections, quoted = [], []
    for episode in (each for each in episodes[-_EPISODES:] if each.title.text):
        told = stories.ending(episode, _RESULT_TOKENS)
        lines = [f"> {line}" for line in told.text.splitlines()] if told else []
        parts = f"## {episode.title.whole}", "\n".join(lines), stories.outcome(episode)
        sections.append("\n\n".join(filter(None, parts)))
        quoted += [episode.title.event, *(told.events if told else ()), *islice(episode.edits.values(), 1)]
    return "\n\n".join(sections), list(dict.fromkeys(quoted))


def id_of(events: Sequence[Event]) -> str:
    return stable_id("m", "summary", events[0].host, events[0].session)


def _digest(events: Sequence[Event]) -> str:
    return stable_id("", *(event.id for event in events))


def _count_through(events: Sequence[Event], last: str) -> int:
    return next((count for count, event in enumerate(events, 1) if event.id == last), 0)


def _account_of(gate: Gate, events: Sequence[Event]) -> _Account | None:
    """There is none once a turn that it was made from is taken back, as it may have that in other words."""
    id = id_of(events)
    head = gate.scope.heads.get(id)
    if not head or not head.live:
        return None
    note = parse(memories.current(gate, id))
    fields = dict(note.properties)
    through = fields.get("through", "")
    digest = _digest(events[: _count_through(events, through)])
    if fields.get("turns_digest") != digest:
        return None
    text = f"\n{note.text}".partition("\n## ")[0].strip()
    return _Account(text, fields.get("model", ""), through, digest)


def keep(
    gate: Gate,
    events: Sequence[Event],
    episodes: Sequence[Episode],
    wait: float,
    account: _Account | None = None,
) -> bool:
    """Whether anything was written. By default, it keeps the account that it has."""
    sections, quoted = _sections(episodes)
    if not sections:
        return False
    host = events[0].host
    title = session_title(episodes)
    fields: dict[str, Value] = {
        "id": id_of(events),
        "sources": [material.source_of(events), *dict.fromkeys([title.event, *quoted])],
    }
    account = account or _account_of(gate, events)
    if account:
        fields |= {"model": account.model, "through": account.through, "turns_digest": account.turns_digest}
    if times := [event.at for event in events if event.at]:
        fields["recorded"] = iso(max(times))
    draft = Draft(f"{account.text if account else ''}\n\n{sections}", "summary", title.whole, fields)
    return generated.keep(gate, Caller("agent", AUTOMATIC, host), draft, wait)


def drop_outdated_accounts(gate: Gate, extract: Extractor, wait: float) -> None:
    """For when something has just been taken back."""
    live = (card for head, card in gate.manifest.all() if head.live)
    with_account = {card.id for card in live if card.kind == "summary" and "model" in card.fields}
    if not with_account:
        return
    for path in sessions.paths(gate.scope):
        first = list(islice(sessions.events_in([path]), 1))
        if first and id_of(first) in with_account:
            events = material.events_of(gate, path)
            if events and not _account_of(gate, events):
                keep(gate, events, extract(events), wait)


def is_behind(gate: Gate, events: Sequence[Event]) -> bool:
    if not events:
        return False
    account = _account_of(gate, events)
    return not account or account.through != events[-1].id


def grow(
    gate: Gate, events: Sequence[Event], episodes: Sequence[Episode], model: "Model", *, again: bool = False
) -> bool:
    """The model is sent its last account and the turns since, and no turn twice, unless `again`."""
    if not any(each.title.text for each in episodes) or not generated.may_keep(
        gate, id_of(events), AUTOMATIC
    ):
        return False
    last = None if again else _account_of(gate, events)
    text = last.text if last else ""
    read = _count_through(events, last.through) if last else 0
    limit = min(_TURN_CHARS, model.room // 2)
    written = keep(gate, events, episodes, WAIT)
    for some in material.in_slices(events[read:], model.room, limit):
        message = {"summary_so_far": text, "new_turns": [material.as_line(event, limit) for event in some]}
        sources = [id_of(events), material.source_of(events), *(event.id for event in some)]
        if answer := model.decide(_SUMMARY, message, sources):
            text = one_line(answer.summary, _ACCOUNT_CHARS).lstrip("# ")
        read += len(some)
        written |= keep(
            gate, events, episodes, WAIT, _Account(text, model.name, some[-1].id, _digest(events[:read]))
        )
    return written
