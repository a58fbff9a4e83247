"""Times as people and programs write them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from datetime import UTC, date, datetime, time, timedelta

from afterword.core.errors import UsageError

_EPOCH = re.compile(r"\d{9,19}(\.\d+)?")
_DAYS = ("%Y %m %d", "%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y", "%d %m %Y")
_TIME_OF_DAY = re.compile(r"(?:T|\bAT )?(\d\d?):(\d\d)(:\d\d(?:[.,]\d+)?)? ?([AP]M)?")
_ZONE = re.compile(r" ?(?:UTC|GMT|Z)? ?([+-]\d\d:?\d\d)?(?: \(.*\))?$")
_ORNAMENTS = re.compile(r"^(?:MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*|(?<=\d)(?:ST|ND|RD|TH)\b|(?<=SEP)T\b|\bOF\b")
_LONGEST = 100
_clock = datetime.now
_stopped: ContextVar[datetime | None] = ContextVar("stopped", default=None)


def parse_time(value: object, *, end_of_day: bool = False) -> datetime:
    """A time with no zone is UTC. A spelling such as 01/02/2026 is refused, as it is ambiguous."""
    if isinstance(value, datetime):
        return value if value.tzinfo else value.replace(tzinfo=UTC)
    text = " ".join(str(value).upper().split())
    with suppress(ValueError, OverflowError):
        if len(text) <= _LONGEST:
            moment = parse_time(_spelled(text))
            moment.astimezone(UTC)  # the first and last days of the calendar may have no such time
            is_whole_day = end_of_day and moment.time() == time.min and ":" not in text
            return datetime.combine(moment, time.max, UTC) if is_whole_day else moment
    shown = str(value).strip()[:40]
    raise UsageError(f"{shown!r} is not a clear date. Write it like 2026-03-31 or 2026-03-31T14:00:00Z.")


def _spelled(text: str) -> datetime:
    if _EPOCH.fullmatch(text):
        seconds = float(text)
        while seconds > 1e11:  # milliseconds, or finer
            seconds /= 1000
        return datetime.fromtimestamp(0, UTC) + timedelta(seconds=seconds)
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    if not (clock := _TIME_OF_DAY.search(text)):
        return datetime.combine(_day(text), time.min)
    hour, after = int(clock[1]), text[clock.end() :]
    if clock[4]:
        hour = hour % 12 + 12 * (clock[4] == "PM")
    zone = _ZONE.search(after)
    assert zone
    day = _day(f"{text[: clock.start()]} {after[: zone.start()]}")
    return datetime.fromisoformat(f"{day}T{hour:02}:{clock[2]}{clock[3] or ':00'}{zone[1] or ''}")


def _day(text: str) -> date:
    """With dots, the day always comes before the month. With other marks, either may."""
    plain, days = " ".join(re.sub("[,./-]", " ", _ORNAMENTS.sub("", text)).split()), set()
    for spelling in _DAYS if "." in text else (*_DAYS, "%m %d %Y"):
        with suppress(ValueError):
            days.add(datetime.strptime(plain, spelling).date())
    if len(days) != 1:
        raise ValueError(text)
    return days.pop()


def now() -> datetime:
    return _stopped.get() or _clock(UTC)


@contextmanager
def stopped_at(moment: datetime) -> Iterator[None]:
    """Make `now` return this moment, in this thread only. A replay lives in the past."""
    token = _stopped.set(moment)
    try:
        yield
    finally:
        _stopped.reset(token)


def iso(moment: datetime) -> str:
    return moment.isoformat().replace("+00:00", "Z")


def age(moment: datetime, present: datetime) -> str:
    seconds = (present - moment).total_seconds()
    for unit, length in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if (count := int(seconds // length)) > 0:
            return f"{count} {unit}{'s' * (count > 1)} ago"
    return "just now"
