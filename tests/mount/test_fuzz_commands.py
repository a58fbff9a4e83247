"""No command line gives a traceback, or an answer about anything outside the mount."""

import shlex
from contextlib import suppress
from functools import partial

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from afterword.core.deadline import Deadline
from afterword.core.text import storable
from afterword.mount import globs, interpreter, patterns, shell
from afterword.mount.process import Failed, Run
from afterword.mount.shell import Unsupported
from afterword.mount.tree import File, Folder, nested

from support import fuzzing

TEXTS = {
    "a.md": "retry limit\nRetry 42\n\ncafé",
    "rules/b.md": "---\nid: b\n---\nab\n",
    "goals/open/c.md": "c\n",
}
PROGRAMS = ["ls", "cat", "head", "tail", "wc", "find", "grep", "rg", "echo", "printf", "mv", "rm", "cd"]
ARGUMENTS = [
    *(f"-{letter}" for letter in "ABCEFHILPRScdefghilmnoqrstvwx13"),
    *(
        "--",
        "-",
        "",
        "--color",
        "--files",
        "--include=*.{md,x}",
        "--lines",
        "--reg",
        "-A2",
        "-n-1",
        "+2",
        "0",
    ),
    *(
        "-name",
        "-ipath",
        "-type",
        "-maxdepth",
        "!",
        "(",
        ")",
        "f",
        "9" * 30,
        "²",
        "%s",
        "%",
        "retry",
        "[",
        "*",
    ),
    *(*TEXTS, ".", "rules", "rules/new.md", "goals/closed", "/mount", "a.md/", "---\ntitle: [\n---\nx"),
]
SYNTAX = [*" '\"\\$`|&;<>()#~*?[]{},/\n\t", "&&", "2>&1", "<<", "<<-", "EOF", "\nEOF\n", "$HOME", "..", " > "]
REGEX = [
    *"ab0 .*+?^$|()[]{},-\\:<>=!#",
    "\\(",
    "\\)",
    "\\{",
    "\\}",
    "\\1",
    "(?",
    "[:alpha:]",
    "99",
    "\\N",
    "\\p",
    "L",
    "u",
]


def strings_of(pieces, most):
    return st.lists(st.sampled_from(pieces) | st.characters(), max_size=most).map("".join).map(storable)


commands = st.builds(
    lambda program, words, end: shlex.join([program, *words]) + end,
    st.sampled_from(PROGRAMS),
    st.lists(st.sampled_from(ARGUMENTS), max_size=5),
    st.sampled_from(["", "", " *", " */*/", " > rules/b.md", " >> goals/open/d.md", " 2>/dev/null"]),
)
lines = st.builds(
    str.join, st.sampled_from([" | ", " && ", " || ", "; "]), st.lists(commands, min_size=1, max_size=3)
)


def interpret(line):
    """What it printed, and the run; or None, if it is left to the host."""
    files = {name: File(partial(str, text), name, text.encode) for name, text in TEXTS.items()}
    run = Run(Folder(partial(nested, files)), ["/mount"], "/mount", Deadline.after(60))
    with suppress(Unsupported):
        result = interpreter.interpret(shell.parse(line, "/home"), run)
        assert result.status in (0, 1, 2)
        assert not any("takes too long" in each for each in run.errors)
        assert f"{run.cwd}/".startswith("/mount/")
        return result.output, run
    return None


@fuzzing(150)
@given(lines)
@example("mv a.md goals/open")
def test_any_flags_get_an_answer_or_a_complaint(line):
    interpret(line)


@fuzzing(150)
@given(st.sampled_from(PROGRAMS), strings_of(SYNTAX + PROGRAMS + list(TEXTS), 12))
def test_any_text_is_run_or_left_to_the_host(program, rest):
    interpret(f"{program} {rest}")


@fuzzing(100)
@given(st.lists(strings_of(SYNTAX, 5), min_size=1, max_size=4))
def test_quoted_words_come_back_as_they_were(words):
    ((_, (command,)),) = shell.parse(shlex.join(words), "/home")
    assert [word.text for word in command.words] == words


@fuzzing(150)
@given(
    st.sampled_from(["", "/", "/mount/"]), st.lists(st.sampled_from(["..", ".", "mount", "mounted", "rules"]))
)
def test_a_path_is_answered_just_if_it_ends_inside(start, names):
    place = [] if start == "/" else ["mount"]
    for name in names:
        place = place[:-1] if name == ".." else place if name == "." else [*place, name]
    path = start + "/".join(names) or "."
    for line in (f"ls {path}", f"ls a.md || grep -r x {path}", f"echo x > {path}"):
        assert (interpret(line) is not None) == (place[:1] == ["mount"])


@pytest.mark.heavy
@fuzzing(200)
@given(
    strings_of(REGEX, 10),
    st.sampled_from(["basic", "extended", "fixed", "perl"]),
    strings_of([*"ab0 ", "aba"], 8),
)
@example("(?aL)", "perl", "")
def test_a_pattern_is_refused_or_has_its_words_in_every_line_that_it_matches(text, syntax, line):
    with suppress(Failed):
        pattern = patterns.compile([text], syntax, ignore_case=False, whole="")
        if pattern.words and pattern.compiled.search(line, timeout=60):
            assert any(word in line for word in pattern.words)


@fuzzing(50)
@given(strings_of([*"{},*?[]!-/ab", "**"], 12))
def test_any_glob_matches_or_does_not_without_an_error(glob):
    assert not globs.fits_whole("a/b", f"z{glob}")
    assert globs.fits_end("a/b", [glob, "b"])


@pytest.mark.parametrize(
    "glob",
    ["*a" * 30 + "b", "**/a/" * 20 + "b", "**/.*/" * 20 + "b", "{a,b}" * 30, "{1..999999999}", "+(a|aa)b"],
    ids=["stars", "folders", "hidden folders", "braces", "a range", "an extended glob"],
)
def test_no_glob_takes_exponential_time(glob):
    """Each would run for years if it did."""
    for path in ("a" * 200, "a/" * 40 + "c", ".a/" * 40 + "c"):
        assert not globs.fits(path, glob)
        assert not globs.fits_end(path, [glob])
        assert not globs.fits_whole(path, glob)


@pytest.mark.parametrize("glob", ["{**/*.md,*.txt}", "*.{md}", "*.{txt,md}"])
def test_each_choice_in_braces_is_a_glob_of_its_own(glob):
    assert globs.fits_end("a.md", [glob])
    assert globs.fits_whole("a.md", glob)
    assert not globs.fits_end("a.py", [glob])
