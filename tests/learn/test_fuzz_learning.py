import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterword.learn import commands, quotes, skill_edits, skills
from afterword.learn.skill_edits import Edit

from support import fuzzing

pytestmark = pytest.mark.heavy


def made_of(*pieces, joint="", most=8):
    return st.lists(st.sampled_from(pieces) | st.characters(), max_size=most).map(joint.join)


SHELL = [
    *"|;&'\"\\\n`(>",
    "&&",
    "$(",
    "2>&1",
    "-k",
    "-i",
    "A=1",
    "--only",
    "cd",
    "ls",
    "grep",
    "pytest",
    "a/b",
]
lines_of_shell = made_of(*SHELL, joint=" ") | made_of(*SHELL, " ")
OPEN, CLOSE = "<!-- protected -->", "<!-- /protected -->"
skill_texts = made_of(OPEN, CLOSE, "<!--", " protected ", "/", "-->", "\n", "one", "two", "three")


@fuzzing(150)
@given(lines_of_shell)
def test_any_line_can_be_read(line):
    assert not commands.prints(line, "SKILL.md")
    assert commands.only_looks(line) in (True, False)


@fuzzing(60)
@given(st.lists(st.text(st.characters(exclude_characters=">"), max_size=4), max_size=5))
def test_quoted_words_are_read_back(words):
    assert commands.words(shlex.join(words)) == tuple(words)


@fuzzing(60)
@given(lines_of_shell, st.sampled_from([" | tail", " || true", "; ls", " &", "\ntrue"]))
def test_a_status_that_may_be_hidden_is_never_trusted(middle, ending):
    assert not commands.shows_status(f"make {middle} all{ending}")


@fuzzing(150)
@given(skill_texts, st.data())
def test_no_edits_reach_a_protected_region(rest, data):
    body = f"first {OPEN}never{CLOSE} {rest}"
    anchors = st.slices(len(body)).map(lambda part: body[part.start : part.stop])
    ops = st.sampled_from(["replace", "insert_after", "delete"])
    some = data.draw(st.lists(st.builds(Edit, ops, anchors, skill_texts), max_size=5))
    edited, made, dropped = skill_edits.apply(body, some, ())
    assert skill_edits.protected_parts(edited) == skill_edits.protected_parts(body)
    assert len(made) + len(dropped) == len(some)
    assert len(made) <= skill_edits.MOST
    assert made or edited == body


@fuzzing(60)
@given(made_of("`", "```", "!", "\n", "a"), made_of("`", "```", "!", "\n", "a"))
def test_a_model_cannot_add_a_command_that_runs_on_loading(before, after):
    assert skills.objection("a", "b", f"{before} !`whoami` {after}", before, by_model=True)


@fuzzing(80)
@given(st.text(max_size=12), st.text(max_size=12), st.sampled_from([" ", "\n", "\xa0", "  ** "]))
def test_a_quote_stands_wherever_its_words_are_and_nowhere_else(before, after, space):
    quote = "the ledger holds 42 invoices"
    source = f"{before} {quote.upper().replace(' ', space)} {after}"
    assert quotes.objection("Ledger invoices number 42", quote, source) is None
    assert quotes.objection("Ledger invoices number 42", quote, f"{before} {after}")
    assert quotes.objection("Ledger invoices number 4200000000000", quote, source)
