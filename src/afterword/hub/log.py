"""Each project's log of changes, and its objects.

A writer locks the project's row until it commits. So sequence numbers are committed in order and with no gap,
and a reader who asks for the entries after the last one that it has can miss none.
"""

from collections.abc import Sequence

import msgspec

from afterword.core.team import BODY_BYTES, Change, Fetch, Fetched, Logged, Member, Pull, Pulled, Push, Stored
from afterword.hub import admission, members, removal, retention
from afterword.hub.database import Database, Denied, Place, columns

_PAGE_ENTRIES = 2000
_CHANGE = msgspec.json.Decoder(Change)
_Admitted = Sequence[tuple[Change, bool]]
"""Changes, each with whether it waits for a reviewer."""


def lock_project(database: Database, member: Member, project: str) -> int:
    """Lock the project's row until the transaction ends, creating it if need be. Return the log's length."""
    (row,) = database.execute(
        "INSERT INTO projects VALUES (%s, %s)"
        " ON CONFLICT (workspace, project) DO UPDATE SET length = projects.length RETURNING length",
        [member.workspace, project],
    )
    return int(row[0])


def _new_changes(database: Database, member: Member, sent: Push) -> list[Change]:
    """Return the changes that the hub does not have yet, after checking that they continue their chain."""
    rows = database.execute(
        "SELECT hash FROM entries WHERE workspace = %s AND project = %s AND hash = ANY(%s)",
        [member.workspace, sent.project, [each.hash for each in sent.changes]],
    )
    known = {hash for (hash,) in rows}
    if not (new := [each for each in sent.changes if each.hash not in known]):
        return []
    (last,) = database.execute(
        "SELECT hash FROM entries WHERE workspace = %s AND project = %s AND replica = %s AND author = %s"
        " ORDER BY seq DESC LIMIT 1",
        [member.workspace, sent.project, new[0].replica, member.name],
    ).fetchone() or ("",)
    for each in new:
        if each.sealed().hash != each.hash:
            raise Denied(400, f"the change {each.hash[:12]} does not match its digest. Nothing was stored.")
        if (each.prev, each.replica) != (last, new[0].replica):
            raise Denied(409, f"the chain is broken at {each.hash[:12]}. Nothing was stored. Sync again.")
        last = each.hash
    return new


def _store_entries(database: Database, place: Place, author: Member, length: int, changes: _Admitted) -> None:
    rows = [
        (seq, each.hash, each.replica, each.op, each.id, each.object, waits, msgspec.json.encode(each))
        for seq, (each, waits) in enumerate(changes, length + 1)
    ]
    database.execute(
        "INSERT INTO entries"
        " (workspace, project, author, role, seq, hash, replica, op, memory, object, waits, change)"
        " SELECT %s, %s, %s, %s, * FROM unnest(%b::bigint[], %b::text[], %b::text[], %b::text[], %b::text[],"
        " %b::text[], %b::boolean[], %b::bytea[])",
        [*place, author.name, author.role, *columns(rows)],
    )
    database.execute(
        "UPDATE projects SET length = %s WHERE workspace = %s AND project = %s", [length + len(rows), *place]
    )


def _store_objects(
    database: Database, place: Place, author: str, data: dict[str, str], changes: _Admitted
) -> None:
    rows = [
        (each.object, each.id, data[each.object].encode(), author if waits else "")
        for each, waits in changes
        if each.op == "put"
    ]
    if rows:
        database.execute(
            "INSERT INTO objects SELECT %s, %s, *"
            " FROM unnest(%b::text[], %b::text[], %b::bytea[], %b::text[])"
            " ON CONFLICT DO NOTHING",
            [*place, *columns(rows)],
        )


def _publish_approved(database: Database, place: Place, changes: Sequence[Change]) -> None:
    """Let every member read the objects of the versions that these changes approve."""
    if approved := [hash for each in changes if each.op == "approve" for hash in each.parents]:
        database.execute(
            "UPDATE objects o SET only_for = '' FROM entries e WHERE e.workspace = %s AND e.project = %s"
            " AND e.hash = ANY(%s) AND (o.workspace, o.project, o.name) = (e.workspace, e.project, e.object)",
            [*place, approved],
        )


def push(database: Database, member: Member, sent: Push) -> Stored:
    """Append changes to a project's log: all of them or none. Sending a change again does nothing."""
    length = lock_project(database, member, sent.project)
    if not (new := _new_changes(database, member, sent)):
        return Stored(0)
    place = member.workspace, sent.project
    admitted = list(zip(new, admission.admit(database, member, sent, new), strict=True))
    _store_entries(database, place, member, length, admitted)
    _store_objects(database, place, member.name, sent.objects, admitted)
    _publish_approved(database, place, new)
    removal.carry_out(database, place, new)
    return Stored(len(new))


def pull(database: Database, member: Member, asked: Pull) -> Pulled:
    """Return the next page of a project's log. An empty page is the end."""
    rows = database.execute(
        "SELECT seq, change, author, at, waits, role FROM entries"
        " WHERE workspace = %s AND project = %s AND seq >= %s ORDER BY seq LIMIT %s",
        [member.workspace, asked.project, asked.after, _PAGE_ENTRIES],
        binary=True,
    )
    page = [Logged(seq, _CHANGE.decode(change), *rest) for seq, change, *rest in rows]
    if asked.after and not (page and page[0].change.hash == asked.last):
        return msgspec.structs.replace(pull(database, member, Pull(asked.project)), is_anew=True)
    return Pulled(page[1:] if asked.after else page, turns_since=retention.cutoff(database, member.workspace))


def fetch(database: Database, member: Member, asked: Fetch) -> Fetched:
    """Return objects by name, except erased ones and those awaiting a review that the caller may not read."""
    is_reviewer = members.has_role(member, "reviewer")
    rows = database.execute(
        "SELECT name, place, CASE WHEN sum(length(data)) OVER (ORDER BY place) <= %s THEN data END"
        " FROM unnest(%s::text[]) WITH ORDINALITY AS asked (name, place) JOIN objects USING (name)"
        " WHERE workspace = %s AND project = %s AND (only_for IN ('', %s) OR %s)",
        [BODY_BYTES, asked.names, member.workspace, asked.project, member.name, is_reviewer],
        binary=True,
    ).fetchall()
    looked_at = min((place - 1 for _, place, data in rows if data is None), default=len(asked.names))
    return Fetched({name: data.decode() for name, _, data in rows if data}, looked_at)
