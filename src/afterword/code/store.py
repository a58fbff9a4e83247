"""The graph's database: a project's parsed files, and the trees (checkouts and commits) that they make up.

A file's content is named by its git hash, so a commit's snapshot parses only the files that no other tree
has.
"""

import hashlib
import os
import posixpath
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import islice
from pathlib import Path
from sqlite3 import Connection

from afterword.code.anchors import GRAPH_FILE
from afterword.code.languages import LANGUAGES
from afterword.core import files, inputs, sqlite
from afterword.core.deadline import Deadline
from afterword.core.encodings import decode
from afterword.core.errors import AfterwordError, BadInput, Busy, NotFound, Problem
from afterword.vault.git import read_blobs, run_git

_SCHEMA = """
    CREATE TABLE blobs (
        id INTEGER PRIMARY KEY, hash TEXT, suffix TEXT, doc TEXT, line INTEGER, UNIQUE (hash, suffix)
    );
    CREATE TABLE definitions (
        blob INTEGER REFERENCES blobs ON DELETE CASCADE, qualified TEXT, name TEXT, kind TEXT,
        line INTEGER, end INTEGER, digest TEXT, signature TEXT, doc TEXT
    );
    CREATE TABLE refs (
        blob INTEGER REFERENCES blobs ON DELETE CASCADE, source TEXT, relation TEXT, qualifier TEXT, name TEXT
    );
    CREATE TABLE imports (
        blob INTEGER REFERENCES blobs ON DELETE CASCADE, module TEXT, name TEXT, alias TEXT
    );
    CREATE TABLE trees (name TEXT PRIMARY KEY, at REAL);
    CREATE TABLE files (
        tree TEXT REFERENCES trees ON DELETE CASCADE, path TEXT, blob INTEGER, stamp TEXT,
        PRIMARY KEY (tree, path)
    ) WITHOUT ROWID;
    CREATE INDEX files_by_blob ON files (blob, tree);
    CREATE INDEX definitions_by_blob ON definitions (blob);
    CREATE INDEX definitions_by_name ON definitions (name);
    CREATE INDEX refs_by_blob ON refs (blob);
    CREATE INDEX refs_by_name ON refs (name);
    CREATE INDEX imports_by_blob ON imports (blob);
    CREATE INDEX imports_by_name ON imports (name);
"""
_MOST_BYTES = 1_000_000
_MOST_FILES = 100_000
_COMMITS_KEPT = 50
_FILES_PER_TRANSACTION = 100
_SKIPPED_FOLDERS = frozenset({"node_modules", "vendor", "site-packages", "__pycache__"})
_SETTLED_NS = 50_000_000


@contextmanager
def opened(folder: Path, wait: float) -> Iterator[Connection]:
    """Open the graph's database. A damaged database is deleted, so that the next call builds it again."""
    path = files.make_folder(folder) / GRAPH_FILE
    try:
        with closing(sqlite.connect(path, [_SCHEMA], wait)) as database:
            database.executescript(
                "PRAGMA synchronous = OFF; PRAGMA secure_delete = OFF; PRAGMA cache_size = -50000"
            )
            yield database
    except sqlite3.Error as error:
        fault = sqlite.fault(path, error, "It is built anew; run this again")
        if not isinstance(fault, Busy):
            with suppress(OSError):
                sqlite.delete(path)
        raise fault from None


def _is_code(path: str) -> bool:
    is_known = posixpath.splitext(path)[1] in LANGUAGES and not path.endswith(".min.js")
    return is_known and path.isprintable() and _SKIPPED_FOLDERS.isdisjoint(path.split("/"))


def _git(root: Path, *arguments: str) -> str:
    return run_git("-C", str(root), "-c", "core.fsmonitor=false", *arguments) or ""


def _paths(root: Path) -> list[str]:
    listed = _git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")
    walked = (Path(each).relative_to(root).as_posix() for each in inputs.walk(root, tuple(LANGUAGES)))
    paths = list(islice(filter(_is_code, dict.fromkeys(listed) if any(listed) else walked), _MOST_FILES + 1))
    if len(paths) > _MOST_FILES:
        raise AfterwordError(f"{root} has over {_MOST_FILES:,} source files. Run this in one repository.")
    return paths


def _blob_id(database: Connection, hash: str, path: str) -> int | None:
    """Return the id of the row in `blobs` for this content, or None if it has not been parsed."""
    query = "SELECT id FROM blobs WHERE hash = ? AND suffix = ?"
    found: int | None = next(database.execute(query, [hash, posixpath.splitext(path)[1]]), [None])[0]
    return found


def _add(database: Connection, hash: str, path: str, data: bytes) -> int:
    """Parse and store a file's content, and return the id of its row in `blobs`.

    The row's `line` is NULL if the file parsed, the line of its syntax error if it has one, and 0 if it is
    too large or no text.
    """
    from afterword.code.parser import Parsed, parse

    suffix = posixpath.splitext(path)[1]
    parsed, line = Parsed("", [], [], []), None
    try:
        if len(data) > _MOST_BYTES:
            raise BadInput("it is too large")
        parsed = parse(decode(data).encode(), suffix)
    except BadInput as error:
        line = error.line or 0
    row = hash, suffix, parsed.doc, line
    id = database.execute("INSERT INTO blobs VALUES (NULL, ?, ?, ?, ?)", row).lastrowid
    assert id
    tables: dict[str, Sequence[tuple[object, ...]]] = {
        "definitions": parsed.definitions,
        "refs": parsed.references,
        "imports": parsed.imports,
    }
    for table, rows in tables.items():
        if rows:
            database.executemany(f"INSERT INTO {table} VALUES ({id}{', ?' * len(rows[0])})", rows)
    return id


def _read(root: Path, path: str) -> bytes | None:
    """Return a file's bytes, or None if it can't be read. A link is not followed: it could lead anywhere."""
    with suppress(OSError, BadInput):
        if not os.path.islink(root / path):
            with inputs.open_regular(root / path) as file:
                return file.read(_MOST_BYTES + 1)
    return None


def _settled(stamp: str) -> str:
    """Return the stamp to store for a file, which is "new" if the file has only just changed.

    File times advance in ticks, so such a file could change again and keep the same stamp.
    """
    times = map(int, stamp.split(":")[:2])  # on Windows, the first time is when the file was made
    return stamp if all(abs(time.time_ns() - each) > _SETTLED_NS for each in times) else "new"


def _update_file(database: Connection, root: Path, path: str, stamp: str) -> bool:
    """Store the present content of one file, and return whether it had to be parsed."""
    tree = files.printable(root)
    if not stamp or (data := _read(root, path)) is None:
        database.execute("DELETE FROM files WHERE tree = ? AND path = ?", [tree, path])
        return False
    hash = hashlib.sha1(b"blob %d\0%s" % (len(data), data), usedforsecurity=False).hexdigest()
    stamp, known = _settled(stamp), _blob_id(database, hash, path)
    row = tree, path, known or _add(database, hash, path, data), stamp
    database.execute("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?)", row)
    return not known


def update(
    database: Connection, root: Path, deadline: Deadline, only: list[str] | None = None
) -> tuple[int, int]:
    """Bring a checkout's tree up to date, or only the paths in `only`.

    Return how many files were parsed, and how many were left when the deadline passed.
    """
    tree = files.printable(root)
    known = dict(database.execute("SELECT path, stamp FROM files WHERE tree = ?", [tree]).fetchall())
    stamps = dict.fromkeys(known, "") if only is None else {}
    for path in _paths(root) if only is None else only:
        stamps[path] = files.stamp(os.path.join(root, path))
    changed = [path for path, stamp in stamps.items() if stamp != known.get(path, "")]
    parsed = 0
    for start in range(0, len(changed), _FILES_PER_TRANSACTION):
        with database:
            database.execute("BEGIN IMMEDIATE")
            _touch(database, tree)
            for done, path in enumerate(changed[start : start + _FILES_PER_TRANSACTION], start):
                if deadline.has_passed:
                    return parsed, len(changed) - done
                parsed += _update_file(database, root, path, stamps[path])
    return parsed, 0


def _touch(database: Connection, tree: str) -> None:
    database.execute(
        "INSERT INTO trees VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET at = ?2", [tree, time.time()]
    )


def commit_named(root: Path, name: str) -> str:
    """Return the id of the commit that `name` means, or an empty string if there is none."""
    return _git(root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}").strip()


def snapshot(database: Connection, root: Path, name: str) -> str:
    """Store the tree of the commit `name`, and return the commit's id, which names the tree."""
    if not (commit := commit_named(root, name)):
        raise NotFound(f"there is no commit {name[:60]!r} here. `git log` shows them.")
    if database.execute("SELECT 1 FROM trees WHERE name = ?", [commit]).fetchone():
        return commit
    listed = (line.partition("\t") for line in _git(root, "ls-tree", "-rz", commit).split("\0"))
    regular = ((path, about) for about, _, path in listed if about.startswith("100"))
    hashes = {path: about.split()[2] for path, about in regular if _is_code(path)}
    with database:
        database.execute("BEGIN IMMEDIATE")
        _touch(database, commit)
        unknown = [hash for path, hash in hashes.items() if not _blob_id(database, hash, path)]
        contents = read_blobs(root, unknown)
        for path, hash in hashes.items():
            if (blob := _blob_id(database, hash, path)) or hash in contents:
                values = commit, path, blob or _add(database, hash, path, contents[hash])
                database.execute("INSERT OR REPLACE INTO files VALUES (?, ?, ?, '')", values)
        _drop_old_commits(database)
    return commit


def _drop_old_commits(database: Connection) -> None:
    commits = "SELECT name FROM trees WHERE name NOT GLOB '*[^0-9a-f]*' ORDER BY at DESC"
    database.execute(f"DELETE FROM trees WHERE name IN ({commits} LIMIT -1 OFFSET {_COMMITS_KEPT})")
    database.execute("DELETE FROM blobs WHERE id NOT IN (SELECT blob FROM files)")


def problems(database: Connection, tree: str) -> list[str]:
    """Return a message for each file of a tree that could not be parsed."""
    query = "SELECT path, line FROM files JOIN blobs ON id = blob WHERE tree = ? AND line IS NOT NULL"
    found = []
    for path, line in database.execute(f"{query} ORDER BY path", [tree]):
        reason = "it does not parse" if line else "it is too large or no text"
        found.append(str(Problem(path, line, f"{reason}, and is skipped.")))
    return found
