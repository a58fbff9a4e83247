"""Summaries: a session's episodes as one memory, which can be shared.

A model may add an account of the session, and a result for each episode.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from afterword.core.ids import stable_id
from afterword.core.records import Caller, Event
from afterword.core.times import iso
from afterword.episodes import retellings, stories
from afterword.episodes.extraction import Extractor, session_title
from afterword.episodes.records import Episode
from afterword.episodes.retellings import Retelling
from afterword.gate import generated, memories
from afterword.gate.gate import Gate
from afterword.gate.memories import Draft
from afterword.index.cards import Card
from afterword.index.shelves import Label
from afterword.memories import material
from afterword.vault import sessions
from afterword.vault.checkpoints import AUTOMATIC
from afterword.vault.frontmatter import Value
from afterword.vault.scope import parse

_MOST_EPISODES = 12
_RESULT_TOKENS = 200


@dataclass(frozen=True, slots=True)
class Account:
    """What a model has written of a session."""

    text: str
    model: str
    through: str
    """The id of the last event that the account was made from."""
    turns_digest: str
    """The digest of all the events up to and including `through`."""


def _sections(episodes: Sequence[Episode]) -> tuple[str, list[str]]:
    """Return a section for each of the last episodes, and the ids of the events that they quote."""
    sections, quoted = [], []
    for episode in (each for each in episodes[-_MOST_EPISODES:] if each.title.text):
        ending = stories.ending(episode, _RESULT_TOKENS)
        lines = [f"> {line}" for line in ending.text.splitlines()] if ending else []
        parts = f"## {episode.title.whole}", "\n".join(lines), stories.outcome(episode)
        sections.append("\n\n".join(filter(None, parts)))
        quoted += [
            episode.title.event,
            *(ending.events if ending else ()),
            *islice(episode.edits.values(), 1),
        ]
    return "\n\n".join(sections), list(dict.fromkeys(quoted))


def id_of(events: Sequence[Event]) -> str:
    """Return the id of the summary of the session that these events belong to."""
    return retellings.summary_id(events[0].host, events[0].session)


def digest_of(events: Sequence[Event]) -> str:
    return stable_id("", *(event.id for event in events))


def count_through(events: Sequence[Event], last: str) -> int:
    """Return how many events there are up to and including the event `last`, or 0 if it is absent."""
    return next((count for count, event in enumerate(events, 1) if event.id == last), 0)


def span(events: Sequence[Event], first: str, last: str) -> Sequence[Event]:
    """Return the events from `first` to `last`, both included, or none if either is absent."""
    start = count_through(events, first)
    return events[start - 1 : count_through(events, last)] if start else ()


def _stored_retellings(gate: Gate, id: str) -> list[Retelling]:
    card = gate.manifest.of(id) if gate.scope.is_live(id) else None
    return retellings.in_fields(card.fields) if card else []


def retellings_of(gate: Gate, events: Sequence[Event]) -> list[Retelling]:
    """Return the results in a session's summary, except any that was made from a turn since taken back."""
    stored = _stored_retellings(gate, id_of(events))
    return [each for each in stored if each.digest == digest_of(span(events, each.episode, each.through))]


def account_of(gate: Gate, events: Sequence[Event]) -> Account | None:
    """Return the account in a session's summary, or None if there is no valid one.

    An account is void once a turn that it was made from is taken back, because it may repeat that turn in
    other words.
    """
    id = id_of(events)
    head = gate.scope.heads.get(id)
    if not head or not head.live:
        return None
    note = parse(memories.current(gate, id))
    fields = dict(note.properties)
    through = fields.get("through", "")
    digest = digest_of(events[: count_through(events, through)])
    if fields.get("turns_digest") != digest:
        return None
    text = f"\n{note.text}".partition("\n## ")[0].strip()
    return Account(text, fields.get("model", ""), through, digest)


def keep(
    gate: Gate,
    events: Sequence[Event],
    episodes: Sequence[Episode],
    wait: float,
    account: Account | None = None,
    retelling: Retelling | None = None,
) -> bool:
    """Write a session's summary, and return whether anything was written.

    Without `account`, the summary keeps the account that it has. `retelling` joins the results that it has.
    """
    sections, quoted = _sections(episodes)
    if not sections:
        return False
    title = session_title(episodes)
    fields: dict[str, Value] = {
        "id": id_of(events),
        "sources": [material.source_of(events), *dict.fromkeys([title.event, *quoted])],
    }
    if account := account or account_of(gate, events):
        fields |= {"model": account.model, "through": account.through, "turns_digest": account.turns_digest}
    fields |= retellings.as_fields([*retellings_of(gate, events), *filter(None, [retelling])])
    if times := [event.at for event in events if event.at]:
        fields["recorded"] = iso(max(times))
    draft = Draft(f"{account.text if account else ''}\n\n{sections}", "summary", title.whole, fields)
    return generated.keep(gate, Caller("agent", AUTOMATIC, events[0].host), draft, wait)


def _is_outdated(gate: Gate, events: Sequence[Event], card: Card) -> bool:
    if "model" in card.fields and not account_of(gate, events):
        return True
    return retellings_of(gate, events) != retellings.in_fields(card.fields)


def drop_outdated_accounts(gate: Gate, extract: Extractor, wait: float) -> None:
    """Rewrite each summary without any account or result that was made from a turn since taken back."""
    live = (each.card for each in gate.manifest.shelf(Label.KIND, "summary") if each.head.live)
    by_model = {card.id: card for card in live if "model" in card.fields or retellings.in_fields(card.fields)}
    if not by_model:
        return
    for path in sessions.paths(gate.scope):
        first = list(islice(sessions.events_in([path]), 1))
        if first and (card := by_model.get(id_of(first))):
            events = material.events_of(gate, path)
            if events and _is_outdated(gate, events, card):
                keep(gate, events, extract(events), wait)
