"""What takes a person. `yes` says that a script acts for one; an agent can only propose."""

from functools import partial
from pathlib import Path

from afterword.admin import erasures
from afterword.api.handle import Handle, PathName, Time
from afterword.core.reports import Declared, Erasure, Waiting
from afterword.core.results import Receipt
from afterword.core.times import parse_time
from afterword.gate import declarations
from afterword.memories import review
from afterword.vault import kinds


class RulingMethods(Handle):
    def retract(self, id: str, *, since: Time | None = None, yes: bool = False) -> Receipt:
        """Say that a memory is no longer true, with nothing to replace it. It stays in the history."""
        with self._rule(yes=yes) as call:
            return review.retract(call, id, parse_time(since) if since else None)

    def reject(self, id: str = "", *, text: str | None = None, yes: bool = False) -> Receipt:
        """Say that a value is wrong. No route can store it again until its tombstone is lifted."""
        with self.at(None)._rule(yes=yes) as call:
            return review.reject(call, id, text)

    def lift(self, id: str = "", *, text: str | None = None, yes: bool = False) -> Receipt:
        """Allow a rejected or erased value again, by its text or its memory, session or journal entry."""
        with self.at(None)._rule(yes=yes) as call:
            return review.lift(call, id, text)

    def erase(
        self,
        id: str | None = None,
        *,
        session: str | None = None,
        text: str | None = None,
        everywhere: bool = False,
        dry_run: bool = False,
        yes: bool = False,
    ) -> Erasure:
        """Destroy a memory, a turn, a session or all that holds a text, and what was derived from it."""
        with self.at(None)._use(yes=yes) as call:
            return erasures.erase(
                call, erasures.ErasureRequest(id, session, text, None, everywhere), dry_run=dry_run
            )

    def erase_project(self, name: str, *, dry_run: bool = False, yes: bool = False) -> Erasure:
        """Destroy all that a project holds. Its journal stays, so that no import brings it back."""
        with self.at(None)._use(yes=yes) as call:
            return erasures.erase(call, erasures.ErasureRequest(project=name), dry_run=dry_run)

    def review(self) -> list[Waiting]:
        """What waits for a person, oldest first."""
        with self._use() as call:
            return review.waiting(call, erase=partial(erasures.by_id, call))

    def approve(
        self, id: str, text: str | None = None, *, keep_both: bool = False, yes: bool = False
    ) -> Receipt:
        """Verify a memory, with new text if given, in place of what it contests; or carry out a proposal."""
        with self._rule(yes=yes) as call:
            return review.approve(call, id, text, partial(erasures.by_id, call), keep_both=keep_both)

    def decline(self, id: str, *, yes: bool = False) -> Receipt:
        """Reject a memory that is held, or drop a proposal."""
        with self._rule(yes=yes) as call:
            return review.decline(call, id)

    def kinds(self) -> dict[str, dict[str, tuple[str, ...] | None]]:
        """Each kind, with the fields that it needs and the kinds that it may link to."""
        with self._use() as call:
            found = kinds.in_force(call.home.vault.internals)
        rules = {name: found.kinds.get(name, kinds.Kind()) for name in found.names}
        return {name: {"required": each.required, "links": each.links} for name, each in rules.items()}

    def declare(self, file: PathName, *, retire: bool = False, yes: bool = False) -> Declared:
        """Put the kinds and checks of a TOML file in force for the whole vault.

        If older memories break them, it is refused; with `retire`, they and their dependants are forgotten.
        """
        with self._use(yes=yes) as call:
            home = call.home
            gates = [*map(home.gate, (*home.projects.all(), None))]
            return declarations.declare(gates, call.caller, kinds.read(Path(file)), retire=retire)
