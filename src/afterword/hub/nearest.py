"""Finding the passages of a project whose vectors are nearest to a query's, by their sign bits.

One HNSW index holds every project's vectors, and a search of it passes over those of other projects. So it
suits a large project, while a small one is quicker to scan.
"""

from typing import NamedTuple

from afterword.hub.database import Database, Place

SCANNED = 10_000
"""A project with fewer vectors than this is scanned."""
_BREADTH = 200
"""How many candidates the index keeps while it searches. More find more of the nearest, and take longer."""
_OURS = "FROM signs WHERE workspace = %s AND project = %s AND model = %s"
_DISTANCE = "bits <~> (SELECT binary_quantize(%s::halfvec))"


class Wanted(NamedTuple):
    """Which passages to find: the `limit` nearest to a vector, among those that one embedder embedded."""

    place: Place
    model: str
    vector: str
    limit: int


def find(database: Database, wanted: Wanted) -> list[tuple[str, int]]:
    """Return the event and part of each of the nearest passages."""
    (row,) = database.execute(
        f"SELECT count(*) FROM (SELECT {_OURS} LIMIT %s) AS ours", [*wanted.place, wanted.model, SCANNED]
    )
    # The index gives up when it has passed over too many rows of other projects.
    if row[0] >= SCANNED and len(found := by_index(database, wanted)) == wanted.limit:
        return found
    return by_scan(database, wanted)


def by_scan(database: Database, wanted: Wanted) -> list[tuple[str, int]]:
    """Return exactly the nearest passages."""
    return _ordered_by(database, wanted, f"({_DISTANCE}) + 0")  # no index can order by a sum


def by_index(database: Database, wanted: Wanted) -> list[tuple[str, int]]:
    """Return passages that are nearly the nearest. There may be fewer than were wanted."""
    # From 0.8, pgvector can search on until enough rows have passed the filter.
    database.execute(
        "SELECT set_config('hnsw.iterative_scan', 'relaxed_order', true) FROM pg_extension"
        " WHERE extname = 'vector' AND extversion NOT LIKE '0.7.%'"
    )
    # Without sorting, only the index can give the order, whatever the statistics say.
    database.execute(f"SET LOCAL hnsw.ef_search = {_BREADTH}; SET LOCAL enable_sort = off")
    found = _ordered_by(database, wanted, _DISTANCE)
    database.execute("SET LOCAL enable_sort TO DEFAULT")
    return found


def _ordered_by(database: Database, wanted: Wanted, order: str) -> list[tuple[str, int]]:
    place, model, vector, limit = wanted
    query = f"SELECT event, part {_OURS} ORDER BY {order} LIMIT %s"
    return database.execute(query, [*place, model, vector, limit]).fetchall()
