"""Secrets that the first release stored are found and masked, and reading their transcripts again is safe."""

import shutil
from pathlib import Path
from unittest.mock import patch

import pytest

from afterword import Memory
from afterword.gate import masked_files, redaction

from formats import secrets_sample
from formats.secrets_sample import FILE_SECRET, LOGIN, OLD_SECRET, SECRET
from machines import Machine
from support import as_agent, cli, files_holding, hook_here, stored_events, texts, write_lines

SECRETS = [SECRET, OLD_SECRET, FILE_SECRET]


@pytest.fixture
def old(home, monkeypatch):
    """Yield the home that the first release made. Its transcripts and backup are in the working folder."""
    monkeypatch.setenv("AFTERWORD_PROJECT", "shop")
    shutil.unpack_archive(Path(secrets_sample.__file__).with_name("1-secrets.zip"))
    shutil.move("home", home)
    with Memory() as memory:
        yield memory


@pytest.fixture
def masked(old):
    old.doctor(mask=True, yes=True)
    return old


def holding_secrets():
    return [path for secret in SECRETS for path in files_holding(secret[:6])]


def problems(memory):
    return [problem for check in memory.doctor().checks for problem in check.problems]


def test_doctor_names_each_place_and_shows_no_secret(old):
    said = cli("doctor").out
    held = [each.id for each in old.list() if any(secret in each.text for secret in SECRETS)]
    assert len(held) == 2
    assert [id for id in held if id not in said] == []
    assert "first.jsonl" in said
    assert "an old version of the memory" in said
    assert [secret for secret in SECRETS if secret.lower() in said.lower()] == []


def test_masking_leaves_the_secrets_in_no_file(old):
    old.search(LOGIN)
    assert {path.relative_to(Path.home()).parts[1] for path in holding_secrets()} >= {"vault", "cache"}
    assert cli("doctor", "--mask", "--yes").status == 0
    assert holding_secrets() == []


def test_only_a_person_can_mask(old):
    assert cli("doctor", "--fix", "--yes").status == 1
    assert "only a person" in cli("doctor", "--mask").err
    with as_agent():
        assert "only a person" in cli("doctor", "--mask", "--yes").err
    assert LOGIN in [each.text for each in old.list()]


def test_a_masked_memory_keeps_all_else(old):
    def facts():
        listed = [*old.list(), *old.list(forgotten=True)]
        return {each.id: (each.author, each.trust, each.sources) for each in listed}

    before = facts()
    old.doctor(mask=True, yes=True)
    assert facts() == before
    assert LOGIN.replace(SECRET, "(redacted)") in texts(old.search("registry"))


def test_a_masked_turn_keeps_its_id_its_place_and_its_other_words(old):
    before = stored_events()
    old.doctor(mask=True, yes=True)
    wanted = [(each["id"], each["text"].replace(SECRET, "(redacted)")) for each in before]
    assert [(each["id"], each["text"]) for each in stored_events()] == wanted


def test_tags_and_branches_keep_their_masked_versions_through_a_sweep(masked):
    masked.gc(grace=0)
    assert "DB_PW=(redacted) opens the warehouse" in [each.text for each in masked.at("before").list()]
    assert "On trial, the broker has MQ_PW=(redacted)" in [each.text for each in masked.at("trial").list()]


def test_a_file_keeps_its_private_parts(masked, home):
    written = (home / "vault/projects/shop/mine.md").read_text()
    assert written == "The kiosk has KIOSK_PW=(redacted) <private>and I dislike it</private>\n"


def test_a_masked_memory_can_be_erased(masked):
    masked.erase(text="the kiosk has", yes=True)
    assert files_holding("kiosk") == []


def test_masking_that_is_cut_short_is_finished_by_the_next_command(old):
    cli("list")  # which purges this home of its earlier erasures
    with patch.object(masked_files, "rewrite", side_effect=OSError("disk full")):
        assert cli("doctor", "--mask", "--yes").status == 1
    assert files_holding(f"PROXY_PW={SECRET}")
    cli("list")
    assert files_holding(f"PROXY_PW={SECRET}") == []


@pytest.mark.heavy
def test_an_older_backup_brings_no_secret_back(masked):
    masked.restore("backup.zip", yes=True)
    assert holding_secrets() == []
    assert problems(masked) == []


def test_a_file_that_was_set_aside_is_masked_too(old):
    (file,) = (path for path in files_holding(FILE_SECRET) if path.name == "mine.md")
    (id,) = (each.id for each in old.list() if "kiosk" in each.text)
    (file.parent / ".forgotten").mkdir(exist_ok=True)
    shutil.copy(file, aside := file.parent / ".forgotten" / f"{id}.md")
    old.doctor(mask=True, yes=True)
    assert holding_secrets() == []
    assert "I dislike it" in aside.read_text()


@pytest.mark.heavy
def test_a_copy_of_the_home_is_masked_by_the_journal(old, home, monkeypatch):
    shutil.copytree(home, copy := home.with_name("copy"))
    old.doctor(mask=True, yes=True)
    old.backup("masked.zip")
    monkeypatch.setenv("AFTERWORD_HOME", str(copy))
    with Memory() as other:
        other.restore("masked.zip", yes=True)
        assert holding_secrets() == []
        assert {each.id: each.text for each in other.list()} == {each.id: each.text for each in old.list()}


@pytest.mark.parametrize("state", ["old", "masked"])
def test_importing_again_adds_and_changes_no_turn(state, request):
    memory, before = request.getfixturevalue(state), stored_events()
    memory.import_transcripts("first.jsonl")
    memory.import_events("plain.jsonl")
    assert [(each["id"], each["text"]) for each in stored_events()] == [(e["id"], e["text"]) for e in before]


def test_capturing_again_brings_no_secret_back(masked):
    before = len(stored_events())
    new = {
        "type": "user",
        "sessionId": "first",
        "cwd": "/shop",
        "uuid": "u9",
        "timestamp": "2026-12-01T11:00:00Z",
    }
    write_lines(Path("first.jsonl"), [new | {"message": {"role": "user", "content": "Ship the cart"}}], "a")
    place = {
        "session_id": "first",
        "transcript_path": str(Path("first.jsonl").absolute()),
        "cwd": str(Path.cwd()),
    }
    hook_here("claude-code", {"hook_event_name": "Stop", **place})
    assert len(stored_events()) == before + 1
    assert holding_secrets() == []


def blind():
    """Make redaction miss every secret, as an earlier release missed some."""
    return patch.object(redaction, "secret_spans", return_value=[])


def test_a_session_that_spans_an_upgrade_doubles_no_turn(session):
    with blind():
        session.say(LOGIN).run(secrets_sample.LONG_COMMAND).fire()
    before = [each["text"] for each in stored_events()]
    session.say("Ship the cart", "Shipped the cart.").fire()
    assert [each["text"] for each in stored_events()] == [*before, "Ship the cart", "Shipped the cart."]


@pytest.mark.parametrize("mask", [[], ["--mask", "--yes"]])
def test_turns_that_are_known_by_text_alone_are_not_doubled(mask):
    path = Path.home() / ".cursor/projects/any/agent-transcripts/c1/c1.jsonl"
    payload = {"hook_event_name": "stop", "conversation_id": "c1", "workspace_roots": [str(Path.cwd())]}

    def add(*said):
        records = [{"role": "assistant", "message": {"content": [{"type": "text", "text": t}]}} for t in said]
        write_lines(path, records, "a")
        hook_here("cursor", payload | {"transcript_path": str(path), "cursor_version": "2"})

    with blind():
        add(*secrets_sample.TURNS[:2])
    cli("doctor", *mask)
    add("Shipped the cart.")
    assert len(stored_events()) == 3


@pytest.mark.heavy
def test_masking_reaches_the_other_machine_and_the_sync_folder(old, tmp_path):
    desk, folder = Machine(tmp_path / "desk"), tmp_path / "shared"
    old.sync(folder, yes=True), desk.sync(folder)
    assert desk.holding(SECRET)
    old.doctor(mask=True, yes=True)
    old.sync(folder, yes=True), desk.sync(folder)
    assert [s for s in SECRETS if desk.holding(s[:6]) or files_holding(s[:6], folder)] == []
    assert desk.memories() == {each.id: each.text for each in old.list()}
