"""`Memory`'s methods for the journal, and for its branches and tags."""

from collections.abc import Sequence

from afterword.api.handle import Handle, Time, as_list
from afterword.core.reports import Collection, Compaction, Difference, LogEntry, Merge, RefInfo, Undoing
from afterword.core.times import parse_local
from afterword.memories import history


class HistoryMethods(Handle):
    def log(self, id: str = "", *, limit: int = 0) -> list[LogEntry]:
        """Return every change and refusal, newest first. `id` limits them to one memory or operation."""
        with self._use() as call:
            return history.log(call, id, limit)

    def branch(self, name: str | None = None, *, delete: bool = False) -> list[RefInfo]:
        """Start a branch at this point, or delete one, and return the branches. With no name, list them."""
        with self._use() as call:
            return history.edit_refs(call, "branch", name, delete=delete)

    def tag(self, name: str | None = None, *, delete: bool = False) -> list[RefInfo]:
        """Give this point a permanent name, or delete a tag, and return the tags. With no name, list them."""
        with self._use() as call:
            return history.edit_refs(call, "tag", name, delete=delete)

    def diff(self, old: str, new: str = "main") -> list[Difference]:
        """Return the memories that differ between two branches, tags, journal entries or times."""
        with self._use() as call:
            return history.diff(call, old, new)

    def merge(
        self,
        branch: str,
        *,
        take: Sequence[str] = (),
        keep: Sequence[str] = (),
        dry_run: bool = False,
        yes: bool = False,
    ) -> Merge:
        """Merge a branch into this one, and return the changes and any conflicts.

        If both sides changed a memory, nothing is merged until its id is in `take`, to use the branch's
        version, or in `keep`, to keep this side's.
        """
        with self._use_syncing_skills(yes=yes) as call:
            return history.merge(call, branch, as_list(take), as_list(keep), dry_run=dry_run)

    def undo(self, entry: str, *, dry_run: bool = False, yes: bool = False) -> Undoing:
        """Undo a journal entry, or a whole operation such as an import, and return what was undone."""
        with self._use_syncing_skills(yes=yes) as call:
            return history.undo(call, entry, dry_run=dry_run)

    def compact(self, *, before: Time | None = None, dry_run: bool = False, yes: bool = False) -> Compaction:
        """Drop the old versions that no branch or tag shows, and return how many were dropped and kept.

        The journal keeps every entry. `before` limits it to versions that were replaced before that time.
        """
        with self._use(yes=yes) as call:
            return history.compact(call, parse_local(before) if before else None, dry_run=dry_run)

    def gc(self, *, grace: float = 3600, dry_run: bool = False) -> Collection:
        """Delete the stored versions that nothing refers to, and return how many were deleted and spared.

        A version that is younger than `grace` seconds is spared.
        """
        with self._use() as call:
            return history.collect(call, grace, dry_run=dry_run)
