"""The mount's programs against the real ones, on a copy of the same files."""

import random
import shlex
import subprocess
from functools import partial

import pytest

from afterword.core.deadline import Deadline
from afterword.mount import interpreter, shell
from afterword.mount.process import Run
from afterword.mount.tree import File, Folder, nested

from support import Session

WORDS = [
    "retry",
    "Retry",
    "retrying",
    "limit",
    "a",
    "ab",
    "abab",
    "x_1",
    "42",
    "café",
    "a.b",
    "(a)",
    "-",
    "*",
    "a+",
    "[x]",
    "\\",
]
PIECES = [*WORDS[:10], ".", "[a-c]", "[^a ]", "[[:digit:]]", r"\w", r"\.", " ", "try", "imi"]
FLAGS = ["-i", "-v", "-w", "-x", "-n", "-c", "-l", "-L", "-h", "-H", "-o", "-m2", "-A1", "-B2", "-C1", "-q"]


def really(command, folder):
    env = {"PATH": "/usr/bin:/bin", "LC_ALL": "C.UTF-8"}
    done = subprocess.run(
        ["bash", "-c", command], cwd=folder, env=env, capture_output=True, text=True, input=""
    )
    return done.stdout, done.returncode


def ours(command, texts):
    files = {name: File(partial(str, text), "", text.encode) for name, text in texts.items()}
    run = Run(Folder(partial(nested, files)), ["/mount"], "/mount", Deadline.after(60))
    return tuple(interpreter.interpret(shell.parse(command, "/nowhere"), run))


def some_files(chance, folder):
    lines = (" ".join(chance.choices(WORDS, k=chance.randrange(5))) for _ in range(99))
    texts = {name: "".join(f"{next(lines)}\n" for _ in range(12)) for name in ("a.md", "b.md", "c.md")}
    for name, text in texts.items():
        (folder / name).write_text(text)
    return texts


def some_pattern(chance, escape, depth=0):
    def piece():
        group = (
            f"{escape}({some_pattern(chance, escape, depth + 1)}{escape})"
            if depth < 1 and chance.random() < 0.2
            else ""
        )
        repeats = ["*", f"{escape}+", f"{escape}?", f"{escape}{{1,2{escape}}}", *[""] * 8]
        return (group or chance.choice(PIECES)) + chance.choice(repeats)

    def branch():
        edges = [("^", ""), ("", "$"), (r"\<", ""), ("", r"\>"), (r"\b", r"\b")] * (not depth)
        start, end = chance.choice(edges + [("", "")] * 12)
        return start + "".join(piece() for _ in range(chance.randint(1, 2))) + end

    return f"{escape}|".join(branch() for _ in range(chance.choice([1, 1, 2])))


@pytest.mark.heavy
@pytest.mark.parametrize("seed", range(4))
def test_grep_prints_what_gnu_grep_prints(seed, tmp_path):
    chance, found = random.Random(seed), 0
    texts = some_files(chance, tmp_path)
    for _ in range(200):
        syntax = chance.choice("GEEF")
        pattern = chance.choice(WORDS) if syntax == "F" else some_pattern(chance, "\\" * (syntax == "G"))
        flags, files = (
            chance.sample(FLAGS, chance.randrange(4)),
            chance.sample([*texts], chance.randint(1, 3)),
        )
        command = shlex.join(["grep", f"-{syntax}", *flags, "-e", pattern, *files])
        expected = really(command, tmp_path)
        assert ours(command, texts) == expected, command
        found += expected[1] == 0
    assert 50 < found < 190


@pytest.mark.parametrize(
    "command",
    [
        "ls",
        "ls -r *.md",
        "ls [^a].md",
        "ls [[:lower:]].md",
        "cat '\\a'* 2>/dev/null",
        "cat -n a.md b.md",
        "head -3 a.md b.md",
        "head -n -9 a.md",
        "tail -n +10 c.md",
        "cat *.md | tail -2",
        "wc a.md b.md",
        "cat a.md | wc -l",
        "echo 'b ab' | grep -E -e '(a)\\1' -e '(b) a\\1'",
        "grep -n2 retry a.md",
        "cat a.md | grep retry -",
        "cat a.md | grep retry - b.md",
        "cat a.md | cat b.md -",
        "cat a.md | cat - b.md -",
        "printf '%s=%s%%\\n' a b c",
        "grep -n -A99 -B1 retry a.md b.md",
        "find . -name 'a*' -o -iname 'Z.MD'",
        "grep -r --include='b.*' retry .",
        "grep -c absent a.md || echo none && ls b.md",
        "grep -h 'retry\\|limit' *.md | grep -v 42 | head -n 4",
        "cat missing.md 2>/dev/null; head -c 3 missing.md",
    ],
)
def test_the_other_programs_and_pipes_do_too(command, tmp_path):
    (folder := tmp_path / "copy").mkdir()
    texts = some_files(random.Random(0), folder)
    assert ours(command, texts) == really(command, folder)


@pytest.mark.parametrize(
    "pattern", ["naïve", "say.*hi", '"hi"', "second line", r"C:\\temp", "ZEBRA", "user", "e[0-9a-z]\\{6\\}"]
)
def test_passing_over_stored_sessions_loses_no_line(pattern, memory, tmp_path):
    Session("one").say('A naïve\tzebra will say "hi"\nsecond line in C:\\temp').fire()
    Session("two").say("Nothing of the kind").fire()
    for path in memory.fs("find sessions -type f").output.split():
        (copy := tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        copy.write_text(memory.fs(f"cat {path}").output)
    command = f"grep -in {shlex.quote(pattern)} sessions/*/*"
    assert memory.fs(command).output == really(command, tmp_path)[0] != ""


def test_no_pattern_can_hang_it():
    files = {"a.md": File(lambda: "a" * 5000 + "!\n")}
    for pattern, complaint in (("^(a|aa)+\\1$", "takes too long"), ("((a{999}){999}){999}", "too big")):
        run = Run(Folder(partial(nested, files)), ["/mount"], "/mount", Deadline.after(0.2))
        assert interpreter.interpret(shell.parse(f"grep -E '{pattern}' a.md", "/nowhere"), run).status == 2
        assert complaint in run.errors[0]


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ("grep -P '(?x)(a{ 999 }){ 999 }' a.md", "too big"),
        ("grep -P '(?#[)(a{999}){999}(?#])' a.md", "too big"),
        (f"printf %s{'x' * 2000}{' a' * 1000}", "would be over"),
        ("ls " + "[" * 20_000, "No such file"),
    ],
    ids=range(4),
)
def test_what_would_take_all_the_time_or_memory_is_refused_at_once(command, complaint):
    run = Run(Folder(partial(nested, {"a.md": File(str)})), ["/mount"], "/mount", Deadline.after(60))
    assert interpreter.interpret(shell.parse(command, "/"), run).status
    assert complaint in run.errors[0]


def test_a_search_that_runs_out_of_time_says_so_and_what_is_quicker():
    def errors(pattern):
        run = Run(Folder(partial(nested, {"a.md": File(str)})), ["/mount"], "/mount", Deadline.after(0))
        assert (
            interpreter.interpret(shell.parse(f"grep -s '{pattern}' a.md 2>/dev/null", "/"), run).status == 2
        )
        return run.errors[0]

    assert "stopped with no result. A pattern with no plain word" in errors("^.$")
    assert "stopped with no result. Name fewer files" in errors("retry")


@pytest.mark.parametrize("path", ["~/memory/a.md", r"'C:\Users\ada\memory\a.md'", "/c/Users/ada/memory/a.md"])
def test_each_spelling_of_a_path_of_windows_reaches_the_mount(path):
    root = Folder(partial(nested, {"a.md": File(lambda: "text")}))
    run = Run(root, ["C:/Users/ada/memory"], r"D:\shop", Deadline.after(60))
    assert interpreter.interpret(shell.parse(f"cat {path}", "C:/Users/ada"), run).output == "text"
    with pytest.raises(shell.Unsupported, match="outside"):
        interpreter.interpret(shell.parse("cat a.md", "C:/Users/ada"), run)
