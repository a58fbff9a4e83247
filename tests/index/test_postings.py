"""The text index agrees with a plain count, however its rows arrive."""

import numpy as np
import pytest

from afterword.index import postings
from afterword.index.arrays import top, top_positive
from afterword.index.postings import Postings
from afterword.index.snapshot import ROW


@pytest.mark.parametrize("sizes", [[0], [5], [300, 1], [260] * 9, [40_000, 10, 30_000]])
def test_each_term_has_the_live_rows_that_contain_it(tmp_path, sizes):
    chance = np.random.default_rng(0)
    rows = np.zeros(sum(sizes), ROW)
    rows["length"] = chance.integers(0, 6, len(rows))
    starts = np.append(0, np.cumsum(rows["length"], dtype=int))
    rows["start"] = starts[:-1]
    terms = [1, 77, 2**31, 2**32 - 1]
    codes, owners = (
        chance.choice(np.array(terms, np.uint32), starts[-1]),
        np.repeat(range(len(rows)), rows["length"]),
    )
    alive, segments = chance.random(len(rows)) < 0.9, []
    for end in np.cumsum(sizes).tolist():
        segments = postings.extended(tmp_path, segments, rows[:end], codes[: starts[end]])
    index = Postings(tmp_path, segments, rows, codes, alive, None)
    for code in [*terms, 5]:
        right = [row for row in np.unique(owners[codes == code]).tolist() if alive[row]]
        assert index.rows_with(code).tolist() == right
        assert index.frequency(code) == len(right)
        assert np.flatnonzero(index.scores([code], int(alive.sum()))).tolist() == right
    assert len(segments) <= 4


@pytest.mark.parametrize("size", [0, 3, 50, 20_000])
@pytest.mark.parametrize("share", [0.001, 0.5])
def test_the_best_scores_are_those_that_a_full_sort_gives(size, share):
    chance = np.random.default_rng(0)
    values = chance.integers(1, 300, size) * (chance.random(size) < share)
    assert top_positive(values, 50).tolist() == [place for place in top(values, 50) if values[place]]
