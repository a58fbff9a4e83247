"""The record of which sessions each phrase of a prompt was said in.

A phrase that recurs in several sessions reveals a template. Only the digests of phrases are kept.
"""

from collections.abc import Sequence
from sqlite3 import Connection

from afterword.core.sqlite import AMONG, listed
from afterword.episodes import templates

_SESSIONS_PER_PHRASE = 40
"""No more sessions than this are recorded for a phrase. A template is recognised long before that."""


def _counts(database: Connection, digests: Sequence[int], source: str) -> dict[int, int]:
    """Return, for each digest, how many sessions other than `source` have it."""
    query = f"SELECT digest, count(*) FROM phrases WHERE digest {AMONG} AND source != ? GROUP BY digest"
    return dict(database.execute(query, [listed(digests), source]))


def own_words(database: Connection, prompt: str, source: str) -> str:
    """Return a prompt without its templates. `source` is its session's file, which need not be indexed."""

    def counts(digests: Sequence[int]) -> dict[int, int]:
        return {digest: others + 1 for digest, others in _counts(database, digests, source).items()}

    return templates.without(prompt, counts)


def learn(database: Connection, prompt: str, source: str) -> list[str]:
    """Record a prompt's phrases. If they reveal a template, return the other sessions that contain it."""
    if not (digests := templates.digests(prompt)):
        return []
    known = _counts(database, digests, source)
    insert = "INSERT OR IGNORE INTO phrases VALUES (?, ?)"
    wanted = (each for each in set(digests) if known.get(each, 0) < _SESSIONS_PER_PHRASE)
    new = [each for each in wanted if database.execute(insert, [each, source]).rowcount]
    revealed = [each for each in new if known.get(each) == templates.SESSIONS - 1]
    if not revealed or own_words(database, prompt, source) == prompt:
        return []
    query = f"SELECT DISTINCT source FROM phrases WHERE digest {AMONG} AND source != ?"
    return [name for (name,) in database.execute(query, [listed(revealed), source])]


def forget(database: Connection, source: str) -> None:
    database.execute("DELETE FROM phrases WHERE source = ?", [source])
