"""What `sync` is asked to do: who may ask, with which destination and which key."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from afterword.capture import intake
from afterword.core.errors import AfterwordError, BadInput, NotFound, UsageError, describe
from afterword.core.sync import Carried, Exchange, SyncReport
from afterword.core.wording import counted
from afterword.home.call import Call
from afterword.sync import destinations, exchange, keys, progress
from afterword.sync.destinations import Destination
from afterword.sync.folders import Folder, LocalFolder
from afterword.sync.parcels import Shelf

_WAIT = 600
"""How many seconds to wait for a sync that is under way."""


@dataclass(frozen=True, slots=True)
class SyncRequest:
    destination: str | None = None
    """None for every destination that is known."""
    key: str = ""
    encrypt: bool = False
    background: bool | None = None
    resend: bool = False
    dry_run: bool = False


def sync(call: Call, request: SyncRequest) -> SyncReport:
    """Sync with the destination, or with every known one. Then a failure of one does not stop the others."""
    report, failures = SyncReport(), []
    places = _places(call, request.destination)
    if len(places) > 1 and (request.key or request.encrypt or request.background):
        raise UsageError(f"that is a choice for one destination. Name one of: {', '.join(places)}.")
    report.warnings += intake.drain(call)
    for place in places:
        try:
            with call.home.lock("sync", _WAIT):
                report.exchanges.append(_sync_one(call, place, request, report.warnings))
        except (AfterwordError, OSError) as error:
            failures.append(error)
    if failures:
        raise failures[0]
    return report


def sync_unasked(call: Call) -> int:
    """Sync with each destination that is kept in step in the background, and return how much moved."""
    count, failures = 0, []
    for each in destinations.load(call.home).values():
        try:
            for done in sync(call, SyncRequest(each.place)).exchanges if each.background else ():
                count += done.sent.changes + done.sent.events + done.received.changes + done.received.events
        except (AfterwordError, OSError) as error:
            failures.append(error)
    if failures:
        raise failures[0]
    return count


def stop(call: Call, destination: str | None) -> list[str]:
    """Forget a destination and its key, or every one, and return their names. Their files stay."""
    call.caller.require_person("stop syncing")
    places = _places(call, destination)
    with call.home.lock("sync", _WAIT):
        for place in places:
            if place not in destinations.load(call.home):
                raise NotFound(
                    f"this machine does not sync with {place}. `afterword status` shows what it does."
                )
            destinations.drop(call.home, place)
    return places


def _places(call: Call, given: str | None) -> list[str]:
    if given is not None:
        return [destinations.place_of(call, given)]
    if not (known := destinations.load(call.home)):
        raise UsageError("no destination is known yet. Give a FOLDER or HOST:PATH.")
    return [*known]


def _chosen(call: Call, known: Destination | None, place: str, request: SyncRequest) -> Destination:
    """Return the destination as the request would leave it, if the caller may make that choice."""
    if not (known and known.background):
        call.caller.refuse_agent("sync, unless it is kept in step in the background")
    chosen = known or Destination(place)
    key = (
        keys.parsed(request.key) if request.key else chosen.key or (request.encrypt and keys.new_key()) or ""
    )
    if known and key != known.key:
        raise UsageError(
            f"{place} is {'encrypted with another key' if known.key else 'not encrypted'}, which can't be "
            "changed. Start again with an empty folder."
        )
    background = chosen.background if request.background is None else request.background
    chosen = replace(chosen, key=key, background=background)
    # The `project` setting applies to every command, so it is no wish to send that project here.
    is_asked_for = request.destination and call.named != call.home.settings.project
    if call.named and (not known or (known.only and is_asked_for)):
        chosen = replace(chosen, only=tuple(dict.fromkeys((*chosen.only, call.named))))
    if request.encrypt or request.resend or chosen != known:
        (call.caller.refuse_agent if request.dry_run else call.caller.require_person)(
            "choose where memory is synced to, and how"
        )
    return chosen


@contextmanager
def _opened(call: Call, destination: Destination) -> Iterator[Folder]:
    if remote := destination.remote:
        from afterword.sync import ssh

        with ssh.connected(*remote, call.home.env, may_ask=call.caller.role == "person") as folder:
            yield folder
    else:
        yield LocalFolder(Path(destination.place))


def _check_key(shelf: Shelf) -> None:
    """Refuse to join a folder whose files this machine could not read, or that is not encrypted as asked."""
    if not (names := shelf.names):
        return
    if not shelf.key and any(map(shelf.is_encrypted, names)):
        raise AfterwordError(
            f"{shelf.place} is encrypted. Give its key with --key. "
            "`afterword sync --encrypt` shows it on the machine that made it."
        )
    if shelf.key and not any(map(shelf.is_encrypted, names)):
        raise AfterwordError(f"{shelf.place} holds plain files. To encrypt, start with an empty folder.")
    for name in names if shelf.key else ():
        with suppress(BadInput):
            shelf.read(name)
            return
    if shelf.key:
        raise AfterwordError(f"that key opens no file in {shelf.place}. Give the first machine's with --key.")


def _sync_one(call: Call, place: str, request: SyncRequest, warnings: list[str]) -> Exchange:
    home = call.home
    known = destinations.load(home).get(place)
    chosen, records = _chosen(call, known, place, request), destinations.records_of(home, place)
    report = Exchange(destination=place, is_new=not known, sent=Carried(), received=Carried())
    report.background = chosen.background
    if known and not request.dry_run:
        destinations.keep(home, chosen)  # the choice holds even if the destination can't be reached now
    try:
        with _opened(call, chosen) as folder:
            shelf = Shelf(folder, place, home.vault.replica)
            shelf.key, report.is_empty = chosen.key, not shelf.names
            report.encrypted = bool(chosen.key) or any(map(shelf.is_encrypted, shelf.names))
            if request.dry_run:
                exchange.preview(call, chosen, progress.load(records), report)
            else:
                _check_folder(shelf, records, is_new=not known, resend=request.resend)
                destinations.keep(home, known := chosen)
                warnings += exchange.run(call, chosen, shelf, records, report, resend=request.resend)
                report.key = chosen.key if request.encrypt else None
    except (AfterwordError, OSError) as error:
        if known and not request.dry_run:
            destinations.record_outcome(home, place, describe(error))
        raise
    report.projects = [each.name for each in exchange.projects_for(call, chosen, progress.load(records))]
    if not request.dry_run:
        warnings += filter(None, [fault := _waiting(report)])
        destinations.record_outcome(home, place, fault)
    return report


def _check_folder(shelf: Shelf, records: Path, *, is_new: bool, resend: bool) -> None:
    if is_new:
        _check_key(shelf)
    elif not shelf.key and any(map(shelf.is_encrypted, shelf.names)):
        raise AfterwordError(
            f"nothing was sent, because another machine encrypts {shelf.place} and this one writes plain "
            "files. Run `afterword sync --off` on each, and start again with an empty folder and one key."
        )
    elif not shelf.names and not resend and progress.load(records).applied:
        raise AfterwordError(
            f"{shelf.place} has none of the files that it had. Mount it, or fill it again with --resend."
        )


def _waiting(report: Exchange) -> str | None:
    if not report.waiting:
        return None
    return (
        f"waiting for {counted(len(report.waiting), 'file')} in {report.destination} ({report.waiting[0]}). "
        "Nothing is deleted for that. If it never comes right, run `afterword sync --resend` on the machine "
        "that wrote it."
    )
