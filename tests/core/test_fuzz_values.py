import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterword.core.values import Values, clue_to, has_clue, normal, ungrouped, value_of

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
