"""A summary of each session. Its lists only quote; a model, if there is one, adds an account above them."""

from collections.abc import Sequence
from itertools import islice
from typing import TYPE_CHECKING

from msgspec import Struct

from afterword.gate import generated, memories
from afterword.gate.gate import WAIT, Gate
from afterword.gate.memories import Draft
from afterword.learn import commands, material
from afterword.llm.seams import Seam
from afterword.model.ids import stable_id
from afterword.model.records import Caller, Event
from afterword.model.text import is_acknowledgement, one_line
from afterword.model.times import iso
from afterword.vault import sessions
from afterword.vault.checkpoints import AUTOMATIC
from afterword.vault.frontmatter import Value
from afterword.vault.scope import parse

if TYPE_CHECKING:
    from afterword.llm.model import Model

_LINES = 8
_ACCOUNT_CHARS = 3000
_TURN_CHARS = 2000


class _Account(Struct):
    summary: str

    def __post_init__(self) -> None:
        if len(material.telling_terms(self.summary[:_ACCOUNT_CHARS])) < 2:
            raise ValueError("the summary says nothing")


_SUMMARY = Seam(
    "summary",
    "You keep the summary of a coding session for a colleague who will pick it up later. Given the summary "
    "so far "
    "and the turns since, write the whole summary again, in at most 250 words of plain prose. Say what was "
    "wanted, what was decided and why, what failed, and where it stands. Keep exact names and numbers. "
    "State only what the turns show.",
    _Account,
    800,
)


def _few(lines: dict[str, str]) -> dict[str, str]:
    """The first and the last."""
    pairs, half = list(lines.items()), _LINES // 2
    if len(pairs) <= _LINES + 1:
        return lines
    return dict([*pairs[:half], (f"({len(pairs) - _LINES} more)", ""), *pairs[-half:]])


def extract(events: Sequence[Event]) -> tuple[str, list[str]]:
    """The lists, and the ids of the events that they quote."""
    turns = [each for each in events if not (each.tool or each.agent or is_acknowledgement(each.text))]
    ran = {each.text: each for each in events if each.is_command and not commands.only_looks(each.text)}
    answers = [each for each in turns if each.speaker != "user"]
    parts = {
        "Asked": _few({one_line(each.text, 200): each.id for each in turns if each.speaker == "user"}),
        "Changed": _few({file: each.id for each in events if each.is_edit for file in each.files}),
        "Ran": _few(
            {f"`{one_line(each.text, 120)}`" + " (failed)" * each.failed: each.id for each in ran.values()}
        ),
        "Outcome": {one_line(each.text, 500): each.id for each in answers[-1:]},
    }
    sections = (f"## {name}\n\n- " + "\n- ".join(lines) for name, lines in parts.items() if lines)
    return "\n\n".join(sections), list(
        dict.fromkeys(id for lines in parts.values() for id in lines.values() if id)
    )


def id_of(events: Sequence[Event]) -> str:
    return stable_id("m", "summary", events[0].host, events[0].session)


def _digest(events: Sequence[Event]) -> str:
    return stable_id("", *(event.id for event in events))


def _reach(events: Sequence[Event], fields: dict[str, Value]) -> int:
    return next((place for place, event in enumerate(events, 1) if event.id == fields.get("through")), 0)


def _so_far(gate: Gate, events: Sequence[Event]) -> tuple[str, dict[str, Value]]:
    """The model's account, and the fields that say whose it is and how far it reaches.

    There is none once a turn that it was made from is taken back, as it may have that turn in other words.
    """
    head = gate.scope.heads.get(id := id_of(events))
    if not head or not head.live:
        return "", {}
    note = parse(memories.current(gate, id))
    fields: dict[str, Value] = {
        name: value for name, value in note.properties if name in ("model", "through", "turns_digest")
    }
    if fields.get("turns_digest") != _digest(events[: _reach(events, fields)]):
        return "", {}
    return f"\n{note.text}".partition("\n## ")[0].strip(), fields


def keep(
    gate: Gate, events: Sequence[Event], wait: float, told: tuple[str, dict[str, Value]] | None = None
) -> bool:
    lists, quoted = extract(events)
    if not lists:
        return False
    host, (account, reach) = events[0].host, told or _so_far(gate, events)
    times = [event.at for event in events if event.at]
    fields: dict[str, Value] = {
        "id": id_of(events),
        "sources": [material.source_of(events), *quoted],
        **reach,
    }
    fields |= {"recorded": iso(max(times))} if times else {}
    title = f"Session in {host}" + (f", {min(times):%Y-%m-%d %H:%M}" if times else "")
    draft = Draft(f"{account}\n\n{lists}", "summary", title, fields)
    return generated.keep(gate, Caller("agent", AUTOMATIC, host), draft, wait)


def drop_outdated_accounts(gate: Gate, wait: float) -> None:
    """For when something has just been taken back."""
    told = {
        card.id
        for head, card in gate.manifest.all()
        if head.live and card.kind == "summary" and "model" in card.fields
    }
    for path in sessions.paths(gate.scope) if told else ():
        if (first := list(islice(sessions.events_in([path]), 1))) and id_of(first) in told:
            events = material.events_of(gate, path)
            if events and not _so_far(gate, events)[1]:
                keep(gate, events, wait)


def is_behind(gate: Gate, events: Sequence[Event]) -> bool:
    return bool(events) and _so_far(gate, events)[1].get("through") != events[-1].id


def grow(gate: Gate, events: Sequence[Event], model: "Model", *, again: bool = False) -> bool:
    """The model is sent its last account and the turns since, and no turn twice, unless `again`."""
    if not extract(events)[0] or not generated.may_keep(gate, id := id_of(events), AUTOMATIC):
        return False
    account, reach = ("", {}) if again else _so_far(gate, events)
    end, limit = _reach(events, reach), min(_TURN_CHARS, model.room // 2)
    written = keep(gate, events, WAIT)
    for some in material.in_slices(events[end:], model.room, limit):
        message = {"summary_so_far": account, "new_turns": [material.as_line(event, limit) for event in some]}
        answer = model.decide(
            _SUMMARY, message, [id, material.source_of(events), *(event.id for event in some)]
        )
        account = one_line(answer.summary, _ACCOUNT_CHARS).lstrip("# ") if answer else account
        end += len(some)
        reach = {"model": model.name, "through": some[-1].id, "turns_digest": _digest(events[:end])}
        written |= keep(gate, events, WAIT, (account, reach))
    return written
