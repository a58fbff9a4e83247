"""Finding which sessions' files have grown, without looking at each of them."""

from afterword.core import files
from afterword.index.catalog import Chains, State
from afterword.vault import appends, journal
from afterword.vault.scope import Scope

_LEAVE_SESSIONS = ("put", "refuse")
"""The common journal entries that come with no change to a session's file."""
_MOST_BYTES = 100_000


def chains_of(scope: Scope) -> Chains:
    """Return how far each of a scope's journal files has been read."""
    return {name: (chain.offset, chain.last) for name, chain in scope.journal.chains.items()}


def grown(scope: Scope, state: State, folders: str) -> list[str] | None:
    """Return the files that have grown since `state`, or None if anything else may have changed.

    `folders` is the present stamp of the session folders. Every new journal entry, and every change to that
    stamp, must be accounted for by a noted append.
    """
    chains = chains_of(scope)
    if not state.sessions or state.chains.keys() != chains.keys():
        return None
    hashes = set()
    for name, (start, last) in state.chains.items():
        end, newest = chains[name]
        if not 0 <= end - start <= _MOST_BYTES:
            return None
        for offset, line in files.whole_lines(scope.journal.folder / name, start) if end > start else ():
            if offset > end:
                break
            if not (entry := journal.decode(line)) or entry.prev != last:
                return None
            last = entry.hash
            if entry.op not in _LEAVE_SESSIONS:
                hashes.add(entry.hash)
        if last != newest:
            return None
    stamp, names = state.folders, []
    for append in appends.noted(scope, hashes):
        if append.before != stamp:
            return None
        stamp = append.after
        names += append.names
        hashes.discard(append.entry)
    return None if hashes or stamp != folders else [*dict.fromkeys(names)]
