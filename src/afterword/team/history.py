"""A replica's copy of a project's log on the hub, and which version of each memory that makes current.

The result depends on the set of changes, and not on the order in which they reached the hub.
"""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from afterword.core import files
from afterword.core.errors import AfterwordError
from afterword.core.ids import MEMORY_ID, rival_id
from afterword.core.team import Logged, Pull, Pulled
from afterword.vault.journal import Entry
from afterword.vault.scope import Scope

if TYPE_CHECKING:
    from afterword.team.client import Client


class HubLog:
    """A copy of the hub's log, checked entry by entry. A damaged copy is discarded and fetched again."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "log.jsonl"
        self.turns_since: datetime | None = None
        """The time before which the hub keeps no turn, as of the last pull."""
        self._clear()
        try:
            lines = list(files.whole_lines(self._path))  # to the end, as Windows can't delete an open file
            self._take([msgspec.json.decode(line, type=Logged) for _, line in lines])
        except (ValueError, AfterwordError):
            self._discard()

    def _discard(self) -> None:
        self._path.unlink(missing_ok=True)
        self._clear()

    def _clear(self) -> None:
        self.entries: list[Logged] = []
        self.by_hash: dict[str, Logged] = {}
        self._by_source: dict[str, Logged] = {}
        self._tips: dict[tuple[str, str], str] = {}
        self.verdicts: dict[str, str] = {}
        """For each reviewed version's hash, "approve" or "withdraw". A withdrawal is final."""

    def _take(self, entries: list[Logged]) -> None:
        for each in entries:
            change = each.change
            is_next = each.seq == len(self.entries) + 1 and change.hash not in self.by_hash
            is_chained = change.prev == self.tip(change.replica, each.author)
            if not (is_next and is_chained and change.sealed() == change):
                raise AfterwordError(f"the hub's log is broken at entry {each.seq}. Tell its admin.")
            self.entries.append(each)
            self.by_hash[change.hash] = each
            self._by_source[change.source] = each
            self._tips[change.replica, each.author] = change.hash
            if change.op in ("approve", "withdraw"):
                undecided = (hash for hash in change.parents if self.verdicts.get(hash) != "withdraw")
                self.verdicts |= dict.fromkeys(undecided, change.op)

    def pull(self, client: "Client", project: str) -> bool:
        """Fetch the hub's new entries.

        Return True if the hub had another log, which has replaced this copy.
        """
        is_anew = False
        while True:
            last = self.entries[-1].change.hash if self.entries else ""
            page = client.ask("pull", Pull(project, len(self.entries), last), Pulled)
            if page.is_anew and is_anew:
                raise AfterwordError("the hub's log keeps starting anew. Tell its admin.")
            if page.is_anew:
                self._discard()
                is_anew = True
            if not page.entries:
                self.turns_since = page.turns_since
                return is_anew
            self._take(page.entries)
            files.append_lines(self._path, msgspec.json.Encoder().encode_lines(page.entries), durable=False)

    def tip(self, replica: str, author: str) -> str:
        """Return the hash of the last change that an author sent from a replica, or ""."""
        return self._tips.get((replica, author), "")

    def has_source(self, source: str) -> bool:
        return source in self._by_source

    def twin(self, entry: Entry) -> Logged | None:
        """Return the change that an entry of the local journal was sent as, or came from."""
        return self.by_hash.get(entry.origin) or self._by_source.get(entry.hash)

    def is_news(self, entry: Entry) -> bool:
        """Return whether a journal entry was made here and has not reached the hub."""
        return not entry.is_from_hub and not self.twin(entry)

    def bases(self, scope: Scope) -> dict[str, Logged]:
        """Return, for each memory, the last of its local versions that the hub knows."""
        own = (each for each in scope.journal.entries if each.op in ("put", "forget") and not each.branch)
        return {each.id: twin for each in own if (twin := self.twin(each))}

    def erased(self) -> set[str]:
        """Return the names of the memories, objects, events and sessions that are erased on the hub."""
        changes = [each.change for each in self.entries]
        lifted = {hash for each in changes if each.op == "lift" for hash in each.parents}
        return {id for each in changes if each.op == "erase" and each.hash not in lifted for id in each.ids}

    def counts(self, each: Logged) -> bool:
        """Return whether a version may be used: it needs no review, or has been approved."""
        return not each.waits or self.verdicts.get(each.change.hash) == "approve"

    def _leaves(self) -> Iterator[list[Logged]]:
        """Yield, for each memory, the versions that nobody has edited further.

        The version with the longest history comes first. In a tie, an edit goes before a forgetting, and then
        the lower hash wins.
        """
        depths: dict[str, int] = {}
        versions: dict[str, list[Logged]] = defaultdict(list)
        for each in self.entries:
            change = each.change
            if change.op in ("put", "forget") and MEMORY_ID.fullmatch(change.id):
                depths[change.hash] = 1 + max((depths.get(hash, 0) for hash in change.parents), default=0)
                versions[change.id].append(each)
        for some in versions.values():
            edited, leaves = set[str](), []
            for each in some[::-1]:
                if self.counts(each) and each.change.hash not in edited:
                    leaves.append(each)
                if self.counts(each) or each.change.hash in edited:
                    edited.update(each.change.parents)
            yield sorted(
                leaves,
                key=lambda each: (-depths[each.change.hash], each.change.op != "put", each.change.hash),
            )

    def current(self) -> dict[str, Logged]:
        """Return the current version of each memory, by id.

        When two people edit a memory at once, the edit that loses is kept beside it, under its `rival_id`.
        """
        leaves = list(filter(None, self._leaves()))
        lost = (each for some in leaves for each in some[1:] if each.change.op == "put")
        rivals = {rival_id(each.change.hash): each for each in lost}
        own = {some[0].change.id: some[0] for some in leaves}
        return own | {id: each for id, each in rivals.items() if id not in own}
