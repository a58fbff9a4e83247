"""Journals and sessions, whatever bytes they hold and wherever they are cut."""

import tempfile
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from hypothesis import given
from hypothesis import strategies as st

from afterword.core import files
from afterword.core.records import Event
from afterword.vault import conflicts, journal, sessions

from support import fuzzing

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=20),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=4,
)


def chain(authors):
    previous, lines = "", []
    for clock, author in enumerate(authors, 1):
        who = {"author": author, "role": "script", "channel": "cli"}
        entry = journal.Entry(prev=previous, clock=clock, at=datetime.now(UTC), op="put", batch="b", **who)
        previous, line = journal.seal(entry)
        lines.append(line)
    return b"".join(lines)


@fuzzing(60)
@given(st.lists(st.text(max_size=10), min_size=1, max_size=4), st.data())
def test_a_journal_reads_back_and_any_changed_byte_is_noticed(authors, data):
    whole = chain(authors)
    place = data.draw(st.integers(0, len(whole) - 1))
    byte = data.draw(st.integers(0, 255).filter(lambda byte: byte != whole[place]))
    with tempfile.TemporaryDirectory() as folder:
        path, sound, changed = (
            Path(folder, "h.jsonl"),
            journal.Journal(Path(folder)),
            journal.Journal(Path(folder)),
        )
        path.write_bytes(whole)
        sound.refresh()
        assert [entry.author for entry in sound.entries] == authors
        assert list(sound.verify()) == []
        path.write_bytes(whole[:place] + bytes([byte]) + whole[place + 1 :])
        changed.refresh()
        is_torn_end = place == len(whole) - 1
        assert list(changed.verify()) or changed.entries == sound.entries or is_torn_end


@fuzzing(60)
@given(st.lists(st.text(max_size=10) | st.just("x" * 9000), min_size=1, max_size=4), st.data())
def test_a_session_that_is_cut_anywhere_keeps_its_whole_lines_and_takes_more(said, data):
    lines = [
        msgspec.json.encode(Event(id="e1", text=text, host="h", session="s")) + b"\n"
        for text in (*said, "last")
    ]
    whole = b"".join(lines[:-1])
    cut = data.draw(st.integers(0, len(whole)))
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "s.jsonl")).write_bytes(whole[:cut])
        files.append_lines(path, lines[-1], durable=False)
        kept = said[: whole[: cut + 1].count(b"\n")]
        assert [event and event.text for _, event in sessions.read(path)] == [*kept, "last"]


@fuzzing(60)
@given(st.dictionaries(st.sampled_from(Event.__struct_fields__ + journal.Entry.__struct_fields__), VALUES))
def test_a_line_of_any_shape_is_a_record_or_none(fields):
    event = sessions.decode(
        msgspec.json.encode({"id": "e1", "text": "x", "host": "h", "session": "s"} | fields)
    )
    entry = journal.decode(msgspec.json.encode(msgspec.json.decode(chain(["a"])) | fields))
    assert (event and entry) or fields
    assert event is None or (event.text == fields.get("text", "x") and isinstance(event.shown, str))
    assert entry is None or entry.author == fields.get("author", "a")


@fuzzing(60)
@given(st.text(max_size=30), st.text(max_size=30))
def test_no_name_that_we_give_a_session_is_taken_for_a_copy(host, session):
    name = sessions.name_of(host, session)
    assert conflicts.original_of(Path.cwd(), name) == name
    assert conflicts.original_of(Path.cwd(), name.replace(".jsonl", " (conflicted copy).jsonl")) == name
