"""The journal, and its branches and tags."""

from collections.abc import Sequence

from afterword.api.handle import Handle, Time, many
from afterword.core.reports import Collection, Compaction, Difference, LogEntry, Merge, RefInfo, Undoing
from afterword.core.times import parse_time
from afterword.memories import history


class HistoryMethods(Handle):
    def log(self, id: str = "", *, limit: int = 0) -> list[LogEntry]:
        """Every change and refusal, newest first; or those of one memory or operation."""
        with self._use() as call:
            return history.log(call, id, limit)

    def branch(self, name: str | None = None, *, delete: bool = False) -> list[RefInfo]:
        """Start a branch here, or delete one. Returns the branches."""
        with self._use() as call:
            return history.edit_refs(call, "branch", name, delete=delete)

    def tag(self, name: str | None = None, *, delete: bool = False) -> list[RefInfo]:
        """Name this point for good, or delete a tag. Returns the tags."""
        with self._use() as call:
            return history.edit_refs(call, "tag", name, delete=delete)

    def diff(self, old: str, new: str = "main") -> list[Difference]:
        """How the memories differ between two branches, tags, entries or times."""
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
        """Bring in a branch's changes.

        Where both sides changed a memory, `take` its version or `keep` ours.
        """
        with self._rule(yes=yes) as call:
            return history.merge(call, branch, many(take), many(keep), dry_run=dry_run)

    def undo(self, entry: str, *, dry_run: bool = False, yes: bool = False) -> Undoing:
        """Undo an entry of the log, or a whole operation such as an import."""
        with self._rule(yes=yes) as call:
            return history.undo(call, entry, dry_run=dry_run)

    def compact(self, *, before: Time | None = None, dry_run: bool = False, yes: bool = False) -> Compaction:
        """Let go of old versions that no branch or tag shows. The log keeps every entry."""
        with self._use(yes=yes) as call:
            return history.compact(call, parse_time(before) if before else None, dry_run=dry_run)

    def gc(self, *, grace: float = 3600, dry_run: bool = False) -> Collection:
        """Delete what nothing reaches, unless it is younger than `grace` seconds."""
        with self._use() as call:
            return history.collect(call, grace, dry_run=dry_run)
