"""Every command runs and prints the fields on record, and the reference and the help say what there is."""

import os
import re
import subprocess
import sys

import pytest

from afterword.cli.app import COMMANDS, build
from afterword.core import limits
from afterword.core.settings import NAMES
from tools import reference, surface

from support import BIN, ROOT, outside_every_store

STALE = "Run ./dev reference"


def test_the_generated_pages_are_current():
    assert [path.name for path, text in reference.pages().items() if path.read_text("utf-8") != text] == [], (
        STALE
    )


def test_every_setting_and_limit_is_in_the_manual():
    page = (ROOT / "docs/settings.md").read_text()
    assert [name for name in NAMES if f"| `{name}` |" not in page] == []
    assert [name for name, value in vars(limits).items() if name.isupper() and f"{value:,}" not in page] == []


def test_every_command_has_a_call():
    commands = dict(surface.commands())
    called = {surface.command_of(call, list(commands)) for call, _ in surface.calls()}
    left = {name for name, command in commands.items() if not surface.is_shorthand(command)} - called
    assert left == {"mcp"}  # It needs a client, which tests/mcp has.


@pytest.mark.real
def test_every_command_prints_one_object_with_its_fields(shop):
    said = []
    for call, _ in surface.calls():
        done = shop.run(call, "--json")
        assert done.status == 0, (call, done.err)
        said.append((call, sorted(done.json)))
    assert [each for each in said if each not in list(surface.calls())] == []
    assert outside_every_store() == []


def printed(*arguments):
    return subprocess.check_output([BIN / "afterword", *arguments], text=True)


def listed(page):
    return re.findall(r"^  (\w+) ", page, re.M)


@pytest.mark.parametrize("arguments", [[], ["--help"], ["-h"], ["help"]], ids=str)
def test_the_first_page_of_help_lists_ten_commands(arguments):
    assert len(listed(printed(*arguments))) == 10


def test_the_first_page_of_help_says_how_to_list_every_command():
    [advice] = re.findall(r"`afterword (.*)` lists all", printed("--help"))
    assert listed(printed(*advice.split())) == [name for names in COMMANDS.values() for name in names]


def test_help_explains_a_command_that_the_first_page_leaves_out():
    assert "--dry-run" in printed("help", "erase")


@pytest.mark.parametrize(("arguments", "loads"), [(["--help"], False), (["help", "search"], True)], ids=str)
def test_only_the_first_page_of_help_loads_no_library(arguments, loads):
    script = "import sys; from afterword.cli import main; main(); print(*sys.modules)"
    said = subprocess.check_output([sys.executable, "-c", script, *arguments], text=True)
    assert bool({"cyclopts", "rich", "msgspec"} & set(said.splitlines()[-1].split())) == loads


@pytest.mark.heavy
@pytest.mark.parametrize("group", sorted({name.split()[0] for name, _ in surface.commands() if " " in name}))
def test_a_group_that_is_loaded_alone_has_all_its_commands(group):
    script = f"from afterword.cli.app import build; print(*build({group!r})[{group!r}])"
    alone = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert sorted(alone) == sorted(build()[group])


@pytest.mark.heavy
def test_bash_completes_commands_and_flags():
    script = f"""source <({BIN / "afterword"} completion bash)
        try() {{ COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); COMP_LINE="$*"; COMP_POINT=${{#COMP_LINE}}
            _afterword; echo "${{COMPREPLY[@]}}"; }}
        try afterword reme; try afterword team sy; try afterword search x --exp"""
    said = subprocess.check_output(["bash", "-c", script], text=True, env=os.environ)
    assert said.split() == ["remember", "sync", "--explain"]
