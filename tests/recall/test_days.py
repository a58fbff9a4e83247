"""Which words name a day, and whose day it is."""

import os
import time
from datetime import UTC, datetime

import pytest

from afterword.core import times

from support import by_hand, cli, import_events, texts

pytestmark = pytest.mark.skipif(not hasattr(time, "tzset"), reason="the zone can't be changed on Windows")
EVENING, MORNING = "The deploy hung in the evening", "The deploy hung in the morning"


@pytest.fixture
def zone():
    def move(name):
        os.environ["TZ"] = name
        time.tzset()

    yield move
    os.environ.pop("TZ", None)
    time.tzset()


@pytest.fixture
def california(zone, memory):
    """Two events on one UTC day, which in California fall on Christmas Eve and Christmas Day."""
    zone("PST8PDT,M3.2.0,M11.1.0")
    import_events(
        memory,
        [
            {"text": EVENING, "at": "2025-12-25T03:00:00Z", "session": "a"},
            {"text": MORNING, "at": "2025-12-25T17:00:00Z", "session": "b"},
        ],
    )


def on_the_day(memory, query):
    """The texts that count as inside the period that the query names."""
    hits = memory.search(query, explain=True).hits
    best = max(hit.features.get("date_named", 0) for hit in hits)
    return [hit.text for hit in hits if best and hit.features.get("date_named") == best]


def names_a_date(memory, words):
    months = [{"text": f"billing run {n}", "at": f"2025-{n:02}-02T12:00:00Z"} for n in range(1, 13)]
    import_events(memory, months)
    return bool(on_the_day(memory, f"billing: {words}"))


@pytest.mark.parametrize(
    "words",
    [
        *("this may break it", "step 2 may fail", "this may or may not work", "the 2nd may hang"),
        *("the last may fail", "opt-in may be off", "this may, however, break", "clients of 2 MAY retry"),
        *("May 2 workers share it?", "this march of errors", "the value of sep", "a bug in sep.join(x)"),
        *("print it in dec", "round to 2 dec places", "look in mar.py", "in dec_value", "use of sep=','"),
        *("in april/notes.txt", "use dec 10", "convert 17 oct to hex", "print oct 12"),
    ],
)
def test_a_word_that_is_spelled_like_a_month_names_no_date(words, memory):
    assert not names_a_date(memory, words)


@pytest.mark.parametrize(
    "words",
    [
        *("what broke in May", "what broke in may?", "in may we moved it", "on 2 may billing broke"),
        *("the 2nd of may", "may 2nd broke it", "may 2025", "2 may 2025", "this May", "since dec 2"),
        *("in march", "in Sep", "2 sep", "Dec. 2", "mid-March", "in december"),
    ],
)
def test_a_month_that_is_spelled_like_a_word_names_a_date(words, memory):
    assert names_a_date(memory, words)


@pytest.mark.parametrize(
    ("words", "is_date"),
    [
        *((words, False) for words in ("key of 2048 bits", "a batch of 2000", "in 2000 ms", "in 2024 rows")),
        *((words, False) for words in ("in 2048-bit mode", "PROJ-2024-11", "v1.2024-11", "2024-11-rc1")),
        *((words, True) for words in ("the summer of 2025", "in 2025 we moved it", "what broke dec 2?")),
        *((words, True) for words in ("in 2025.", "2025-11", "at 2025-11-02T12:00")),
    ],
)
def test_a_number_is_a_date_unless_it_counts_or_names_something(words, is_date, memory):
    assert names_a_date(memory, words) == is_date


@pytest.mark.parametrize("day", ["2025-12-25", "25 December 2025", "12/25/2025"])
def test_since_begins_at_local_midnight(day, california, memory):
    assert texts(memory.search("deploy hung", since=day)) == [MORNING]


@pytest.mark.parametrize("option", ["--until", "--as-of"])
def test_a_day_ends_at_local_midnight(option, california):
    hits = cli("search", "deploy hung", option, "2025-12-24", "--json").json["hits"]
    assert [hit["text"] for hit in hits] == [EVENING]


def test_a_time_with_a_zone_keeps_it(california, memory):
    assert len(memory.search("deploy hung", since="2025-12-25T00:00:00Z").hits) == 2


@pytest.mark.parametrize("words", ["on 24 December 2025", "on 2025-12-24", "yesterday"])
def test_a_day_in_a_query_is_a_local_day(words, california, memory):
    with times.stopped_at(datetime(2025, 12, 26, 2, tzinfo=UTC)):
        assert on_the_day(memory, f"why did the deploy hang {words}?") == [EVENING]


def test_a_printed_date_is_the_local_one(california):
    assert "2025-12-24" in cli("search", "evening", "-k", "1").out


def test_a_typed_date_is_stored_with_its_zone_and_means_the_same_elsewhere(zone, memory):
    zone("JST-9")
    memory.remember("The freeze is on", valid_from="2025-07-01")
    zone("PST8")
    assert texts(memory.search("freeze", as_of="2025-06-30T15:01:00Z")) == ["The freeze is on"]
    assert texts(memory.search("freeze", as_of="2025-06-30T14:59:00Z")) == []


def test_a_bare_date_in_a_file_is_the_same_date_in_every_zone(zone, memory):
    zone("PST8")
    by_hand("---\nrecorded: 2025-03-31\n---\nThe freeze is on\n")
    assert memory.list()[0].at == datetime(2025, 3, 31, tzinfo=UTC)
    assert "2025-03-31" in cli("list").out
