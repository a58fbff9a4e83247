"""Every file of `cache/` and `state/` is cut, overwritten, deleted or has a byte flipped."""

import random
import shutil
from pathlib import Path

import pytest
from faults.stopping import THOROUGH

from afterword import Memory

from support import FACT, QUESTION, cli, files_holding, import_events, make_repository, texts


def flip(data):
    """Flip a bit in a byte that is in use, since most of a mapped file or a database is padding."""
    used = [place for place, byte in enumerate(data) if byte]
    place = data.find(b"BILLING_RETRIES") if b"BILLING_RETRIES" in data else used[len(used) // 2]
    return data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :]


DAMAGE = {
    "cut": lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2]),
    "garbage": lambda path: path.write_bytes(random.Random(0).randbytes(path.stat().st_size)),
    "deleted": Path.unlink,
    "flipped": lambda path: path.write_bytes(flip(path.read_bytes())),
}


def files_in(folder):
    found = (each for each in folder.rglob("*") if each.is_file() and each.stat().st_size)
    return sorted(found, key=lambda path: (path.suffix, path.name))


def each_file(folder, damage, every=1):
    """Damage the folder's files one at a time, and yield the path of the damaged one."""
    shutil.copytree(folder, saved := folder.with_name("saved"))
    paths = files_in(folder)[list(DAMAGE).index(damage) % every :: every]
    assert paths, f"{folder} has no file to damage"
    for path in paths:
        DAMAGE[damage](path)
        print(path)  # shown if the test fails
        yield path
        shutil.rmtree(folder)
        shutil.copytree(saved, folder)


def ranked(memory):
    return [(hit.id, hit.text, hit.score) for hit in memory.search(QUESTION).hits]


def problems(diagnosis):
    return " ".join(problem for check in diagnosis.checks for problem in check.problems)


@pytest.mark.heavy
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_cache_gives_no_wrong_text_and_is_mended(vectors, home, session, damage):
    Path("billing.py").write_text("def retry():\n    return 3\n")
    make_repository(Path.cwd())
    with Memory() as memory:
        memory.remember(FACT, pin=True)
        import_events(memory, [{"text": f"worker {n} hit its retry limit", "session": n} for n in range(4)])
        memory.index()
        memory.build_graph()
        right, log, model = ranked(memory), memory.log(), memory._call.home.embedder()
    names = {path.name.partition("-")[0] for path in files_in(home / "cache")}
    assert names >= {"manifest", "calibrations", "code", "catalog.db", "rows", "signs", "tokens", "texts"}
    for path in each_file(home / "cache", damage, 1 if THOROUGH or damage == "flipped" else 3):
        with Memory() as memory:
            memory._call.home._embedder = model  # loading it each time would take most of the test
            is_index = "index-" in str(path) and path.name != "current"
            if is_index and damage != "deleted":
                assert "is damaged" in problems(memory.doctor())
            assert set(texts(memory.search(QUESTION))) <= {text for _, text, _ in right}
            assert [each.text for each in memory.list()] == [FACT]
            assert problems(memory.doctor(fix=True)) == ""
            assert ranked(memory) == right
            assert memory.log() == log
            assert "billing.py" in memory.graph("find", "retry").text


@pytest.mark.heavy
@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_state_loses_no_memory_and_is_mended_or_named(home, session, model, damage):
    assert cli("remember", FACT).status == cli("pause", "session", "--session", "other").status == 0
    session.say("a turn about kettles").fire()
    session.ask(QUESTION)
    cli("learn", "summarize")
    session.say("a turn about ladders")
    names = set()
    for path in each_file(home / "state", damage):
        names.add(path.name)
        session.fire()
        with Memory() as memory:
            assert texts(memory.search(QUESTION))[0] == FACT
            left = problems(memory.doctor(fix=True))
            if left:  # doctor does not reset the file of pauses, which holds the person's choices
                assert path.name.startswith("pauses")
                assert left.startswith(f"{path} is damaged")
                continue
            session.fire()
            assert len(memory.search("kettles ladders", kind="turn").hits) == 2
            assert cli("usage").status == cli("status").status == 0
    assert names >= {"ledger.db", "model.db", "replica.json"}


def test_a_damaged_ledger_is_set_aside_where_an_erasure_reaches_it(home):
    with Memory() as memory:
        memory.remember(FACT)
        memory.search(QUESTION)
    (home / "state/ledger.db").write_text(FACT)
    assert "ledger.db is damaged" in cli("doctor").out
    done = cli("doctor", "--fix")
    assert done.status == 0
    assert "set aside" in done.out
    assert cli("usage").status == 0
    assert [path.parent.name for path in files_holding(FACT, home / "state")] == ["damaged"]
    assert cli("erase", "--text", FACT, "--yes").status == 0
    assert not files_holding(FACT)


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_lost_version_is_stored_again_from_its_file(memory, home, damage, monkeypatch):
    monkeypatch.setattr("afterword.index.manifest._SETTLED_NS", 0)
    id = memory.remember(FACT).id
    before = memory.show(id)
    DAMAGE[damage](*home.glob("vault/.afterword/objects/*/*"))
    assert f"the stored version of {id}" in problems(memory.doctor())
    found = memory.doctor(fix=True)
    assert found.ok is True
    assert len(found.mended) == 1
    assert memory.show(id) == before
    assert texts(memory.search(QUESTION)) == [FACT]


@pytest.mark.parametrize(
    "pattern", [".afterword/refs/*", "projects/*/.project.json", ".afterword/journal/*/*"]
)
def test_a_damaged_record_of_the_vault_is_named_and_left_alone(memory, home, pattern):
    memory.remember(FACT)
    memory.tag("one")
    (path,) = (home / "vault").glob(pattern)
    path.write_bytes(damaged := b"<<<<<<< HEAD\n" + path.read_bytes())
    done = cli("doctor", "--fix")
    assert done.status == 1
    assert str(path) in done.out
    assert path.read_bytes() == damaged


def test_doctor_sets_the_longest_name_of_a_check_apart_from_its_result():
    assert "conflicts ok" in cli("doctor").out.splitlines()
