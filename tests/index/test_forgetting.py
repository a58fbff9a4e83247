"""An erasure takes a text out of the index without building the index again."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest
from faults.stopping import at_each_step

from afterword import Memory
from afterword.episodes import templates
from afterword.index import postings, update
from afterword.index.embedder import Embedder
from afterword.index.passages import digest
from afterword.language.analyser import term_code
from afterword.vault import sessions

from support import files_holding, import_events, snapshot_of, texts

TOKEN, TWIN = "zorquiblex", "plimwax"
SAYING = "The launch codename for the wallet is {}, which nobody outside the team may hear"


def snapshot(memory):
    call = memory._call
    return call.home.index(call.find_project()).read(lambda snapshot: snapshot)


def fill(memory, others=300):
    """Store the secret and its twin in one session, among enough turns for the text index to have a file."""
    said = [{"text": SAYING.format(word), "session": "mixed"} for word in (TOKEN, TWIN)]
    import_events(
        memory, [*said, *({"text": f"widget {n % 9}", "session": n % 7, "id": n} for n in range(others))]
    )
    memory.index()


def traces(memory, word):
    """Return the bytes that stand for a turn in the index."""
    now = snapshot(memory)
    (row,) = now.rows_with(word)
    found = {"text": word.encode(), "id": now.item(row).id.encode()}
    found["term"] = np.uint32(term_code(word)).tobytes()
    found["digest"] = np.uint64(digest(SAYING.format(word))).tobytes()
    for stamp in now.embedder_stamps():
        stored = now.vectors(stamp).stored(row)
        found |= {"vector": stored.values.tobytes(), "tokens": stored.tokens[7].tobytes()}
        found["signs"] = np.packbits(stored.values > 0)[:8].tobytes()
    return found


def left_of(found, home):
    """The manifest repeats the journal's rulings, which name an erased turn by its id."""
    every = snapshot_of(home / "cache")
    data, index = (
        b"".join(each for path, each in every.items() if part in str(path)) for part in ("", "index-")
    )
    return {name for name, trace in found.items() if trace in (index if name == "id" else data)}


def generations(home):
    return list(home.glob("cache/p*/index-*/g*"))


@pytest.mark.heavy
def test_no_trace_of_an_erased_turn_is_left_in_the_same_generation(vectors, memory, home):
    fill(memory)
    erased, kept, before = traces(memory, TOKEN), traces(memory, TWIN), generations(home)
    assert left_of(erased, home) == {"text", "id", "term", "digest", "vector", "tokens", "signs"}
    memory.erase(text=TOKEN, yes=True)
    assert left_of(erased, home) == set()
    assert left_of(kept, home) == kept.keys()
    assert generations(home) == before
    assert memory.doctor().ok


@pytest.mark.heavy
def test_the_rest_of_a_session_keeps_its_vectors(vectors, memory, monkeypatch):
    fill(memory)
    monkeypatch.delattr(Embedder, "embed")
    memory.erase(text=TOKEN, yes=True)
    status = memory.status()
    assert status.embedded == status.passages == 301


def test_an_erasure_indexes_only_the_session_that_it_changed(memory, monkeypatch):
    fill(memory)
    analysed, analyse = [], update.analyse
    monkeypatch.setattr(update, "analyse", lambda text: analysed.append(text.strip()) or analyse(text))
    memory.erase(text=TOKEN, yes=True)
    assert analysed == [SAYING.format(TWIN)]


def test_an_erasure_reads_a_session_that_it_does_not_reach_once(memory, monkeypatch):
    fill(memory)
    decoded, decode = [], sessions.decode
    monkeypatch.setattr(sessions, "decode", lambda line: decoded.append(line) or decode(line))
    memory.erase(text=TOKEN, yes=True)
    assert sum(b"widget" in line for line in decoded) == 300


def test_what_was_dropped_long_before_is_reached(memory):
    id = memory.remember(SAYING.format(TOKEN), title="Codename").id
    memory.index()
    memory.edit(id, SAYING.format(TWIN))
    memory.index()
    memory.erase(text=TOKEN, yes=True)
    assert files_holding(TOKEN) == []
    assert texts(memory.search(TWIN)) == [SAYING.format(TWIN)]


def test_a_speaker_and_the_phrases_of_a_prompt_go_with_their_turn(memory, home):
    prompts = {
        word: f"Please look into {word} today. " + "It has a long story to tell. " * 8
        for word in (TOKEN, TWIN)
    }
    import_events(memory, [{"text": text, "speaker": "user", "session": "one"} for text in prompts.values()])
    import_events(memory, [{"text": "hello", "speaker": word, "session": "two"} for word in prompts])
    memory.index()
    marks = {word: templates.digests(text)[0].to_bytes(8) for word, text in prompts.items()}
    assert left_of(marks, home) == {TOKEN, TWIN}
    memory.erase(text=TOKEN, yes=True)
    assert left_of(marks, home) == {TWIN}
    assert files_holding(TOKEN) == []


def test_what_an_unfinished_update_wrote_is_reached(memory, monkeypatch):
    memory.remember(TWIN)
    memory.index()
    id = memory.remember(SAYING.format(TOKEN)).id
    with monkeypatch.context() as dying, pytest.raises(KeyboardInterrupt):
        dying.setattr(update, "write_state", interrupt)
        memory.index()
    assert any(path.name == "texts" for path in files_holding(TOKEN))
    memory.erase(id, yes=True)
    assert files_holding(TOKEN) == []


def interrupt(*_):
    raise KeyboardInterrupt


def test_an_edit_that_was_taken_for_an_append_is_reached(memory, home):
    filler = [{"text": f"widget {n} " * 60, "session": "long"} for n in range(12)]
    import_events(memory, [{"text": SAYING.format(TOKEN), "session": "long"}, *filler])
    memory.index()
    (path,) = home.glob("vault/projects/*/sessions/*/long.jsonl")
    path.write_bytes(path.read_bytes().replace(TOKEN.encode(), TWIN.encode()))
    import_events(memory, [{"text": "one more turn", "session": "long"}])
    memory.index()
    assert files_holding(TOKEN)
    memory.erase(text=TOKEN, yes=True)
    assert files_holding(TOKEN) == []


def test_a_read_that_an_erasure_overtakes_is_repeated_and_finds_no_damage(memory, home):
    fill(memory)
    before, warnings, call = generations(home), [], memory._call

    def read(snapshot):
        rows = [*snapshot.rows_with(TOKEN), *snapshot.rows_with(TWIN)]
        if len(rows) == 2:
            with Memory() as other:
                other.erase(text=TOKEN, yes=True)
        return [snapshot.passage(row).text for row in rows]

    assert call.home.index(call.find_project()).read(read, warnings=warnings) == [SAYING.format(TWIN)]
    assert (warnings, generations(home)) == ([], before)


@pytest.mark.heavy
def test_a_reader_that_holds_the_catalog_does_not_stop_an_erasure(memory, home):
    fill(memory)
    with closing(sqlite3.connect(generations(home)[0] / "catalog.db", isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM episodes").fetchall()
        memory.erase(text=TOKEN, yes=True)
        assert files_holding(TOKEN) == []
    assert texts(memory.search(TWIN, 1)) == [SAYING.format(TWIN)]


@pytest.mark.heavy
def test_an_erasure_that_is_killed_at_any_step_is_finished_later(vectors, home, monkeypatch):
    monkeypatch.setattr(postings, "_LEAST_ROWS", 1)
    with Memory() as memory:
        fill(memory, others=2)
        erased, kept = traces(memory, TOKEN), traces(memory, TWIN)

    def erase():
        with Memory() as memory:
            memory.erase(text=TOKEN, yes=True)

    for _ in at_each_step(home, erase, "killed"):
        with Memory() as memory:
            if any(entry.op == "erase" for entry in memory.log()):
                assert left_of(erased, home) == set()
            assert left_of(kept, home) == kept.keys()
            assert [check for check in memory.doctor().checks if check.problems] == []
