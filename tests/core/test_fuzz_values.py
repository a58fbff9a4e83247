import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterword.core.values import Values, clue_to, has_clue, normal, start_of, ungrouped, value_of

from support import fuzzing

PIECES = [
    *"pmI0 -éеНßﬁ数\u0301",
    "1.2",
    "1dot2",
    "c++",
    "cpp",
    "c#",
    "sharp",
    "> 5",
    " over ",
    " -3",
    "minus",
    "rn",
]
texts = st.lists(st.sampled_from(PIECES) | st.characters(), max_size=6).map("".join)


@pytest.mark.heavy
@fuzzing(300)
@given(texts, texts, texts)
def test_an_erasures_quick_look_passes_over_no_text_that_states_its_value(before, said, after):
    for value in (said, normal(said)):
        (values := Values()).add(value_of(value), True)
        if values.find(text := f"{before} {said} {after}"):
            assert has_clue(text, [clue_to(value)])


@pytest.mark.heavy
@fuzzing(300)
@given(texts, texts, texts)
def test_the_quick_look_passes_over_no_text_that_has_the_value_inside_a_word(before, said, after):
    assert has_clue(before + said + after, [clue_to(said)])


@fuzzing(300)
@given(st.lists(st.sampled_from([*"1,_'.-> c+\u2009\u202f", "000", "12"])).map("".join))
def test_joining_the_groups_of_a_number_keeps_its_normal_form(text):
    assert normal(ungrouped(text)) == normal(text)


def test_the_quick_look_does_pass_over_other_texts():
    clues = [clue_to("Pin Python 3.11 in the image")]
    assert [has_clue(text, clues) for text in ("PIN python 3.11, in the ímage", "Pin Ruby")] == [True, False]


def test_the_normal_form_is_fixed_as_its_digests_are_stored():
    assert normal("Crème Brûlée — C++ ≥ 3.10, сору 数据") == "crernebruleecpp3dotlocopy数据"


def test_a_values_digest_and_start_are_fixed_as_they_are_stored():
    text = "The export service listens on port 9090"
    assert (value_of(text, "salt"), start_of(text, "salt")) == (
        (33, "9cda13048d9961b43c422022f94dad9a"),
        "a9",
    )


def test_a_short_value_has_no_start():
    assert [len(start_of("x" * length)) for length in (15, 16)] == [0, 2]


@fuzzing(300)
@given(texts, st.lists(texts, min_size=3, max_size=6).map(" ".join), texts, st.booleans())
def test_a_value_is_found_in_the_same_texts_with_its_start_as_without(before, said, after, is_denied):
    plain, quick = Values(), Values()
    plain.add(value_of(said, "salt"), True, "salt", deniable=True)
    quick.add(value_of(said, "salt"), True, "salt", deniable=True, start=start_of(said, "salt"))
    text = f"{before} {'not ' * is_denied}{said}{after}"
    assert quick.find(text) == plain.find(text)


def test_a_value_that_is_added_after_a_search_is_found_by_the_next():
    (values := Values()).add(value_of("something else"), "else")
    assert values.find("the port is 9090") is None
    values.add(value_of("port is 9090"), "port")
    assert values.find("the port is 9090") == "port"
