"""Members' raw sessions, which stay on the hub and are searched there."""

from collections import Counter
from math import log

import numpy as np

from afterword.core.team import Member, Passages, Query, Said, Stored
from afterword.core.times import now
from afterword.gate.redaction import redact
from afterword.hub import nearest, ranking, removal, retention
from afterword.hub.database import Database, columns
from afterword.hub.log import lock_project

_COMMON = 200
"""A word in this many passages is too common to select candidates, but still adds to their scores."""
_QUERY_WORDS = 16
_CANDIDATES = 100


def _halfvec(vector: bytes | None) -> str | None:
    """Return a vector as a PostgreSQL literal, or None if it is missing or all zeros."""
    return str(np.frombuffer(vector, np.int8).tolist()) if vector and any(vector) else None


def _no_nul(text: str) -> str:
    """Return the text without NUL characters, which PostgreSQL can't store."""
    return text.replace("\0", "")


def store(database: Database, member: Member, sent: Passages) -> Stored:
    """Add passages of sessions, skipping any that the hub already has, or that are erased or expired."""
    place = member.workspace, sent.project
    texts = [_no_nul(redact(each.text)) for each in sent.passages]
    lock_project(database, member, sent.project)  # Otherwise a concurrent erasure could miss these passages.
    rulings = removal.rulings(removal.tombstones(database, place))
    rows = [
        (each.event, each.part, each.session, _no_nul(each.speaker), each.at, text, _halfvec(each.vector))
        for each, text in zip(sent.passages, texts, strict=True)
        if rulings.erased_ids.isdisjoint((each.event, each.session)) and not rulings.erased_values.find(text)
    ]
    if not rows:
        return Stored(0)
    (row,) = database.execute(
        """WITH new AS (
            INSERT INTO passages (workspace, project, author, event, part, session, speaker, at, text, vector)
            SELECT %s, %s, %s, * FROM unnest(
                %s::text[], %s::smallint[], %s::text[], %s::text[], %s::timestamptz[], %s::text[],
                %s::halfvec[]
            ) AS sent (event, part, session, speaker, at)
            WHERE (sent.at < %s) IS NOT TRUE
                AND NOT EXISTS (SELECT FROM expired WHERE (workspace, project, event) = (%s, %s, sent.event))
            ON CONFLICT DO NOTHING RETURNING workspace, project, event, part, vector
        ), signed AS (
            INSERT INTO signs SELECT workspace, project, event, part, %s, binary_quantize(vector) FROM new
            WHERE vector IS NOT NULL
        ) SELECT count(*) FROM new""",
        [
            *place,
            member.name,
            *columns(rows),
            retention.cutoff(database, member.workspace),
            *place,
            sent.model,
        ],
    )
    return Stored(row[0])


def _quoted(word: str) -> str:
    """Return a word quoted for use in a tsquery."""
    escaped = word.replace("\\", "\\\\").replace("'", "''")
    return f"'{escaped}'"


def _by_words(database: Database, asked: Query) -> tuple[dict[str, float], list[tuple[str, int]]]:
    """Return the rarity of each word in the query, and the keys of the best passages by words.

    Passages that have all the words come first, and then those that have the rarest.
    """
    lexemes = database.execute(
        "SELECT unnest(tsvector_to_array(to_tsvector('english', %s)))", [_no_nul(asked.text)]
    )
    words = {word: _quoted(word) for (word,) in lexemes.fetchmany(_QUERY_WORDS)}
    if not words:
        return {}, []
    all_words = " & ".join(words.values())
    queries = [*words.values(), all_words]
    rows = database.execute(
        "SELECT query, event, part"
        " FROM (SELECT DISTINCT unnest(%s::text[])) AS q (query), holding(%s, query, %s)",
        [queries, asked.project, _COMMON],
    ).fetchall()
    counts = Counter(query for query, *_ in rows)
    rarity = {query: log(1 + 2 * _COMMON / (1 + counts[query])) for query in queries}
    scores = Counter[tuple[str, int]]()
    for query, event, part in rows:
        if query == all_words:
            scores[event, part] += 1000
        elif counts[query] < _COMMON:
            scores[event, part] += round(100 * rarity[query])
    best = [key for key, _ in scores.most_common(_CANDIDATES)]
    return {word: rarity[query] for word, query in words.items()}, best


def search(database: Database, member: Member, asked: Query) -> list[Said]:
    """Return the passages that best match a query, by their words and their vectors."""
    place = member.workspace, asked.project
    rarity, keys = _by_words(database, asked)
    if vector := _halfvec(asked.vector):
        keys += nearest.find(database, nearest.Wanted(place, asked.model, vector, _CANDIDATES))
    if not keys:
        return []
    rows = database.execute(
        """SELECT found.* FROM (SELECT %s::text, %s::halfvec) AS asked (model, vector),
        unnest(%s::text[], %s::smallint[]) AS wanted (event, part), LATERAL (
            SELECT event, author, session, speaker, at, text, tsvector_to_array(words),
                CASE WHEN signs.model = asked.model THEN 1 - (passages.vector <=> asked.vector) END
            FROM passages LEFT JOIN signs USING (workspace, project, event, part)
            WHERE (workspace, project, event, part) = (%s, %s, wanted.event, wanted.part)
            LIMIT 1 -- which makes it one lookup for each, whatever the statistics say
        ) AS found""",
        [asked.model, vector, *columns(list(dict.fromkeys(keys))), *place],
    )
    found = [
        ranking.Candidate(Said(id, author, session, speaker, at, text, 0), words, cosine or 0)
        for id, author, session, speaker, at, text, words, cosine in rows
    ]
    return ranking.ranked(found, asked.text, rarity, now())[: asked.k]
