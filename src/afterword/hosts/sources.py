"""A transcript is a file of JSON Lines or, named `FILE#SESSION`, one session of a database.

A host with a database exports each session as one record: `FILE.json`, or the line `FILE.jsonl#OFFSET`.
"""

import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from afterword.core import files, inputs, limits
from afterword.core.errors import BadInput, Busy, Refused
from afterword.core.inputs import Line
from afterword.hosts.records import Record, loaded

if TYPE_CHECKING:
    from afterword.hosts.host import Host

DATABASE = ".db"
DOCUMENT = ".json"
_PART = re.compile(r"(.*?\.db)#(.*)|(.*\.jsonl)#(\d+)", re.S | re.I)


def in_database(file: Path, session: str) -> str:
    return f"{file}#{session}"


def _parts(path: Path | str) -> tuple[str, str]:
    found = _PART.fullmatch(str(path))
    return (found[1] or found[3], found[2] or found[4] or "") if found else (str(path), "")


def stamp(path: Path | str) -> str:
    """Changes whenever it may have; empty if it is gone."""
    file, session = _parts(path)
    own = files.stamp(file)
    return f"{own} {files.stamp(f'{file}-wal')}" if own and session else own


def was_replaced(before: str, now: str) -> bool:
    """Hosts only append, so a file that is no longer, or another file, is read from its start."""
    if not before or not now or " " in now:
        return False
    (*_, old_size, old_inode), (*_, size, inode) = before.split(":"), now.split(":")
    return int(size) <= int(old_size) or inode != old_inode


def changed_at(path: Path | str) -> float:
    return Path(_parts(path)[0]).stat().st_mtime


def lines(host: "Host", path: Path | str, offset: int = 0, number: int = 0) -> Iterator[Line]:
    file, session = _parts(path)
    if session and host.database and file.lower().endswith(DATABASE):
        return host.database.records(Path(file), session, offset)
    if session and not file.lower().endswith(DATABASE):
        return islice(inputs.json_lines(file, int(session)), 1)
    return records(path, offset, number)


def records(path: Path | str, offset: int = 0, number: int = 0) -> Iterator[Line]:
    if str(path).lower().endswith(DOCUMENT) and (whole := _document(path)):
        return iter([Line(1, 0, 0, whole)])
    return inputs.json_lines(path, offset, number, True)


def _document(path: Path | str) -> Record:
    """Empty if it is JSON Lines by another name."""
    try:
        text = inputs.read_text(path, limits.LINE_BYTES)
    except Refused:
        limit = f"{limits.LINE_BYTES:,} bytes"
        raise BadInput(f"this export is over the limit of {limit}. Import its host's database.") from None
    if not (whole := loaded(text)) and text.lstrip().startswith("{\n"):
        raise BadInput("this export is cut short, or damaged. Export it again.")
    return whole


def rows(file: Path, query: str, values: Sequence[object] = ()) -> Iterator[sqlite3.Row]:
    address = f"{file.absolute().as_uri()}?mode=ro"
    try:
        with closing(sqlite3.connect(address, uri=True, timeout=0.2)) as database:
            database.row_factory = sqlite3.Row
            database.text_factory = lambda data: data.decode(errors="replace")
            yield from database.execute(query, values)
    except sqlite3.Error as error:
        if "locked" in str(error):
            raise Busy(f"{file} is locked by its host. Try again.") from None
        raise BadInput(f"this database can't be read as a host's history ({error}).") from None
