"""Indexing a new turn looks only at the session that has it, and misses no other change."""

import pytest

from afterword.core.records import Event
from afterword.gate.events import Recorder
from afterword.vault import sessions

from support import import_events, texts


@pytest.fixture
def scans(memory, monkeypatch):
    """A list that grows each time that every session's file is looked at."""
    import_events(memory, [{"text": f"widget {name}", "session": name} for name in ("red", "green", "blue")])
    memory.index()
    seen, stamps = [], sessions.stamps
    monkeypatch.setattr(sessions, "stamps", lambda scope: seen.append(scope) or stamps(scope))
    return seen


def store(memory, text, session):
    """Store a turn as a hook does, with no indexing after it."""
    gate = memory._call.home.gate(memory._call.find_project())
    recorder = Recorder(gate, memory._call.caller)
    recorder.store([recorder.admit(Event(host="events", session=session, text=text))])


@pytest.mark.parametrize("session", ["red", "new"])
def test_a_new_turn_is_found_without_a_look_at_other_sessions(memory, scans, session):
    store(memory, "the kettle is broken", session)
    assert texts(memory.search("kettle", 1)) == ["the kettle is broken"]
    assert scans == []


def test_a_new_memory_is_found_without_a_look_at_any_session(memory, scans):
    memory.remember("The kettle is broken")
    assert texts(memory.search("kettle", 1)) == ["The kettle is broken"]
    assert scans == []


def test_a_turn_is_found_though_the_note_of_its_append_is_lost(memory, scans, home):
    store(memory, "the kettle is broken", "red")
    (home / "vault/.afterword/pending/appends").unlink()
    store(memory, "the ladder is short", "green")
    assert texts(memory.search("kettle", 1)) == ["the kettle is broken"]
    assert len(scans) == 1


@pytest.mark.parametrize("is_first", [True, False])
def test_a_session_that_is_deleted_around_a_new_turn_is_dropped(memory, scans, home, is_first):
    (path,) = home.glob("vault/projects/*/sessions/*/blue.jsonl")
    steps = [path.unlink, lambda: store(memory, "the kettle is broken", "red")]
    for step in steps if is_first else steps[::-1]:
        step()
    assert memory.status().events == 3
