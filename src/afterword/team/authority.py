"""What a member's role allows, as far as this replica knows. The hub has the last word."""

from collections.abc import Iterable, Sequence

from afterword.core.errors import Refused
from afterword.core.team import Role, outranks
from afterword.gate.tombstones import SHORT
from afterword.home.call import Call
from afterword.team import membership
from afterword.team.history import HubLog
from afterword.team.outbox import Parcel
from afterword.vault.journal import Entry
from afterword.vault.scope import Scope


def may_lift(call: Call, laid: Sequence[Entry]) -> list[Entry]:
    """Return the tombstones that no higher role laid. Refuse if that leaves none."""
    if not any(each.is_from_hub for each in laid) or not (shared := membership.find(call)):
        return list(laid)
    hub_log, own = HubLog(shared.folder), shared.role
    roles = {each: twin.role for each in laid if each.is_from_hub and (twin := hub_log.twin(each))}
    if allowed := [each for each in laid if not outranks(roles.get(each, own), own)]:
        return allowed
    raise Refused(
        "authority",
        f"{laid[0].author} ruled that with the role {roles[laid[0]]}, and you have {own}. "
        "Ask them to lift it. It bars only what is shared.",
    )


def hold_back_short(scope: Scope, role: Role, parcels: Iterable[Parcel], refused: set[str]) -> list[str]:
    """Add a writer's rulings on short texts to `refused`, and return a warning for each.

    The hub can count a text's letters only if it holds that text.
    """
    entries = scope.journal.entries if outranks("reviewer", role) else ()
    short = {each.batch: each.op for each in entries if each.check == SHORT and not each.id}
    held = {each.ruling for each in parcels if each.ruling in short} - refused
    refused |= held
    return [
        f"only a reviewer can {short[each]} so short a text for the whole team. Ask one." for each in held
    ]
