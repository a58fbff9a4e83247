"""Which sessions each phrase of a prompt was said in, which reveals templates. Only digests are kept."""

import json
from collections.abc import Sequence
from sqlite3 import Connection

from afterword.episodes import templates

_MOST = 40
"""Sessions for each phrase. A template has made itself known long before that."""
_AMONG = "digest IN (SELECT value FROM json_each(?))"


def _counts(database: Connection, digests: Sequence[int], but_for: str = "") -> dict[int, int]:
    query = f"SELECT digest, count(*) FROM phrases WHERE {_AMONG} AND source != ? GROUP BY digest"
    return dict(database.execute(query, [json.dumps(digests), but_for]))


def own_words(database: Connection, prompt: str, source: str) -> str:
    """Return a prompt without its templates. `source` is its session's file, indexed yet or not."""

    def counts(digests: Sequence[int]) -> dict[int, int]:
        return {digest: others + 1 for digest, others in _counts(database, digests, source).items()}

    return templates.without(prompt, counts)


def learn(database: Connection, prompt: str, source: str) -> list[str]:
    """Count a prompt's phrases. If that reveals a template, return the sessions that were indexed with it."""
    if not (digests := templates.digests(prompt)):
        return []
    known = _counts(database, digests, source)
    insert = "INSERT OR IGNORE INTO phrases VALUES (?, ?)"
    wanted = (each for each in set(digests) if known.get(each, 0) < _MOST)
    new = [each for each in wanted if database.execute(insert, [each, source]).rowcount]
    revealed = [each for each in new if known.get(each) == templates.SESSIONS - 1]
    if not revealed or own_words(database, prompt, source) == prompt:
        return []
    query = f"SELECT DISTINCT source FROM phrases WHERE {_AMONG} AND source != ?"
    return [name for (name,) in database.execute(query, [json.dumps(revealed), source])]


def forget(database: Connection, source: str) -> None:
    database.execute("DELETE FROM phrases WHERE source = ?", [source])
