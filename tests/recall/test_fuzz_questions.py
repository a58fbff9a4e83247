from calendar import isleap
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from afterword.recall import dates
from afterword.recall.question import clip

from support import FACT, fuzzing, import_events

pytestmark = pytest.mark.heavy
NOW = datetime(2026, 6, 17, 12, tzinfo=UTC)
WORDS = "in of last this on past ago a ten day weeks years feb March sept. 0 29 31st 999 2024 ٣ İ yesterday"
PIECES = [*WORDS.split(), "2024-00", "2024-02-00", "2023-13-45", "friday", "billing", "retry_limit", "When"]
pieces = st.sampled_from(PIECES) | st.text(max_size=3)
queries = st.builds(str.join, st.sampled_from([" ", ", ", "-", ""]), st.lists(pieces, max_size=8))
days = st.dates(date(1900, 1, 1), date(2099, 12, 31))


def noon(day):
    return datetime(day.year, day.month, day.day, 12, tzinfo=UTC)


@fuzzing(200)
@given(queries, st.dates(date(1971, 1, 1), date(2200, 1, 1)))
def test_any_period_is_made_of_spans_that_are_closest_to_themselves(query, today):
    if period := dates.period(query, noon(today)):
        assert dates.without_time(query) != query.lower()
        for start, end in period.spans:
            assert start < end
            assert period.closeness(np.array([start.timestamp() + 1])).tolist() == [1]


@fuzzing(100)
@given(days, st.sampled_from(["%Y-%m-%d", "%d %B %Y", "%B %d, %Y", "%dth of %b %Y", "%b. %d %Y"]))
def test_a_date_in_any_spelling_is_that_day_alone(day, spelling):
    period = dates.period(f"what broke on {day:{spelling}}?", NOW)
    assert [period.holds(noon(day + timedelta(shift))) for shift in (-1, 0, 1)] == [False, True, False]


@fuzzing(50)
@given(days)
@example(date(2024, 2, 29))
def test_a_day_with_no_year_is_that_day_of_each_recent_year_that_has_it(day):
    period = dates.period(f"what broke on {day:%d %B}?", NOW)
    years = [year for year in range(2021, 2027) if isleap(year) or (day.month, day.day) != (2, 29)]
    assert [start.date() for start, _ in period.spans] == [day.replace(year=year) for year in years]


@fuzzing(50)
@given(st.text(max_size=40), st.integers(6, 30))
def test_clipping_keeps_both_ends(text, size):
    clipped = clip(text, size)
    assert len(clipped) <= size + 1
    assert clipped[:2] == text[:2]
    assert clipped[-2:] == text[-2:]


def test_any_question_gets_finite_scores_and_still_finds_what_it_names(memory):
    id = memory.remember(FACT).id
    import_events(memory, [{"text": "We spoke in March", "speaker": "When", "at": "2024-03-01"}])

    @fuzzing(40)
    @given(queries)
    def check(query):
        hits = memory.search(f"billing worker {query}", explain=True).hits
        assert id in [hit.id for hit in hits]
        assert all(np.isfinite([hit.score, *hit.features.values()]).all() for hit in hits)

    check()
