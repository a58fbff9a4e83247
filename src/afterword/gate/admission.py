"""The checks that every memory passes, by any route, once it has been sized, redacted and parsed."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from functools import cache

from afterword.core import extensions
from afterword.core.errors import Refused, describe
from afterword.core.records import Note
from afterword.core.times import local_day
from afterword.index.manifest import Manifest
from afterword.vault.kinds import Declaration
from afterword.vault.rulings import is_event
from afterword.vault.scope import Scope

CHECKS = "afterword.checks"


def check_tombstones(note: Note, scopes: Sequence[Scope]) -> None:
    """Refuse a note that states a rejected or erased value, or whose id was erased."""
    for scope in scopes:
        if tombstone := scope.rulings.values.find(note.said):
            fate = "rejected" if tombstone.op == "reject" else "erased"
            raise Refused(
                "tombstone",
                f"this states something that was {fate} on {local_day(tombstone.at)}. "
                f"A person can allow it again with `afterword lift {tombstone.hash[:12]}`.",
            )
        if note.id in scope.rulings.erased_ids:
            raise Refused("tombstone", f"{note.id} was erased. A person can `afterword lift {note.id}`.")


def kind_of(id: str, manifests: Sequence[Manifest]) -> str | None:
    cards = (manifest.of(id) for manifest in manifests)
    return "turn" if is_event(id) else next((card.kind for card in cards if card), None)


@cache
def added_check(name: str) -> Callable[[dict[str, object]], str | None]:
    """Load a check that another package has installed. A check returns its reason to refuse, or None."""
    if entry := extensions.added(CHECKS).get(name):
        check: Callable[[dict[str, object]], str | None] = entry.load()
        return check
    raise LookupError(f"no installed package has it in {CHECKS}")


def violations(note: Note, declaration: Declaration, manifests: Sequence[Manifest]) -> Iterator[Refused]:
    """Yield a refusal for each way in which a note breaks the declared kinds and checks."""
    if note.kind not in declaration.names:
        yield Refused(
            "schema", f"kind: {note.kind!r} is not known. Use one of: {', '.join(declaration.names)}."
        )
    fields = asdict(note) if declaration.kinds or declaration.checks else {}
    fields = dict(fields.pop("properties", ())) | {name: value for name, value in fields.items() if value}
    if kind := declaration.kinds.get(note.kind):
        for name in kind.required:
            if not fields.get(name):
                yield Refused("schema", f"a memory of kind {note.kind} needs `{name}`. Give it one.")
        for id in note.links if kind.links is not None else ():
            if kind_of(id, manifests) not in (kind.links or ()):
                allowed = " or ".join(kind.links or ["nothing"])
                yield Refused(
                    "schema", f"a {note.kind} may link to {allowed}, and not to {id[:40]}. Remove it."
                )
    for name in declaration.checks:
        try:
            reason = added_check(name)(dict(fields))
        except Exception as error:  # a check that can't run lets nothing through
            reason = f"it does not run ({describe(error)}). Mend it, or declare the kinds without it."
        if reason:
            yield Refused(name, f"the check {name}: {reason}")
