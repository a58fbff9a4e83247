"""Commands for sharing with a team."""

from collections.abc import Iterator
from functools import partial
from typing import Annotated

from cyclopts import App, Parameter

from afterword.cli.options import DEFAULTS, Options, Text, TopK
from afterword.core.team import Preview, Reviewed, Synced, TeamStatus, what_leaves, when_it_leaves
from afterword.core.text import one_line
from afterword.core.times import local_day, local_minute
from afterword.core.wording import counted

team = App(name="team", help="Share this project's memory through your team's hub.")
Workspace = Annotated[str, Parameter(name="--team", help="The team's workspace, if you are in several.")]
_MEMORIES_SHOWN = 40


@team.command
def join(
    url: str, /, *, token: Annotated[str, Parameter(env_var="AFTERWORD_TOKEN")], options: Options = DEFAULTS
) -> None:
    """Join a team. Nothing leaves until you share a project."""
    with options.memory() as memory:
        member = memory.join_team(url, token)
    joined = f"You are {member.name} in {member.workspace}, with the role {member.role}."
    options.show(member, [f"{joined} Next, in a project: afterword team share"])


def _preview_lines(found: Preview) -> Iterator[str]:
    yield f"To {found.workspace} at {found.url}, as {found.name}:"
    yield from (f"  {id}  {title}" for id, title in list(found.memories.items())[:_MEMORIES_SHOWN])
    leaving = counted(len(found.memories), "memory", "memories")
    if len(found.memories) > _MEMORIES_SHOWN:
        leaving += " (--json lists them all)"
    if found.events:
        leaving += f", and {found.events:,} turns and tool calls"
    yield f"{leaving}. Staying here: {found.kept:,}."
    yield "What you share, a teammate can edit or erase, here too. What stays here is out of their reach."


@team.command
def share(
    *,
    which: Workspace = "",
    name: str = "",
    summaries: bool = False,
    sessions: bool = False,
    background: bool = False,
    off: bool = False,
    dry_run: bool = False,
    options: Options = DEFAULTS,
) -> None:
    """Let this project's memories go to the team, now and from now on. It replaces any earlier choice.

    Parameters
    ----------
    name
        The project's name on the hub; by default, its git remote.
    summaries
        Share sessions' summaries too.
    sessions
        Share raw sessions too, past ones included. They stay on the hub, and are searched there.
    background
        Sync unasked, when a session starts and ends.
    off
        Stop sharing. What has left stays with the team.
    dry_run
        Only show what would leave.
    """
    if off:
        _stop_sharing(options, dry_run=dry_run)
        return
    with options.memory() as memory:
        choose = partial(
            memory.share, team=which, name=name, summaries=summaries, sessions=sessions, background=background
        )
        preview = choose(dry_run=True)
        if dry_run:
            options.show(preview, _preview_lines(preview))
            return
        options.confirm_as_person(_preview_lines(preview), "Share these, and all such that follow?")
        found = choose()
    options.show(found, [f"Shared as {found.name}. Next: afterword team sync"])


def _stop_sharing(options: Options, *, dry_run: bool) -> None:
    if dry_run:
        options.show({"shared": True}, ["Nothing would leave."])
        return
    with options.memory() as memory:
        memory.unshare()
    options.show({"shared": False}, ["Nothing more will leave."])


def _sync_lines(done: Synced) -> Iterator[str]:
    passages = f" and {counted(done.passages, 'passage')}" if done.passages else ""
    yield f"Sent {counted(done.sent, 'change')}{passages}; received {done.received:,}."
    if done.held:
        yield f"{len(done.held)} wait for you: afterword review"


def _show_sync(options: Options, done: Synced) -> None:
    options.show(done, _sync_lines(done))


@team.command
def sync(*, options: Options = DEFAULTS) -> None:
    """Send new changes to the hub, and fetch the team's."""
    with options.memory() as memory:
        _show_sync(options, memory.sync_team())


def _status_lines(found: TeamStatus) -> Iterator[str]:
    if not found.workspace:
        step = "share" if found.teams else "join URL --token TOKEN"
        yield f"This project's memory stays on this machine. To change that: afterword team {step}"
        return
    what = what_leaves(summaries=found.summaries, sessions=found.sessions)
    yield f"Team     {found.workspace} at {found.url}, as {found.name}"
    yield f"Shares   {what}, {when_it_leaves(background=found.background)}"
    yield f"Decided  in {found.decided_by}"
    when = local_minute(found.synced) if found.synced else "never"
    yield f"Synced   {when}; {found.unsent:,} to send"
    if found.fault:
        yield f"Fault    {found.fault}"


@team.default
@team.command
def status(*, options: Options = DEFAULTS) -> None:
    """Say where this project's memory goes, and how the last sync went."""
    with options.memory() as memory:
        found = memory.team_status()
    options.show(found, _status_lines(found))


@team.command
def members(*, which: Workspace = "", options: Options = DEFAULTS) -> None:
    """List the team's members and their roles."""
    with options.memory() as memory:
        found = memory.team_members(which)
    options.show({"members": found}, (f"{each.name}  {each.role}" for each in found))


@team.command
def search(query: Text, /, *, k: TopK = 10, options: Options = DEFAULTS) -> None:
    """Search the raw sessions on the hub. Shared memories are found by plain `search`."""
    with options.memory() as memory:
        found = memory.search_team(query, k)
    lines = [f"{each.id}  {each.author}'s {each.speaker}: {one_line(each.text, 300)}" for each in found]
    options.show({"hits": found}, lines or ["Nothing found."])


def _version_text(each: Reviewed) -> str:
    head = f"{each.version}  {each.id} by {each.author}, {local_day(each.at)}: {each.status}"
    if each.successes or each.failures:
        head += f"; went well {each.successes} times and badly {each.failures}"
    return f"{head}\n{each.diff}"


@team.command
def review(*, all: bool = False, options: Options = DEFAULTS) -> None:
    """Show the rules and skills that wait for a reviewer; with --all, every version and how its uses went."""
    with options.memory() as memory:
        found = [each for each in memory.team_review() if all or each.status == "waiting"]
    options.show({"versions": found}, [*map(_version_text, found)] or ["Nothing waits."])


@team.command
def approve(version: str, /, *, options: Options = DEFAULTS) -> None:
    """Let another member's version of a rule or skill reach everyone."""
    with options.memory() as memory:
        _show_sync(options, memory.approve_for_team(version))


@team.command
def withdraw(version: str, /, *, options: Options = DEFAULTS) -> None:
    """Turn down a version of a rule or skill for good. If it is in use, everyone gets the one before."""
    options.confirm(f"Withdraw {version} for the whole team?", unattended=True)
    with options.memory() as memory:
        _show_sync(options, memory.withdraw_from_team(version))


@team.command
def leave(*, which: Workspace = "", options: Options = DEFAULTS) -> None:
    """Forget the team's token, and stop sharing with it. What has been exchanged stays on both sides."""
    options.confirm("Leave the team?", unattended=True)
    with options.memory() as memory:
        member = memory.leave_team(which)
    options.show(member, [f"You have left {member.workspace}."])
