"""The analyser, passages, claims and sections, on any text."""

from hypothesis import given
from hypothesis import strategies as st

from afterword.core.errors import Refused
from afterword.core.records import Note
from afterword.gate.sections import with_section
from afterword.index import passages
from afterword.language import analyser, conflicts, statements

from support import fuzzing

PIECES = [
    *("\n", "\n\n", " ", ". ", ", ", "# ", "## ", "\n===\n", "\n---\n", "```\n", "> ", "- ", "\r", "\u2028"),
    *("the port", " is ", " not ", " now ", " moved from ", " to ", " and ", "Redis", "5432", "n't"),
    *(
        "getUser",
        "a/b.py",
        "v1.2",
        "C++",
        "é",
        "ß",
        "İ",
        "ﷺ",
        "日本語",
        "Слово",
        "🙂",
        "word " * 90,
        "x" * 800,
    ),
]
TEXTS = st.lists(st.sampled_from(PIECES) | st.text(max_size=5), max_size=25).map("".join)


def letters(text):
    return "".join(text.split())


@fuzzing(80)
@given(TEXTS, TEXTS)
def test_terms_and_their_codes_agree_and_depend_on_no_neighbour(one, other):
    terms, codes = analyser.analyse(one)
    assert list(memoryview(codes).cast("I")) == [analyser.term_code(term) for term in terms.split()]
    assert analyser.terms(f"{one} {other}") == analyser.terms(one) + analyser.terms(other)


@fuzzing(80)
@given(TEXTS)
def test_passages_are_small_and_leave_out_nothing(text):
    pieces = list(passages.cut(text))
    assert letters("".join(pieces)) == letters(text)
    assert all(0 < len(piece) <= passages.SIZE for piece in pieces)


@fuzzing(80)
@given(TEXTS)
def test_a_notes_last_words_are_in_a_passage(text):
    found = passages.of_note(Note(id="m1", kind="note", title="Title", text=f"{text}\n\nfinale"))
    assert "finale" in found[-1].text
    assert all(len(each.text) <= passages.SIZE for each in found)


@fuzzing(80)
@given(TEXTS, TEXTS)
def test_no_text_conflicts_with_itself(one, other):
    old, new = statements.statements_in(one), statements.statements_in(other)
    assert conflicts.conflict(old, old) == conflicts.UNRELATED
    assert conflicts.conflict(old, new) == conflicts.UNRELATED or (old and new)


@fuzzing(80)
@given(TEXTS, TEXTS)
def test_replacing_a_section_changes_nothing_outside_it(before, after):
    head, tail = f"{before}\n\n# Target\n", f"# Next\n{after}"
    try:
        changed = with_section(f"{head}\nold\n\n{tail}", "Target", "new")
    except Refused as refusal:
        assert "sections are called" in str(refusal)
    else:
        assert changed == f"{head}\nnew\n\n{tail}"
