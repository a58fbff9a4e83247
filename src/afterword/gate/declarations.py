"""Putting a declaration of kinds in force, after checking the existing memories against it."""

from collections.abc import Sequence
from contextlib import ExitStack

from afterword.core import files
from afterword.core.errors import BadInput, describe
from afterword.core.records import Caller, Note
from afterword.core.reports import Declared, Violation
from afterword.gate import admission, memories
from afterword.gate.gate import Gate
from afterword.vault import kinds
from afterword.vault.kinds import Declaration


def _notes(gate: Gate) -> list[Note]:
    own = [(head, card) for head, card in gate.manifest.all() if head.live and not card.is_linked]
    return [gate.scope.note(head.put, memories.current(gate, card.id)) for head, card in own]


def _violators(gates: Sequence[Gate], declaration: Declaration, *, dependants: bool) -> dict[str, Violation]:
    """Return the memories that break a declaration and, with `dependants`, the memories that need them.

    A memory needs its sources. It also needs its links, if its kind says what those must be.
    """
    everyone = [(gate, note) for gate in gates for note in _notes(gate)]
    found = {}
    for gate, note in everyone:
        manifests = [each.manifest for each in gate.visible]
        if refusal := next(admission.violations(note, declaration, manifests), None):
            found[note.id] = Violation(gate.scope.folder.name, note.id, str(refusal))
    while dependants:
        count = len(found)
        for gate, note in everyone:
            kind = declaration.kinds.get(note.kind, kinds.Kind())
            needs = (*note.sources, *(note.links if kind.links or "links" in kind.required else ()))
            if note.id not in found and (lost := next((id for id in needs if id in found), None)):
                found[note.id] = Violation(gate.scope.folder.name, note.id, f"it depends on {lost}.")
        dependants = len(found) > count
    return found


def declare(gates: Sequence[Gate], caller: Caller, declaration: Declaration, *, retire: bool) -> Declared:
    """Put a declaration in force.

    Memories that break it block it, or with `retire` are forgotten. The last of `gates` is the global one.
    All are locked, so that nothing slips in under the old rules.
    """
    with ExitStack() as held:
        writers = [held.enter_context(gate.open(caller)) for gate in gates]
        caller.require_person("declare kinds")
        for name in declaration.checks:
            try:
                admission.added_check(name)
            except Exception as error:
                raise BadInput(f"the check {name!r} does not load ({describe(error)}). Install it.") from None
        for gate, writer in zip(gates, writers, strict=True):
            gate.take_edits(writer)
        found = _violators(gates, declaration, dependants=retire)
        if found and not retire:
            writers[-1].log([writers[-1].entry("refuse", check="declaration", count=len(found))])
            return Declared("refused", list(found.values()))
        removals = [[memories.removal(gate, id) for id in found if id in gate.scope.heads] for gate in gates]
        for writer, changes in zip(writers, removals, strict=True):
            writer.commit(changes, check="retire")
        writers[-1].log([writers[-1].entry("declare", count=len(declaration.kinds))])
        files.write_record(gates[0].vault.internals / kinds.FILE, declaration)
        return Declared("declared", list(found.values()))
