"""A project's tombstones, and deleting what they reach."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

import msgspec

from afterword.hub.database import Database
from afterword.model.errors import BadInput
from afterword.model.team import Change, Text
from afterword.model.times import now
from afterword.vault import notes
from afterword.vault.journal import Entry
from afterword.vault.rulings import Rulings, is_event

Place = tuple[str, str]
"""A workspace and a project."""


def rulings(changes: Iterable[Change]) -> Rulings:
    found, who = Rulings(), {"batch": "", "author": "", "role": "", "channel": ""}
    for each in changes:
        found.fold(msgspec.convert(msgspec.to_builtins(each) | who | {"at": now()}, Entry))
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
    erased, where = (
        rulings(each for each in changes if each.op == "erase"),
        "WHERE workspace = %s AND project = %s",
    )
    ids = [
        *erased.erased_ids,
        *(id for each in changes if each.op == "forget" for id in each.ids if is_event(id)),
    ]
    if values := erased.erased_values:
        with database.cursor("objects") as rows:
            rows.execute(f"SELECT name, data FROM objects {where}", place)
            ids += [name for name, data in rows if values.find(said(data))]
        with database.cursor("turns") as rows:
            rows.execute(
                f"SELECT event, string_agg(text, ' ' ORDER BY part) FROM passages {where} GROUP BY event",
                place,
            )
            ids += [event for event, text in rows if values.find(text)]
    if ids:
        database.execute(
            f"DELETE FROM objects {where} AND (name = ANY(%s) OR memory = ANY(%s))", [*place, ids, ids]
        )
        database.execute(
            f"DELETE FROM passages {where} AND (event = ANY(%s) OR session = ANY(%s))", [*place, ids, ids]
        )
