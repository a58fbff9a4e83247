"""A project's tombstones, and deleting what they reach."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

import msgspec

from afterword.core.errors import BadInput
from afterword.core.team import Change, Text
from afterword.core.times import now
from afterword.hub.database import Database, Place
from afterword.vault import notes
from afterword.vault.journal import Entry
from afterword.vault.rulings import Rulings, is_event

_NOBODY = {"batch": "", "author": "", "role": "", "channel": ""}
_WHERE = "WHERE workspace = %s AND project = %s"


def rulings(changes: Iterable[Change]) -> Rulings:
    """As a vault would hold them, if they were entries of its journal."""
    found = Rulings()
    for each in changes:
        found.fold(msgspec.convert(msgspec.to_builtins(each) | _NOBODY | {"at": now()}, Entry))
    return found


def tombstones(database: Database, place: Place) -> list[Change]:
    rows = database.execute(
        "SELECT change FROM entries WHERE workspace = %s AND project = %s"
        " AND op IN ('reject', 'erase', 'lift') ORDER BY seq",
        place,
    )
    return [msgspec.json.decode(change, type=Change) for (change,) in rows]


def said(data: bytes) -> str:
    markdown = msgspec.json.decode(data, type=Text).markdown
    with suppress(BadInput):
        return notes.parse(markdown, "note").said
    return markdown


def carry_out(database: Database, place: Place, changes: Sequence[Change]) -> None:
    """A forgotten turn goes as an erased one does, since the hub keeps no history of turns."""
    erased = rulings(each for each in changes if each.op == "erase")
    forgotten = (id for each in changes if each.op == "forget" for id in each.ids if is_event(id))
    ids = [*erased.erased_ids, *forgotten]
    if values := erased.erased_values:
        with database.cursor("objects") as rows:
            rows.execute(f"SELECT name, data FROM objects {_WHERE}", place)
            ids += [name for name, data in rows if values.find(said(data))]
        with database.cursor("turns") as rows:
            rows.execute(
                f"SELECT event, string_agg(text, ' ' ORDER BY part) FROM passages {_WHERE} GROUP BY event",
                place,
            )
            ids += [event for event, text in rows if values.find(text)]
    if ids:
        database.execute(
            f"DELETE FROM objects {_WHERE} AND (name = ANY(%s) OR memory = ANY(%s))", [*place, ids, ids]
        )
        database.execute(
            f"DELETE FROM passages {_WHERE} AND (event = ANY(%s) OR session = ANY(%s))", [*place, ids, ids]
        )
