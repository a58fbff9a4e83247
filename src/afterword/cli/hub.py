"""Commands for whoever runs a hub."""

import sys
from typing import Annotated, TypeVar

import msgspec
from cyclopts import App, Parameter

from afterword.cli.options import DEFAULTS, Options, say
from afterword.core.errors import UsageError
from afterword.core.extras import require_extra
from afterword.core.team import Dismissal, Invitation, Retention, Role
from afterword.core.wording import counted

T = TypeVar("T")
hub = App(name="hub", help="Run a team's hub on PostgreSQL.")
Url = Annotated[str, Parameter(env_var="AFTERWORD_DATABASE_URL", help="The URL of PostgreSQL with pgvector.")]
Days = Annotated[float | None, Parameter(help="When the token expires; by default, never.")]


def _checked(request: T) -> T:
    """Return the request if it meets its fields' constraints, which only decoding checks."""
    try:
        return msgspec.convert(msgspec.to_builtins(request), type(request))
    except msgspec.ValidationError:
        raise UsageError(
            "a name is up to 64 letters, digits, dots and dashes, and --days is above 0."
        ) from None


@hub.command
def serve(
    *,
    database_url: Url,
    port: int = 8642,
    host: str = "127.0.0.1",
    rate: float = 100,
    options: Options = DEFAULTS,
) -> None:
    """Bring the database's tables up to date, and serve until stopped.

    Parameters
    ----------
    port
        8642 by default; 0 takes a free one.
    host
        The address to listen on; loopback by default. The hub speaks plain HTTP, so put TLS in front.
    rate
        How many requests a second the hub accepts from each member, and from each address that has no valid
        token; 100 by default.
    """
    require_extra("hub", "the hub")
    if not rate > 0:
        raise UsageError("--rate must be above 0.")
    from afterword.hub import server

    def announce(url: str) -> None:
        options.show({"url": url}, [f"The hub is at {url}"])
        sys.stdout.flush()

    server.serve(database_url, host, port, rate, announce)


@hub.command
def add_member(
    workspace: str,
    name: str,
    /,
    *,
    database_url: Url,
    role: Role = "writer",
    days: Days = None,
    options: Options = DEFAULTS,
) -> None:
    """Add a member or set their role, and print a new token. The workspace is made if need be."""
    require_extra("hub", "the hub")
    from afterword.hub import database, members

    with database.opened(database_url) as connection:
        operator = members.operator(connection, workspace)
        made = members.add(connection, operator, _checked(Invitation(name, role, days)))
    options.show(made, [made.token])
    if not options.json:
        say(f"It is shown only now. {name} runs: afterword team join URL --token TOKEN", file=sys.stderr)


@hub.command
def revoke(workspace: str, name: str, /, *, database_url: Url, options: Options = DEFAULTS) -> None:
    """Revoke all of a member's tokens. What they shared stays."""
    require_extra("hub", "the hub")
    from afterword.hub import database, members

    with database.opened(database_url) as connection:
        done = members.revoke(connection, members.operator(connection, workspace), _checked(Dismissal(name)))
    options.show(done, [f"Revoked {counted(done.count, 'token')}."])


@hub.command
def keep_sessions(
    workspace: str,
    /,
    *,
    database_url: Url,
    days: float | None = None,
    forever: bool = False,
    options: Options = DEFAULTS,
) -> None:
    """Set how long a workspace keeps raw sessions, and delete what is older. Memories never expire.

    Parameters
    ----------
    days
        Delete each turn from the hub this many days after it was said.
    forever
        Keep every turn, as a new workspace does.
    """
    require_extra("hub", "the hub")
    if forever == (days is not None):
        raise UsageError("give either --days or --forever.")
    from afterword.hub import database, retention

    chosen = _checked(Retention(workspace, days))
    with database.opened(database_url) as connection:
        retention.keep_for(connection, chosen.workspace, chosen.days)
        deleted = retention.expire(connection, chosen.workspace)
    period = "for ever" if days is None else f"for {days:g} day{'s' * (days != 1)}"
    lines = [f"{workspace} keeps raw sessions {period}. Deleted {counted(deleted, 'passage')}."]
    options.show({"workspace": workspace, "days": days, "deleted": deleted}, lines)
