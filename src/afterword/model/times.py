"""Times as people and programs write them."""

import re
from datetime import UTC, datetime

from afterword.model.errors import UsageError

_SPELLINGS = ("%Y/%m/%d", "%Y/%m/%d %H:%M", "%Y/%m/%d %H:%M:%S", "%d %B %Y", "%d %b %Y", "%B %d %Y",
              "%b %d %Y", "%a %d %b %Y %H:%M:%S %z")  # fmt: skip
_EPOCH = re.compile(r"\d{9,13}(\.\d+)?")
_clock = datetime.now
_DAY = re.compile(r"\d{4}-\d\d-\d\d")


def parse_time(value: object, *, end_of_day: bool = False) -> datetime:
    """A time with no zone is UTC. A spelling such as 01/02/2026 is refused, as it is ambiguous."""
    if isinstance(value, datetime):
        return value if value.tzinfo else value.replace(tzinfo=UTC)
    text = str(value).strip()
    if _EPOCH.fullmatch(text):
        number = float(text)
        return datetime.fromtimestamp(number / 1000 if number > 1e11 else number, UTC)
    if end_of_day and _DAY.fullmatch(text):
        text += "T23:59:59.999999"
    try:
        return parse_time(datetime.fromisoformat(text.upper().removesuffix(" UTC")))
    except ValueError:
        pass
    for spelling in _SPELLINGS:
        try:
            return parse_time(datetime.strptime(text.replace(",", "").replace(" GMT", " +0000"), spelling))
        except ValueError:
            pass
    raise UsageError(f"{text[:40]!r} is not a clear date. Write it like 2026-03-31 or 2026-03-31T14:00:00Z.")


def now() -> datetime:
    return _clock(UTC)


def iso(moment: datetime) -> str:
    return moment.isoformat().replace("+00:00", "Z")


def age(moment: datetime, present: datetime) -> str:
    seconds = (present - moment).total_seconds()
    for unit, length in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if (count := int(seconds // length)) > 0:
            return f"{count} {unit}{'s' * (count > 1)} ago"
    return "just now"
