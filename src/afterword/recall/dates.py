"""The time that a query names, such as "last week" or "in March". Days are the person's local days."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, time, timedelta

import numpy as np

from afterword.index.arrays import Array

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_NUMBERS = ("a", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
TIME_WORDS = " ".join(
    ["yesterday today tonight tomorrow ago last next recently since week weekend month year", *_WEEKDAYS]
)
_DAYS_IN = {"day": 1, "week": 7, "month": 30, "year": 365}
_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?\b"
_YEAR = r"(?P<year>(?:19|20)\d\d)\b"
_NOT_IN_NAME = r"(?<![^\W\d][-_/.])(?<!\d\.)(?<!#)"
"""Digits that go on from a name, as in PROJ-2024-11, are a part of it."""
_COUNTS_NOTHING = (
    r"(?![-.,:/]\w| ?%| (?:[kmgt]i?b|px|bit|byte|char|ms|sec|min"
    r"|(?!(?:was|is|has|as|does|this|its|vs|versus|across|unless)\b)[a-z]+s)\b)"
)
"""A number that a unit or a plural follows, as in "in 2000 ms", is not a year."""
_PART_OF_YEAR = (
    r"(?:as|start|beginning|middle|end|rest|all|half|quarter|q[1-4]|spring|summer|autumn|fall|winter)"
)
_COUNT = rf"(?P<count>\d{{1,3}}|{'|'.join(_NUMBERS)})"
_UNIT = r"(?P<unit>day|week|month|year)s?"
_ALSO_WORDS = ("may", "march", "jan")
_ALSO_NAMES_IN_CODE = ("mar", "aug", "sep", "oct", "dec")
_CODE_FOLLOWS = re.compile(r"[(=\[`]| =|[./][a-z_]")
_TAKES_NUMBER = re.compile(
    r"(?:\b(?:us(?:e|es|ed|ing)|set|print|pass|type|enter|write|convert|parse|call|run|try|add|emit|returns?"
    r"|prefer|expect|got|as|equals|with|not|hex|value|byte|code|char)|[=`]) ?(?:\d+ )?$"
)
"""What comes before a number and its base, as in "use dec 10" and "convert 17 oct"."""
_YEAR_FOLLOWS = re.compile(rf"\.?(?: {_DAY})?,? ?(?:of )?{_YEAR}")
_DAY_FOLLOWS = re.compile(rf"\.? {_DAY}")
# The verb "may" is followed by another verb, and a date by a word that links, or by nothing.
_PHRASE_ENDS = re.compile(
    r"\s*(?:$|[.,;:?!)\n])|\s+(?:i|we|you|they|it|the|an?|and|or(?! may)|but|about|after|at|before|for|from"
    r"|in|on|to|with|that|when|what|which|why|how|did|was|were|last|this)\b"
)


@dataclass(frozen=True, slots=True)
class Period:
    spans: tuple[tuple[datetime, datetime], ...]
    """The start and end of each span. There are several if the year was left out."""

    @classmethod
    def local(cls, *spans: tuple[datetime, datetime]) -> "Period":
        """Return the period of spans that have no zone. Each end gets the offset that held on its day."""
        return cls(tuple((start.astimezone(), end.astimezone()) for start, end in spans))

    def holds(self, moment: datetime) -> bool:
        return any(start <= moment < end for start, end in self.spans)

    def closeness(self, seconds: Array) -> Array:
        """Return a score for each time: 1 inside the period, and fading outside it.

        The score fades because people speak of a thing some days after it happened.
        """
        away = [np.maximum(a.timestamp() - seconds, seconds - b.timestamp()) for a, b in self.spans]
        close: Array = np.exp(-np.maximum(np.min(away, 0), 0) / (4 * 86400)) * (seconds != 0)
        return close


def _span(year: int, month: int | None, day: int | None) -> tuple[datetime, datetime]:
    start = datetime(year, month or 1, day or 1)
    if day:
        return start, start + timedelta(1)
    return start, (start + timedelta(32 if month else 367)).replace(day=1)


def _calendar(found: re.Match[str], today: datetime) -> Period:
    year, month, day = map(found.groupdict().get, ("year", "month", "day"))
    number = (int(month) if month.isdigit() else _MONTHS.index(month[:3]) + 1) if month else None
    date = number, int(day) if day else None
    if year:
        return Period.local(_span(int(year), *date))
    spans = []
    for each in range(today.year - 5, today.year + 1):
        with suppress(ValueError):  # 29 February
            spans.append(_span(each, *date))
    if not spans:
        raise ValueError("no year has that day")
    return Period.local(*spans)


def _days(today: datetime, first: float, last: float) -> Period:
    """Return the period from `first` days ago to the end of the day `last` days ago."""
    return Period.local((today - timedelta(first), today - timedelta(last - 1)))


def _length(found: re.Match[str]) -> int:
    count = found["count"]
    return (int(count) if count.isdigit() else max(1, _NUMBERS.index(count))) * _DAYS_IN[found["unit"]]


def _ago(found: re.Match[str], today: datetime) -> Period:
    blur = _DAYS_IN[found["unit"]] // 2
    return _days(today, _length(found) + blur, _length(found) - blur)


def _this_or_last(found: re.Match[str], today: datetime) -> Period:
    back = 0 if found["which"] == "this" else 1
    if found["unit"] == "week":
        return _days(today, today.weekday() + 7 * back, today.weekday() + 7 * back - 6)
    if found["unit"] == "year":
        return Period.local(_span(today.year - back, None, None))
    inside = today.replace(day=1) - timedelta(back)
    return Period.local(_span(inside.year, inside.month, None))


def _weekday(found: re.Match[str], today: datetime) -> Period:
    back = (today.weekday() - _WEEKDAYS.index(found[1]) - 1) % 7 + 1
    return _days(today, back, back)


_SPELLINGS: dict[str, Callable[[re.Match[str], datetime], Period]] = {
    rf"{_NOT_IN_NAME}{_YEAR}-(?P<month>\d\d)(?:-(?P<day>\d\d))?(?=t\d|(?![-_.]?\w))": _calendar,
    rf"{_NOT_IN_NAME}{_DAY} (?:of )?{_MONTH}(?:,? ?{_YEAR})?": _calendar,
    rf"{_MONTH} {_DAY}(?:,? ?{_YEAR})?": _calendar,
    rf"{_MONTH},? (?:of )?{_YEAR}": _calendar,
    rf"(?:in|during|of|last|this|early|late|mid)[ -]{_MONTH}": _calendar,
    rf"(?:in|during|{_PART_OF_YEAR} of) {_YEAR}{_COUNTS_NOTHING}": _calendar,
    rf"{_COUNT} {_UNIT} ago\b": _ago,
    rf"(?:last|past) {_COUNT} {_UNIT}\b": lambda found, today: _days(today, _length(found), 0),
    r"(?P<which>this|last|previous) (?P<unit>week|month|year)\b": _this_or_last,
    rf"(?:last|on) ({'|'.join(_WEEKDAYS)})\b": _weekday,
    r"(?:yesterday|last night)\b": lambda _, today: _days(today, 1, 1),
    r"(?:today|this morning)\b": lambda _, today: _days(today, 0, 0),
}
_WHEN = re.compile(r"(?i)^\W*(?:(?:since )?when|how long)\b|\b(?:what|which) (?:day|date|month|year)\b")
_HINT = re.compile(rf"\d\d|day|week|month|year|night|morning|\b{_MONTH}")


def asks_when(text: str) -> bool:
    return bool(_WHEN.search(text))


def _is_month(word: str, before: str, after: str) -> bool:
    """Return whether a word that is spelled like a month is one, given the lower-case text around it."""
    if _CODE_FOLLOWS.match(after):
        return False
    if word.lower() not in (*_ALSO_WORDS, *_ALSO_NAMES_IN_CODE) or _YEAR_FOLLOWS.match(after):
        return True
    if word.istitle() and re.search(r"[\w,][ -]$", before):
        return True
    if word in _ALSO_NAMES_IN_CODE and _TAKES_NUMBER.search(before):
        return False
    if day := _DAY_FOLLOWS.match(after):
        is_introduced = re.search(r"\b(?:on|since|from|until|before|after) $", before)
        return bool(is_introduced or day[0][-1].isalpha() or _PHRASE_ENDS.match(after, day.end()))
    if re.search(r"\b(?:on|since|until) \d\d?(?:st|nd|rd|th)? $|\d(?:st|nd|rd|th) of $", before):
        return True
    leads = r"\d" if word.lower() in _ALSO_NAMES_IN_CODE else r"(?:\d|\b(?:in|during|last|early|late|mid))"
    return bool(re.search(rf"{leads}(?:st|nd|rd|th)?[ -]$", before) and _PHRASE_ENDS.match(after))


def _folded(text: str) -> str:
    """Return the text in lower case. A word that only looks like a month is in upper case, to match none."""

    def fold(found: re.Match[str]) -> str:
        word, (start, end) = found[0].lower(), found.span()
        if not re.fullmatch(_MONTH, word):
            return word
        before, after = text[max(start - 30, 0) : start].lower(), text[end : end + 30].lower()
        return word if _is_month(found[0], before, after) else word.upper()

    return re.sub(r"[^\W\d_]+", fold, text)


def period(text: str, now: datetime) -> Period | None:
    """Return the period that the text names, or None if it names none."""
    if not _HINT.search(text.lower()):
        return None
    text, today = _folded(text), datetime.combine(now.astimezone(), time.min)
    for spelling, read in _SPELLINGS.items():
        if found := re.search(rf"\b{spelling}", text):
            with suppress(ValueError, OverflowError, OSError):  # such as 31 June
                return read(found, today)
    return None


def without_time(text: str) -> str:
    """Return the text in lower case, without the words that name a period."""
    text = _folded(text)
    for spelling in _SPELLINGS:
        text = re.sub(rf"\b{spelling}", " ", text)
    return text.lower()
