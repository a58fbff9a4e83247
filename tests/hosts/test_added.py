"""Another package adds a host and an importer by entry point."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from support import BIN, FACT, QUESTION, hook, injected, stored_events, write_files, write_lines

MODULE = """
from afterword.hosts import wiring
from afterword.hosts.editors.json import rewrite_json
from afterword.hosts.host import Host
from afterword.hosts.records import text_of
from afterword.hosts.transcript import Reader
from afterword.importers import foreign
from afterword.importers.table import Importer
from afterword.core.settings import user_home


class AcmeReader(Reader):
    host = "acme"

    @staticmethod
    def recognises(record):
        return "typed" in record

    def opens_turn(self, record):
        return True

    def read(self, record):
        yield from self.turn(record, "user", text_of(record.get("typed")))


def folder(env):
    return user_home(env) / ".acme"


def wire(env, install):
    hooks, command = [wiring.Hook("Stop")], install and install.command("acme")
    return [rewrite_json(folder(env) / "hooks.json", lambda found: wiring.set_hooks(found, hooks, command))]


def run(request):
    texts = foreign.texts(request, request.paths)
    found = [foreign.ForeignMemory(path, foreign.id_of("jot", path), "", text) for path, text in texts]
    foreign.keep(request, found)


HOST = Host(
    name="acme",
    title="Acme",
    program="acme",
    folder=folder,
    history=lambda env: folder(env).glob("*.jsonl"),
    reader=AcmeReader,
    wire=wire,
    commands=lambda env: wiring.hook_commands(folder(env) / "hooks.json"),
)
IMPORTER = Importer(run, lambda env, cwd: list(user_home(env).glob("*.jot")))
"""


@pytest.fixture(autouse=True)
def package(tmp_path, monkeypatch):
    entries = (
        "[afterword.hosts]\nacme = acme:HOST\n[afterword.importers]\njot = acme:IMPORTER\nbad = acme:run\n"
    )
    about = tmp_path / "site/acme-1.dist-info"
    write_files({tmp_path / "site/acme.py": MODULE, about / "entry_points.txt": entries})
    write_files({about / "METADATA": "Name: acme-memory\nVersion: 1\n"})
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    monkeypatch.setenv("PATH", str(BIN))


def afterword(*arguments):
    done = subprocess.run([BIN / "afterword", *arguments, "--json"], capture_output=True, env=os.environ)
    return json.loads(done.stdout)


@pytest.mark.heavy
def test_an_added_host_is_found_wired_captured_and_handed_memories():
    write_lines(Path.home() / ".acme/old.jsonl", [{"typed": "Releases are cut on Tuesdays"}])
    done = afterword("setup", "--yes")
    assert [each["name"] for each in done["hosts"]] == ["acme"]
    assert done["history"]["imported"] == 1
    assert [(each["name"], each["wired"]) for each in afterword("doctor")["hosts"]] == [("acme", True)]
    path, place = write_lines("new.jsonl", [{"typed": FACT}]).absolute(), {"cwd": str(Path.cwd())}
    hook("acme", place | {"hook_event_name": "Stop", "session_id": "a", "transcript_path": str(path)})
    assert [each["host"] for each in stored_events()] == ["acme", "acme"]
    asked = place | {"hook_event_name": "UserPromptSubmit", "session_id": "b", "prompt": QUESTION}
    assert FACT in injected(hook("acme", asked))


@pytest.mark.heavy
def test_an_added_importer_is_listed_and_run_and_a_broken_one_is_named():
    (Path.home() / "a.jot").write_text(FACT)
    assert [each["importer"] for each in afterword("import")["sources"]] == ["jot"]
    assert afterword("import", "jot")["imported"] == 1
    assert afterword("search", QUESTION)["hits"][0]["text"] == FACT
    assert "remove acme-memory" in afterword("import", "bad")["error"]
    assert "git, " in afterword("import", "jott")["error"]
