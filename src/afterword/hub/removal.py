"""Reading a project's tombstones, and deleting the objects and passages that they cover."""

from collections.abc import Generator, Iterable, Sequence
from contextlib import suppress

import msgspec

from afterword.core.errors import BadInput
from afterword.core.records import Note
from afterword.core.team import Change, Text
from afterword.core.times import now
from afterword.core.values import Values
from afterword.hub.database import Database, Place
from afterword.vault import notes
from afterword.vault.journal import Entry
from afterword.vault.rulings import Rulings, is_event

_NOBODY = {"batch": "", "author": "", "role": "", "channel": ""}
_WHERE = "WHERE workspace = %s AND project = %s"


def rulings(changes: Iterable[Change]) -> Rulings:
    """Return the `Rulings` that a vault would have if these changes were entries of its journal."""
    found = Rulings()
    for each in changes:
        found.fold(msgspec.convert(msgspec.to_builtins(each) | _NOBODY | {"at": now()}, Entry))
    return found


def tombstones(database: Database, place: Place) -> list[Change]:
    """Return the project's rejections, erasures and lifts, oldest first."""
    rows = database.execute(
        f"SELECT change FROM entries {_WHERE} AND op IN ('reject', 'erase', 'lift') ORDER BY seq", place
    )
    return [msgspec.json.decode(change, type=Change) for (change,) in rows]


def values_of(change: Change) -> Values[Entry]:
    """Return the value that a rejection or an erasure bars, ready to be looked for."""
    return rulings([change]).values


def note_in(data: bytes) -> Note | None:
    """Return the memory in an object, or None if it can't be read."""
    with suppress(BadInput):
        return notes.parse(msgspec.json.decode(data, type=Text).markdown, "note")
    return None


def stated_text(data: bytes) -> str:
    """Return the text of an object that tombstones are matched against."""
    return note.said if (note := note_in(data)) else msgspec.json.decode(data, type=Text).markdown


def texts(database: Database, place: Place) -> Generator[tuple[str, str], None, None]:
    """Yield the name and text of each of the project's objects, and the id and text of each of its turns."""
    with database.cursor("objects") as rows:
        rows.execute(f"SELECT name, data FROM objects {_WHERE}", place)
        yield from ((name, stated_text(data)) for name, data in rows)
    with database.cursor("turns") as rows:
        rows.execute(
            f"SELECT event, string_agg(text, ' ' ORDER BY part) FROM passages {_WHERE} GROUP BY event", place
        )
        yield from rows


def carry_out(database: Database, place: Place, changes: Sequence[Change]) -> None:
    """Delete the objects and passages that these changes erase.

    A forgotten turn is deleted just as an erased one is, since the hub keeps no history of turns.
    """
    erased = rulings(each for each in changes if each.op == "erase")
    forgotten = (id for each in changes if each.op == "forget" for id in each.ids if is_event(id))
    ids = [*erased.erased_ids, *forgotten]
    if values := erased.erased_values:
        ids += [name for name, text in texts(database, place) if values.find(text)]
    if ids:
        database.execute(
            f"DELETE FROM objects {_WHERE} AND (name = ANY(%s) OR memory = ANY(%s))", [*place, ids, ids]
        )
        database.execute(
            f"DELETE FROM passages {_WHERE} AND (event = ANY(%s) OR session = ANY(%s))", [*place, ids, ids]
        )
