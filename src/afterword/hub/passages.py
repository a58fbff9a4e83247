"""Members' raw sessions, which stay on the hub and are searched there."""

from collections import Counter
from math import log

import numpy as np

from afterword.core.team import Member, Passages, Query, Said, Stored
from afterword.gate.redaction import redact
from afterword.hub import removal
from afterword.hub.database import Database, columns
from afterword.hub.log import hold

_COMMON = 200
"""A word in this many passages finds none by itself, but counts for those that others find."""
_WORDS = 16
_CANDIDATES = 100


def _literal(vector: bytes | None) -> str | None:
    return str(np.frombuffer(vector, np.int8).tolist()) if vector and any(vector) else None


def _plain(text: str) -> str:
    return text.replace("\0", "")


def store(database: Database, member: Member, sent: Passages) -> Stored:
    """Add passages of sessions. Those that are there already, or were erased, are passed over."""
    place = member.workspace, sent.project
    texts = [_plain(redact(each.text)) for each in sent.passages]
    hold(database, member, sent.project)  # so that no erasure passes them by
    rulings = removal.rulings(removal.tombstones(database, place))
    rows = [
        (each.event, each.part, each.session, _plain(each.speaker), each.at, text, _literal(each.vector))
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
            ) ON CONFLICT DO NOTHING RETURNING workspace, project, event, part, vector
        ), signed AS (
            INSERT INTO signs SELECT workspace, project, event, part, %s, binary_quantize(vector) FROM new
            WHERE vector IS NOT NULL
        ) SELECT count(*) FROM new""",
        [*place, member.name, *columns(rows), sent.model],
    )
    return Stored(row[0])


def _quoted(word: str) -> str:
    """As a tsquery."""
    escaped = word.replace("\\", "\\\\").replace("'", "''")
    return f"'{escaped}'"


def _by_words(database: Database, asked: Query) -> tuple[dict[str, float], list[tuple[str, int]]]:
    """Each word's rarity, and the passages that have the rarest or have them all."""
    lexemes = database.execute(
        "SELECT unnest(tsvector_to_array(to_tsvector('english', %s)))", [_plain(asked.text)]
    )
    words = {word: _quoted(word) for (word,) in lexemes.fetchmany(_WORDS)}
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
    """The passages that fit best, by their share of the query's rarest words plus their cosine with it."""
    place = member.workspace, asked.project
    rarity, keys = _by_words(database, asked)
    if vector := _literal(asked.vector):
        keys += database.execute(
            "SELECT event, part FROM signs WHERE workspace = %s AND project = %s AND model = %s"
            " ORDER BY bits <~> (SELECT binary_quantize(%s::halfvec)) LIMIT %s",
            [*place, asked.model, vector, _CANDIDATES],
        )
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
    total = sum(rarity.values()) or 1
    found = []
    for id, author, session, speaker, at, text, words, cosine in rows:
        score = sum(rarity.get(word, 0) for word in words) / total + (cosine or 0)
        found.append(Said(id, author, session, speaker, at, text, score))
    return sorted(found, key=lambda each: (-each.score, each.id))[: asked.k]
