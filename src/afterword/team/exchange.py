"""Syncing with a team's hub, searching it, and reviewing the versions that wait there."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from typing import Literal

from afterword.capture import intake
from afterword.core.deadline import Deadline
from afterword.core.errors import AfterwordError, BadInput, Busy, NotFound
from afterword.core.team import Change, Logged, Member, Nothing, Reviewed, Said, Synced, outranks
from afterword.core.text import difference
from afterword.core.times import now
from afterword.core.wording import counted
from afterword.home import background
from afterword.home.call import Call
from afterword.team import authority, consent, inbox, membership, outbox, sessions
from afterword.team.client import Client
from afterword.team.consent import Team, Unreviewed
from afterword.team.history import HubLog
from afterword.team.membership import Shared
from afterword.vault import frontmatter

_SHORTEST_HASH = 8
_BOOKKEEPING = ("id", "trust", "author", "channel", "recorded", "origin", "sources")
_STATUSES: dict[str, Literal["waiting", "approved", "withdrawn"]] = {
    "": "waiting",
    "approve": "approved",
    "withdraw": "withdrawn",
}


def connected(team: Team, seconds: float = 120) -> closing[Client]:
    return closing(Client(team.url, team.token, team.member.workspace, seconds))


@contextmanager
def _caught_up(call: Call, shared: Shared) -> Iterator[tuple[Client, HubLog]]:
    """Lock the shared project, and yield a client with an up-to-date copy of the hub's log."""
    lock = call.home.lock(f"team-{shared.project.id}", call.deadline.wait)
    with lock, connected(shared.team, max(call.deadline.within(120).left, 0.1)) as client:
        hub_log = HubLog(shared.folder)
        if hub_log.pull(client, shared.share.name):  # the hub may have lost sessions too
            consent.save_progress(shared.folder, consent.Progress(role=shared.role))
        yield client, hub_log


def _exchange(call: Call, shared: Shared, client: Client, hub_log: HubLog) -> Synced:
    """Send and receive changes. Tombstones are received first, so that nothing which they bar is sent."""
    project, team, share, folder = shared
    home, done = call.home, Synced()
    intake.drain(call)
    gate = home.gate(project)
    gate.sync()
    inbox.tombstones(client, shared, gate, hub_log, done)
    progress = consent.progress(folder)
    progress.role = role = client.ask("whoami", Nothing(), Member).role
    progress.turns_since = max(filter(None, (progress.turns_since, hub_log.turns_since)), default=None)
    consent.save_progress(folder, progress)
    may_write = role != "reader"
    parcels = list(outbox.unsent(gate, hub_log, share))
    if may_write and inbox.twins(client, share.name, gate, hub_log, [each.change for each in parcels], done):
        parcels = list(outbox.unsent(gate, hub_log, share))
    parcels += outbox.unsent_outcomes(folder, gate.scope, hub_log)
    if may_write:
        done.warnings += authority.hold_back_short(gate.scope, role, parcels, progress.refused)
        sent = outbox.send(client, team, share, home.vault.replica, hub_log, parcels, progress.refused)
        done.sent = sent.sent
        done.warnings += sent.warnings
        consent.save_progress(folder, progress)
        hub_log.pull(client, share.name)
        inbox.tombstones(client, shared, gate, hub_log, done)
    elif parcels:
        done.warnings.append(f"as you are a reader, {counted(len(parcels), 'change')} stayed here.")
    inbox.memories(client, share.name, gate, hub_log, done)
    if share.sessions and may_write:
        done.passages = sessions.send(client, gate, share, home.embedder(), folder)
    undecided = (each for each in hub_log.entries if each.waits and each.change.hash not in hub_log.verdicts)
    _note_unreviewed(
        shared, [] if outranks("reviewer", role) else _described(client, shared, hub_log, [*undecided])
    )
    if done.received:
        background.index_soon(call, project)
    return done


def sync(call: Call) -> Synced:
    """Send what is new here, take what is new on the hub, and record how the sync went."""
    call = replace(call, at="")
    shared = membership.require(call)
    try:
        with _caught_up(call, shared) as (client, hub_log):
            done = _exchange(call, shared, client, hub_log)
    except AfterwordError as error:
        _record_sync(shared, str(error))
        raise
    _record_sync(shared, None)
    return done


def _record_sync(shared: Shared, fault: str | None) -> None:
    progress = consent.progress(shared.folder)
    progress.fault = fault
    if not fault:
        progress.synced = now()
    consent.save_progress(shared.folder, progress)


def sync_unasked(call: Call) -> int:
    """Sync a project that is shared in the background, and return how many changes went either way.

    An error is raised, and so reported to the person, only if it differs from the last sync's.
    """
    if not (shared := membership.find(call)) or not shared.share.background:
        return 0
    before = consent.progress(shared.folder).fault
    try:
        done = sync(call.by(Deadline(wait=600)))
    except AfterwordError as error:
        if str(error) != before and not isinstance(error, Busy):
            raise
        return 0
    return done.sent + done.received


def search(call: Call, text: str, k: int) -> list[Said]:
    """Search the raw sessions on the hub."""
    shared = membership.require(call)
    with connected(shared.team, max(call.deadline.within(30).left, 0.1)) as client:
        return sessions.search(client, call.gates()[0], shared.share, call.embedder(), text, k)


def _body(markdown: str) -> str:
    """Return a memory's Markdown without the fields that are only bookkeeping."""
    with suppress(BadInput):
        return frontmatter.with_fields(markdown, dict.fromkeys(_BOOKKEEPING))
    return markdown


def versions(call: Call) -> list[Reviewed]:
    """Return each version that needs or needed a review, with its difference from the one used before."""
    shared = membership.require(call)
    with _caught_up(call, shared) as (client, hub_log):
        found = _described(client, shared, hub_log, [each for each in hub_log.entries if each.waits])
        _note_unreviewed(shared, found)
        return found


def _note_unreviewed(shared: Shared, found: Sequence[Reviewed]) -> None:
    """Record which versions wait for this member, so that the inbox can count them with no network."""
    progress, name = consent.progress(shared.folder), shared.team.member.name
    theirs = () if outranks("reviewer", shared.role) else (each for each in found if each.author != name)
    progress.to_review = [
        Unreviewed(each.version, each.author, each.at) for each in theirs if each.status == "waiting"
    ]
    consent.save_progress(shared.folder, progress)


def _described(client: Client, shared: Shared, hub_log: HubLog, some: Sequence[Logged]) -> list[Reviewed]:
    pairs = [(each, _in_use_before(hub_log, each)) for each in some]
    names = {each.change.object for pair in pairs for each in pair if each} - {""}
    texts = {name: _body(text) for name, text in client.texts(shared.share.name, sorted(names))}

    def text_of(version: Logged | None) -> str:
        return texts.get(version.change.object, "") if version else ""

    counts = Counter((each.change.op, *each.change.parents) for each in hub_log.entries)
    return [
        Reviewed(
            version=new.change.hash[:12],
            id=new.change.id,
            author=new.author,
            at=new.at,
            status=_STATUSES[hub_log.verdicts.get(new.change.hash, "")],
            diff=difference(text_of(old), text_of(new)),
            successes=counts["success", new.change.hash],
            failures=counts["failure", new.change.hash],
        )
        for new, old in pairs
        if new.change.object in texts or new.change.op == "forget"
    ]


def _in_use_before(hub_log: HubLog, version: Logged) -> Logged | None:
    while version.change.parents and (parent := hub_log.by_hash.get(version.change.parents[0])):
        if hub_log.counts(parent):
            return parent
        version = parent
    return None


def rule_on(call: Call, name: str, verdict: Literal["approve", "withdraw"]) -> Synced:
    """Approve or withdraw the version whose hash starts with `name`, and then sync.

    Only a version can be named, and not a memory, so that a later edit is never approved unseen.
    """
    call.caller.require_person(f"{verdict} a version for the team")
    shared = membership.require(call)
    with _caught_up(call, shared) as (client, hub_log):
        found = [
            each.change.hash for each in hub_log.entries if each.waits and each.change.hash.startswith(name)
        ]
        if len(name) < _SHORTEST_HASH or len(found) != 1:
            raise NotFound(f"there is no version {name[:40]!r}. `afterword team review` lists them.")
        parcel = outbox.Parcel(Change(op=verdict, parents=tuple(found), by_person=True))
        replica = call.home.vault.replica
        outbox.send(client, shared.team, shared.share, replica, hub_log, [parcel], refused=set())
    return sync(call)
