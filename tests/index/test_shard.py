import os
import shutil
from pathlib import Path

import pytest
from faults.stopping import THOROUGH

from afterword import Memory
from afterword.index.vectors import BLOCK

from support import FACT, QUESTION, import_events, texts


@pytest.fixture
def filled(vectors, memory):
    memory.remember(FACT)
    import_events(memory, [{"text": f"worker {n} hit its retry limit", "session": n % 3} for n in range(20)])
    memory.index()
    return results(memory)


def results(memory):
    return [(hit.id, hit.score) for hit in memory.search(QUESTION).hits]


def halve(paths):
    for path in paths:
        if path.is_file():
            os.truncate(path, path.stat().st_size // 2)


@pytest.mark.heavy
@pytest.mark.parametrize(
    "pattern", ["**/*", "**/catalog.db", "**/texts", "**/rows", "**/values", "**/tokens"]
)
def test_a_truncated_index_is_rebuilt_from_the_files(filled, memory, home, pattern):
    memory.close()
    halve(list((home / "cache").glob(pattern)))
    with Memory() as fresh:
        assert results(fresh) == filled


@pytest.mark.heavy
@pytest.mark.parametrize("damage", [shutil.rmtree, lambda cache: halve(list(cache.rglob("*")))])
def test_an_open_reader_survives_the_loss_of_the_cache(filled, memory, home, damage):
    damage(home / "cache")
    assert results(memory) == filled


@pytest.mark.heavy
def test_a_reader_notices_a_rebuild(filled, memory):
    with Memory() as other:
        other.remember("A newcomer")
        other.index(rebuild=True)
    assert texts(memory.search("newcomer", 1)) == ["A newcomer"]


@pytest.mark.heavy
def test_every_note_of_a_large_vault_is_searchable(memory, monkeypatch):
    folder = Path(memory.remember("note n0").path).parent
    for number in range(1, 10_050):
        (folder / f"{number}.md").write_text(f"note n{number}")
    with monkeypatch.context() as quick:
        quick.setattr(os, "fsync", lambda descriptor: None)
        assert memory.index(rebuild=True).memories == 10_050
    for number in (0, 9_999, 10_000, 10_049):
        assert texts(memory.search(f"n{number}", 1)) == [f"note n{number}"]
    assert memory.doctor().ok


def test_a_count_that_does_not_match_is_an_error(memory, home):
    import sqlite3

    memory.remember(FACT)
    memory.index()
    memory.close()
    with sqlite3.connect(next(home.glob("cache/p*/*/*/catalog.db"))) as catalog:
        catalog.execute("INSERT INTO dropped VALUES (0, 0, 1)")
        catalog.execute("UPDATE state SET data = CAST(json_set(CAST(data AS TEXT), '$.dropped', 1) AS BLOB)")
    catalog.close()
    assert "has 1 memories and its index 0" in str(memory.doctor().checks)
    memory.index(rebuild=True)
    assert memory.doctor().ok


def test_where_nothing_can_be_written_search_still_answers(filled, memory, monkeypatch):
    memory.close()
    monkeypatch.setattr(os, "access", lambda path, mode: False)
    assert results(memory) == filled


@pytest.mark.heavy
def test_what_is_derived_stays_small_however_often_notes_change(memory, home, monkeypatch):
    """Uses 200 notes, or 1,000 if FUZZ is set."""
    count = 1000 if THOROUGH else 200
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    folder = Path(memory.remember(FACT).path).parent

    def derived_bytes():
        return sum(path.stat().st_size for path in home.glob("[cs]*/**/*") if path.is_file())

    sizes = []
    for version in range(21):
        for number in range(count):
            (folder / f"{number}.md").write_text(f"note n{number} at v{version}")
        assert texts(memory.search(f"n7 v{version}", 1)) == [f"note n7 at v{version}"]
        sizes.append(derived_bytes())
    memory.close()
    shutil.rmtree(home / "cache")
    with Memory() as fresh:
        assert fresh.index().memories == count + 1
        assert max(sizes) < 5 * derived_bytes()


@pytest.mark.heavy
def test_passages_beyond_the_vectors_files_are_no_damage(vectors, memory):
    memory.remember(FACT)
    memory.index()
    import_events(memory, [{"text": f"turn {number}"} for number in range(BLOCK + 1)])
    found = memory.search(QUESTION)
    assert found.hits[0].text == FACT
    assert "damaged" not in str(found.warnings)
    assert memory.status().embedded == 1
