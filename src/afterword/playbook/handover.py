"""Which entries a session is handed: at its start, before a command, and after an error."""

from collections.abc import Iterable, Iterator
from itertools import zip_longest

from afterword.core.playbook import EntryKind, PlaybookEntry
from afterword.core.results import Hit
from afterword.core.text import count_tokens
from afterword.core.wording import counted
from afterword.gate.gate import Gate
from afterword.home.call import Call
from afterword.hosts import instruction_files
from afterword.playbook import book, proof
from afterword.playbook.records import Learnt
from afterword.playbook.steps import steps_of
from afterword.recall import briefing

START_TOKENS = 400
_KINDS: dict[EntryKind, tuple[str, str]] = {
    "wish": ("wishes", "the person said"),
    "failing-command": ("lessons", "a command that fails"),
    "command": ("commands", "a command that works"),
    "pitfall": ("lessons", "pitfall"),
    "habit": ("wishes", "the person often asks"),
}
"""Each kind's switch and label, in the order in which the kinds get room in a start pack."""
_ALREADY_SAID = 0.75
"""The share of a wish's terms that one line of an instruction file must have for the wish to be left out."""


def as_hit(entry: PlaybookEntry) -> Hit:
    sessions = f"in {counted(entry.sessions, 'session')}"
    kind = _KINDS[entry.kind][1] if entry.state == "learnt" else f"{entry.kind}, {entry.state}"
    return Hit(id=entry.id, kind=kind, text=entry.text, trust="", at=entry.last, caveat=sessions, score=1)


def in_force(call: Call, gate: Gate, some: Iterable[Learnt]) -> Iterator[Learnt]:
    """Yield the entries whose switch is on, and that are neither dismissed nor quote what was taken back."""
    if not (some := [each for each in some if call.switches.is_on(_KINDS[each.entry.kind][0])]):
        return
    standing = call.gates()[0].standing()
    for each in (book.as_chosen(each, gate) for each in some):
        quoted = ("", each.entry.text), *((quote.id, quote.text) for quote in each.entry.quotes)
        if each.entry.state != "dismissed" and all(book.stands(standing, *quote) for quote in quoted):
            yield each


def _is_instructed(entry: PlaybookEntry, instructions: str) -> bool:
    """Return whether an instruction file that the agent has already says the same."""
    if entry.kind == "command":
        return entry.quotes[0].text in instructions
    if entry.id in instructions:  # `playbook write` put it there, and the person may have reworded it
        return True
    if entry.kind not in ("wish", "habit") or not instructions:
        return False
    from afterword.playbook.sentences import words_of

    terms = words_of(entry.text)
    return any(
        len(terms & words_of(line)) >= _ALREADY_SAID * len(terms) for line in instructions.splitlines()
    )


def at_start(call: Call, gate: Gate) -> list[Hit]:
    """Return the entries for a start pack. A pinned or edited one is a memory, and comes as such."""
    if not any(call.switches.is_on(switch) for switch, _ in _KINDS.values()):
        return []
    current = book.current(call, gate)
    wanted = list(in_force(call, gate, (each for each in current.entries if each.at_start)))
    instructions = instruction_files.loaded_by(call.caller.name, call.checkout.root) if wanted else ""
    entries = [
        entry
        for entry in proof.added(call, current, wanted)
        if entry.state == "learnt"
        and not proof.does_nothing(entry)
        and not _is_instructed(entry, instructions)
    ]
    entries.sort(
        key=lambda entry: (entry.sessions, entry.last.timestamp() if entry.last else 0), reverse=True
    )
    by_kind = [[entry for entry in entries if entry.kind == kind] for kind in _KINDS]
    left, taken = START_TOKENS - count_tokens(briefing.PLAYBOOK) - 2, []
    for entry in filter(None, (entry for some in zip_longest(*by_kind) for entry in some)):
        if (cost := briefing.cost_of(as_hit(entry))) <= left:
            left -= cost
            taken.append(entry)
    return [as_hit(entry) for some in by_kind for entry in some if entry in taken]


def before_command(call: Call, gate: Gate, command: str) -> list[Hit]:
    """Return the wishes about a command that is to run, and a warning if its form has always failed."""
    about = (
        each
        for each in book.as_stored(call, gate).entries
        if each.entry.kind != "pitfall"
        if any(step.begins_with(form) for form in each.triggers for step in steps_of(command))
    )
    return [as_hit(each.entry) for each in in_force(call, gate, about)]


def after_error(call: Call, gate: Gate, output: str) -> list[Hit]:
    """Return the pitfalls that a failed command's output shows."""
    if not (known := [each for each in book.as_stored(call, gate).entries if each.entry.kind == "pitfall"]):
        return []
    from afterword.hosts.failures import error_lines
    from afterword.playbook.pitfalls import classes_in

    classes = classes_in(error_lines(output).splitlines())
    return [
        as_hit(each.entry) for each in in_force(call, gate, (e for e in known if e.triggers[0] in classes))
    ]
