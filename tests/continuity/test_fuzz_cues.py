import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterword.continuity import cues, dead_ends

from support import fuzzing

pytestmark = pytest.mark.heavy
MARKS = [*".?:;-\n", "```", "**", "## "]
CUES = ["I tried", "We decided on", "Next step:", "blocked on", "didn’t work", "open question"]
PIECES = [*MARKS, *CUES, "but", "It", "Redis", "the thread pool", "caching", "failed", "because"]
pieces = st.sampled_from(PIECES) | st.text(st.characters(exclude_characters="`"), max_size=2)
turns = st.lists(pieces, max_size=14).map(" ".join)


@fuzzing(150)
@given(turns)
def test_a_checkpoints_line_is_one_short_line_of_the_turns_own_words(turn):
    said = turn.replace("’", "'").replace("**", "")
    for part, line in cues.cued(turn):
        assert (part in cues.PARTS, len(line.splitlines())) == (True, 1)
        assert len(line) <= 2 * cues.SENTENCE_CHARS
        assert all(word in said for word in line.split())


@fuzzing(60)
@given(turns.map(lambda turn: turn.replace("```", "")))
def test_a_decision_is_found_after_any_prose_and_never_in_code(turn):
    decision = "We decided to shard invoices by region."
    assert ("decided", decision) in cues.cued(f"{turn}\n{decision}")
    assert not any("shard" in line for _, line in cues.cued(f"{turn}\n```\n{decision}"))


@fuzzing(60)
@given(turns)
def test_a_route_is_a_part_of_its_dead_end(text):
    assert dead_ends.route(text) in text
    assert dead_ends.route(f"I tried a thread pool: {text} no").strip() == "a thread pool"
