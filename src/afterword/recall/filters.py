"""The filters that say which passages a search may return, and which a prompt may match for a pack."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np
from msgspec import Struct

from afterword.index.arrays import Array
from afterword.index.snapshot import FILLER, HIDDEN, NOTE, SHELVED, TELLTALE, TOOL, Snapshot
from afterword.index.standing import Standing
from afterword.language.analyser import term_code
from afterword.recall.pool import Allowed


class Search(Struct, frozen=True):
    """The options of one search."""

    count: int = 10
    by_session: bool = False
    kinds: Sequence[str] = ()
    since: datetime | None = None
    until: datetime | None = None
    explain: bool = False
    history: bool = False
    as_of: datetime | None = None
    sources: Sequence[str] = ()
    """The files of the one session to search."""
    file: str = ""
    branch: str = ""
    named_first: bool = False
    """Whether the memories that the query names come before all else, however well that matches."""

    @property
    def is_narrowed(self) -> bool:
        times = self.since or self.until or self.as_of
        return bool(self.kinds or times or self.by_session or self.sources or self.file or self.branch)


def _is_within(path: str, file: str) -> bool:
    return f"/{file.strip('/')}/" in f"/{path}/"


def _about_file(snapshot: Snapshot, standing: Standing, file: str) -> Array:
    """Return, for each row, whether its episode touched the file or its memory names it."""
    mask = np.zeros(len(snapshot.rows), bool)
    for rows in snapshot.rows_of_episodes_touching(file):
        mask[rows] = True
    ids = (id for id, each in standing.filed.items() if any(_is_within(p, file) for p in each.card.paths))
    firsts = [row for row in map(snapshot.row_of, ids) if row is not None]
    return mask | np.isin(snapshot.rows["item"], firsts)


def searchable(snapshot: Snapshot, standing: Standing, search: Search) -> Allowed:
    """Return the filter for the rows that a search may return."""
    within = snapshot.alive
    if search.sources:
        within = np.zeros_like(within)
        within[np.concatenate([*map(snapshot.rows_in, search.sources)])] = True
    if search.file not in ("", "."):
        within = within & _about_file(snapshot, standing, search.file)

    def allowed(rows: Array) -> Array:
        records = snapshot.rows[rows]
        keep: Array = within[rows] & (records["flags"] & (NOTE | HIDDEN) != NOTE | HIDDEN)
        if not search.history:
            keep &= records["flags"] & SHELVED == 0
        if search.kinds:
            keep &= np.isin(records["kind"], [term_code(kind) for kind in search.kinds])
        if search.branch:
            keep &= records["branch"] == term_code(search.branch)
        if search.since:
            keep &= records["at"] >= search.since.timestamp()
        if search.until:
            keep &= (records["at"] <= search.until.timestamp()) & (records["at"] != 0)
        if search.as_of:
            keep &= (records["at"] <= search.as_of.timestamp()) | (records["flags"] & NOTE > 0)
        return keep

    return allowed


def keys(snapshot: Snapshot, heard: Array) -> Allowed:
    """Return the filter for the rows that a prompt may match for a pack.

    `heard` has the digests of what the conversation itself has said, and those passages are left out.
    """

    def allowed(rows: Array) -> Array:
        records = snapshot.rows[rows]
        flags = records["flags"]
        keep: Array = snapshot.alive[rows] & (flags & (HIDDEN | SHELVED) == 0)
        keep &= (flags & (TOOL | TELLTALE) != TOOL) & (flags & (NOTE | FILLER) != NOTE | FILLER)
        return keep & ~np.isin(records["digest"], heard) if len(heard) else keep

    return allowed
