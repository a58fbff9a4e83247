"""Workspaces, their members and their tokens. A token is WORKSPACE:SECRET, and only its digest is kept."""

import secrets

import msgspec

from afterword.core.errors import UsageError
from afterword.core.team import (
    Dismissal,
    Invitation,
    Member,
    Name,
    Nothing,
    Role,
    Stored,
    Token,
    digest_of,
    outranks,
)
from afterword.hub.database import Database, Denied, enter


def operator(database: Database, workspace: str) -> Member:
    """Enter a workspace as the hub's operator, who has the database's password. Return an admin member."""
    try:
        enter(database, msgspec.convert(workspace, Name))
    except msgspec.ValidationError:
        raise UsageError("a workspace's name is up to 64 letters, digits, dots and dashes.") from None
    return Member(workspace, "", "admin")


def authenticate(database: Database, token: str) -> Member:
    """Enter the token's workspace, and return its member. Raise `Denied` if the token is not valid."""
    workspace = token.partition(":")[0]
    enter(database, workspace)
    row = database.execute(
        "SELECT name, role, expires < now(), revoked IS NOT NULL FROM tokens t"
        " JOIN members m ON (m.workspace, m.name) = (t.workspace, t.member)"
        " WHERE t.workspace = %s AND digest = %s",
        [workspace, digest_of(token.encode())],
    ).fetchone()
    if not row:
        raise _bad_token("is not known")
    name, role, has_expired, is_revoked = row
    if is_revoked or has_expired:
        raise _bad_token("was revoked" if is_revoked else "has expired")
    return Member(workspace, name, role)


def _bad_token(fault: str) -> Denied:
    return Denied(401, f"this token {fault}. Ask an admin for a new one, and run `afterword team join`.")


def has_role(member: Member, role: Role) -> bool:
    """Return whether the member has this role or a higher one."""
    return not outranks(role, member.role)


def require(member: Member, role: Role) -> None:
    if not has_role(member, role):
        raise Denied(403, f"this takes the role {role}, and {member.name} has {member.role}. Ask an admin.")


def whoami(database: Database, member: Member, _: Nothing) -> Member:
    """Return the member whose token this is."""
    return member


def list_members(database: Database, member: Member, _: Nothing) -> list[Member]:
    """Return the members who have a valid token."""
    rows = database.execute(
        "SELECT DISTINCT m.workspace, name, role FROM members m"
        " JOIN tokens t ON (m.workspace, m.name) = (t.workspace, t.member)"
        " WHERE m.workspace = %s AND revoked IS NULL AND (expires IS NULL OR expires > now()) ORDER BY name",
        [member.workspace],
    )
    return [Member(*row) for row in rows]


def add(database: Database, member: Member, new: Invitation) -> Token:
    """Add a member or set their role, and return a new token for them. Their other tokens stay valid."""
    token = f"{member.workspace}:{secrets.token_urlsafe(32)}"
    database.execute(
        "INSERT INTO members VALUES (%s, %s, %s)"
        " ON CONFLICT (workspace, name) DO UPDATE SET role = excluded.role",
        [member.workspace, new.name, new.role],
    )
    database.execute(
        "INSERT INTO tokens VALUES (%s, %s, %s, now() + %s::float * interval '1 day')",
        [member.workspace, digest_of(token.encode()), new.name, new.days],
    )
    return Token(token)


def revoke(database: Database, member: Member, gone: Dismissal) -> Stored:
    """Revoke all of a member's tokens."""
    done = database.execute(
        "UPDATE tokens SET revoked = now() WHERE workspace = %s AND member = %s AND revoked IS NULL",
        [member.workspace, gone.name],
    )
    if not done.rowcount:
        raise Denied(404, f"{gone.name} has no token in {member.workspace}. Check the name.")
    return Stored(done.rowcount)
