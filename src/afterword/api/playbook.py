"""`Memory`'s methods for the playbook. `show`, `edit`, `forget`, `reject` and `erase` take an entry's id."""

from collections.abc import Sequence

from afterword.api.handle import Handle, as_list
from afterword.core.playbook import Addition, Playbook
from afterword.playbook import choices, instructions


class PlaybookMethods(Handle):
    def playbook(self, *, dismissed: bool = False) -> Playbook:
        """Return what the sessions show of how work is done here, each entry with its quotes and proof.

        With `dismissed`, return the dismissed entries. `edit` pins or rewords an entry, and `forget`
        dismisses it.
        """
        with self.at(None)._use() as call:
            return choices.listing(call, dismissed=dismissed)

    def write_playbook(
        self,
        ids: str | Sequence[str] = (),
        *,
        to: str,
        dry_run: bool = False,
        mark: str = "",
        yes: bool = False,
    ) -> Addition:
        """Add entries to this checkout's CLAUDE.md or AGENTS.md, and return the diff. By default, add all.

        Only a person may. Given the `mark` of a dry run, it refuses to make any other change than that one.
        """
        with self.at(None)._use(yes=yes) as call:
            return instructions.write(call, as_list(ids), to, mark, dry_run=dry_run)

    def _require_entry(self, id: str) -> None:
        """Raise `NotFound` unless `id` is that of an entry."""
        with self.at(None)._use() as call:
            choices.require(call, id)
