"""Past recalls with what became of their candidates, for a variant to rank again."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from sqlite3 import Connection, Row

import msgspec

from afterword.experiments.activation import History
from afterword.experiments.variants import Occasion
from afterword.ledger.recalls import Candidate, is_rankable
from afterword.vault.sqlite import AMONG, listed


@dataclass(frozen=True, slots=True)
class Example:
    occasion: Occasion
    variant: str
    rival: str
    delivered: list[int]
    """Places among the candidates, as below."""
    outcomes: set[int]
    """Those used within the window."""
    credited: set[int]
    """Of those, the ones whose use speaks for this recall and no other."""


def candidate_of(row: Row) -> Candidate:
    return Candidate(**{name: row[name] for name in Candidate._fields})._replace(
        features=msgspec.json.decode(row["features"])
    )


def load(
    database: Connection, projects: Sequence[str], window: float, chosen: str, values: Sequence[object]
) -> Iterator[Example]:
    """Oldest first. `chosen` is a query for the recalls' numbers."""
    history = History(database, projects)
    rows = database.execute(
        f"""SELECT c.*, r.at, r.variant, r.rival FROM recalls r JOIN candidates c ON recall = number
            WHERE number IN ({chosen}) AND +project {AMONG} ORDER BY number, rank""",
        [*values, listed(projects)],
    )
    for _, group in groupby(rows, lambda row: row["recall"]):
        if not (pairs := [(row, each) for row in group if is_rankable(each := candidate_of(row))]):
            continue
        some, first = list(enumerate(row for row, _ in pairs)), pairs[0][0]
        outcomes = {
            place for place, row in some if row["used_after"] is not None and row["used_after"] <= window
        }
        credited = {place for place, row in some if row["opened"] or row["cited"] or row["consumed"]}
        yield Example(
            Occasion([each for _, each in pairs], history, first["session"], first["at"]),
            first["variant"],
            first["rival"],
            [place for place, row in some if row["delivered"]],
            outcomes,
            outcomes & credited,
        )


def with_outcomes(
    database: Connection, projects: Sequence[str], window: float, since: float = 0
) -> list[Example]:
    chosen = "SELECT recall FROM candidates WHERE used_after <= ?"
    found = load(database, projects, window, chosen, [window])
    return [each for each in found if each.outcomes and each.occasion.at >= since]
