"""Amounts in English text, such as "half an hour" and "30 min", each read as a dimension and a value."""

import re
from collections.abc import Callable, Iterator
from functools import cache

MARK = "#"
"""The first character of a word that stands for an amount, such as `#duration:1800`."""
COUNT = "count"
"""The dimension of a number that has no unit of its own."""

_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
sixteen seventeen eighteen nineteen twenty"""
_TENS = "thirty forty fifty sixty seventy eighty ninety hundred"
_NUMBERS: dict[str, float] = {
    **{word: number for number, word in enumerate(_SMALL.split())},
    **{word: 10 * number for number, word in enumerate(_TENS.split(), 3)},
    "a": 1,
    "an": 1,
    "single": 1,
    "once": 1,
    "twice": 2,
    "dozen": 12,
    "half": 0.5,
}
_HOUR, _DAY = 3600, 86400
_SECONDS = {"ms|millisecond": 0.001, "s|sec|second": 1, "min|minute": 60, "h|hr|hour": _HOUR,
            "d|day|night": _DAY, "week": 7 * _DAY, "fortnight": 14 * _DAY, "month": 30 * _DAY,
            "quarter": 90 * _DAY, "year": 360 * _DAY}  # fmt: skip
_UNITS = {name: seconds for names, seconds in _SECONDS.items() for name in names.split("|")}
_ADVERBS = {f"{unit}ly": _UNITS[unit] for unit in ("hour", "night", "week", "fortnight", "month", "quarter")}
_ADVERBS |= dict.fromkeys(("yearly", "annually"), _UNITS["year"]) | {"daily": _DAY}
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
_MONTHS = "january february march april (?-i:May) june july august september october november december"

_DIGITS = r"\d{1,12}(?:,\d{3}){0,4}(?:\.\d{1,6})?"
_WORDS = "|".join(word for word in _NUMBERS if word not in ("a", "an", "half", "once"))
_NUMBER = rf"(?P<number>{_DIGITS}|(?:{_WORDS})\b)"
_UNIT = rf"(?P<unit>{'|'.join(_UNITS)})s?\b"
_RATE = r"(?:(?: ?/| per | an? | each )(?:minute|hour|day|week|month|year)\b)?"
_ORDINAL = r"\d\d?(?:st|nd|rd|th)?\b"
_HOW_MANY = rf"(?P<number>{_DIGITS}|(?:half an?|an?|{_WORDS})(?=[ -]\w\w\w))"
_HOW_OFTEN = rf"({'|'.join(_ADVERBS)})\b(?! (?!(?:at|on|in|by|and|now|from|to)\b)\w)"
"""A word such as "nightly", unless it describes a thing, as in "the nightly backup"."""
Found = re.Match[str]


def _number(found: Found) -> float:
    text = (found["number"] or "1").lower().split()[0]
    return _NUMBERS[text] if text in _NUMBERS else float(text.replace(",", ""))


def _seconds(found: Found) -> float:
    return _number(found) * _UNITS[found["unit"].lower()]


def _clock(found: Found) -> float:
    hour = int(found["hour"]) % 12 + 12 if (found["half"] or "").lower() == "pm" else int(found["hour"])
    return hour + int(found["minute"] or 0) / 100


def _date(found: Found) -> str:
    return "-".join([found["month"].lower(), *re.findall(r"\b\d\d?(?!\d)", found[0])])


_SPELLINGS: tuple[tuple[str, str, Callable[[Found], float | str]], ...] = (
    ("date", r"\d{4}-\d\d-\d\d\b|Q[1-4]\b", lambda found: found[0].lower()),
    (
        "date",
        rf"(?:{_ORDINAL} (?:of )?)?(?P<month>{_MONTHS.replace(' ', '|')})\b(?: {_ORDINAL})?(?:,? \d{{4}}\b)?",
        _date,
    ),
    ("date", r"(\d\d?)(?:st|nd|rd|th)\b", lambda found: found[1]),
    ("weekday", rf"({_WEEKDAYS.replace(' ', '|')})s?\b", lambda found: found[1].lower()),
    ("clock", r"(?P<hour>\d\d?)(?=:\d\d\b| ?[ap]m\b)(?::(?P<minute>\d\d))? ?(?P<half>[ap]m)?", _clock),
    ("money", rf"[$€£¥]{_NUMBER}[km]?\b{_RATE}", _number),
    ("money", rf"{_NUMBER} cents?\b{_RATE}", lambda found: _number(found) / 100),
    ("money", rf"{_NUMBER} (?:dollar|euro|pound|usd|eur|gbp)s?\b{_RATE}", _number),
    ("share", rf"{_NUMBER} ?(?:%|percent\b)", _number),
    (
        "size",
        rf"{_NUMBER} ?(?P<prefix>[kmgt])(?:i?b|i)\b",
        lambda found: _number(found) * 1024 ** "kmgt".index(found["prefix"].lower()),
    ),
    ("interval", rf"(?:(?:once )?every|once an?|once per) (?:{_NUMBER}[ -]?)?{_UNIT}", _seconds),
    ("interval", _HOW_OFTEN, lambda found: _ADVERBS[found[1].lower()]),
    ("duration", rf"{_HOW_MANY}[ -]?{_UNIT}{_RATE}", _seconds),
    (COUNT, r"v?(\d{1,12}(?:\.\d{1,12}){1,4})\b", lambda found: found[1]),
    (COUNT, rf"{_NUMBER}k?\b", _number),
)
"""Each way to write an amount: its dimension, its pattern, and how its value is read. The first wins."""


@cache
def _patterns() -> tuple[re.Pattern[str], list[re.Pattern[str]]]:
    """Return the pattern for the start of any amount, and that of each spelling. Most hooks need neither."""
    starts = "|".join(re.sub(r"\(\?P<\w+>", "(", pattern) for _, pattern, _ in _SPELLINGS)
    flags = re.IGNORECASE | re.ASCII
    return re.compile(rf"(?<![\w.])(?:{starts})", flags), [re.compile(each[1], flags) for each in _SPELLINGS]


def pieces(text: str) -> Iterator[tuple[str, str]]:
    """Yield each stretch of a text with the word for the amount that follows it. The last has none."""
    anywhere, spellings = _patterns()
    start = 0
    for place in anywhere.finditer(text):
        for (name, _, read), spelling in zip(_SPELLINGS, spellings, strict=True):
            if found := spelling.match(text, place.start()):
                value = read(found)
                yield (
                    text[start : place.start()],
                    f"{MARK}{name}:{value if isinstance(value, str) else f'{value:.12g}'}",
                )
                break
        start = place.end()
    yield text[start:], ""


def dimension(word: str) -> str:
    """Return the dimension of the amount that a word stands for, or an empty string for any other word."""
    return word[1:].partition(":")[0] if word.startswith(MARK) else ""


def ratio(one: str, other: str) -> float:
    """Return how many times larger one amount is than the other, or 1 if they are not plain numbers."""
    try:
        low, high = sorted(float(word.partition(":")[2]) for word in (one, other))
        return high / low
    except (ValueError, ZeroDivisionError):
        return 1
