"""Clean installs, with their dependencies from the package index, outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
import urllib.request
import venv
from pathlib import Path

import pytest

from support import FACT, QUESTION, ROOT, Session, eventually, git, injected, make_repository, our_processes

pytestmark = pytest.mark.real
OUTER = dict(os.environ)
"""The machine's own environment. Only pip gets it, to find the package index."""


def pip(environment, *arguments):
    pins = "--constraint", ROOT / "constraints.txt"
    command = [
        sys.executable,
        "-m",
        "pip",
        "--python",
        environment / "bin/python",
        "install",
        "-qq",
        "--no-compile",
        *pins,
    ]
    subprocess.run([*command, *arguments], env=OUTER, check=True)


@pytest.fixture
def source(tmp_path):
    """A repository with the files of this checkout as they are now."""
    folder = make_repository(tmp_path / "source")
    for name in git(ROOT, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    git(folder, "add", ".")
    git(folder, "commit", "-qm", "All")
    return folder


@pytest.fixture
def environment(tmp_path):
    venv.create(tmp_path / "venv", symlinks=True)
    return tmp_path / "venv"


def afterword(environment, *arguments):
    return subprocess.run(
        [environment / "bin/afterword", *arguments],
        env=os.environ | {"PATH": os.defpath},
        capture_output=True,
        text=True,
    )


def prompt(session):
    """Run the prompt hook by the command in Claude Code's settings, and return the text that it injects."""
    (group,) = json.loads((Path.home() / ".claude/settings.json").read_text())["hooks"]["UserPromptSubmit"]
    payload = json.dumps(Session(session).payload("UserPromptSubmit", prompt=QUESTION))
    said = subprocess.check_output(
        group["hooks"][0]["command"],
        shell=True,
        input=payload,
        text=True,
        env=os.environ | {"PATH": os.defpath},
    )
    return injected(json.loads(said or "{}"))


def try_out(environment):
    assert "Start here" in afterword(environment, "--help").stdout
    assert "Postgres" in afterword(environment, "demo").stdout
    assert (
        afterword(environment, "setup", "claude-code", "pi", "hermes").returncode
        == afterword(environment, "remember", FACT).returncode
        == 0
    )
    assert FACT in prompt("first")
    with subprocess.Popen(
        [environment / "bin/afterword", "ui", "--port", "0", "--json"],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
    ) as server:
        try:
            url = json.loads(server.stdout.readline())["url"]
            assert FACT in urllib.request.urlopen(f"{url}here/search?q=billing").read().decode()
            assert b"color-scheme" in urllib.request.urlopen(f"{url}static/page.css").read()
        finally:
            server.terminate()


def test_a_wheel_works_and_says_how_to_get_each_extra(source, environment, tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path],
        cwd=source,
        check=True,
        capture_output=True,
    )
    pip(environment, *tmp_path.glob("*.whl"))
    shutil.rmtree(source)
    try_out(environment)
    for command, package in (
        (["graph", "build"], "tree-sitter"),
        (["hub", "serve", "--database-url", "x"], "psycopg"),
    ):
        done = afterword(environment, *command)
        assert done.returncode == 1
        assert done.stderr.count("\n") == 1
        assert "install" in done.stderr
        assert package in done.stderr or ".whl" in done.stderr


def test_an_install_from_git_works_and_its_hooks_survive_an_upgrade(source, environment, daemon):
    pip(environment, f"git+{source.as_uri()}")
    try_out(environment)
    before, old = (
        (Path.home() / ".claude/settings.json").read_bytes(),
        eventually(lambda: our_processes("serve")),
    )
    version = source / "src/afterword/__init__.py"
    version.write_text(version.read_text().replace('__version__ = "', '__version__ = "9'))
    git(source, "commit", "-qam", "Next")
    pip(environment, "--upgrade", "--no-deps", f"git+{source.as_uri()}")
    assert afterword(environment, "--version").stdout.startswith("9")
    assert FACT in prompt("second")
    eventually(lambda: set(old).isdisjoint(our_processes("serve")))
    assert "already wired" in afterword(environment, "setup", "claude-code").stdout
    assert (Path.home() / ".claude/settings.json").read_bytes() == before
    assert afterword(environment, "doctor").returncode == 0
