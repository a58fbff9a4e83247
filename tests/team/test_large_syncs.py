"""A sync of many changes reads the project a fixed number of times, and applies each ruling as if alone."""

from collections import Counter
from pathlib import Path

import pytest
from members import holding

from afterword.core.ids import stable_id
from afterword.core.values import value_of
from afterword.gate import survey
from afterword.language import conflicts
from afterword.team import inbox
from afterword.vault import objects

from support import FACT, files_holding


def text_of(number):
    return f"The service {stable_id('x', str(number))} listens on port {1000 + number}"


def id_of(number):
    return stable_id("m", str(number))


def rule(hub, op, text):
    length, digest = value_of(text, "salt")
    hub.log(op=op, salt="salt", digest=digest, count=length)
    return hub.entries[-1][1]["hash"]


@pytest.fixture
def work(monkeypatch):
    """Count the scans of the files, the objects that are read, and the memories that are compared."""
    counts = Counter()

    def count(module, name):
        function = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *given: counts.update([name]) or function(*given))

    count(survey, "find_edits")
    count(objects, "read")
    count(conflicts, "conflict")
    monkeypatch.setattr(inbox, "BATCH", 5)
    return counts


def test_taking_more_memories_takes_no_more_scans_and_compares_none(canned_hub, memory, work):
    def scans_to_take(numbers):
        for number in numbers:
            canned_hub.put(id_of(number), text_of(number))
        work.clear()
        assert memory.sync_team().received == len(numbers)
        return work["find_edits"]

    assert scans_to_take(range(5)) >= scans_to_take(range(5, 45)) > 0
    assert work["conflict"] == 0


def test_twice_the_rulings_on_twice_the_memories_take_twice_the_work(canned_hub, memory, work):
    def work_to_apply(numbers):
        for number in numbers:
            canned_hub.put(id_of(number), text_of(number))
        memory.sync_team()
        for number in numbers[0::3]:
            canned_hub.log(op="erase", ids=(id_of(number),))
        for number in numbers[1::3]:
            rule(canned_hub, "erase", text_of(number))
        for number in numbers[2::3]:
            rule(canned_hub, "reject", text_of(number))
        work.clear()
        assert memory.sync_team().received == len(numbers)
        return work.copy()

    some, more = work_to_apply(range(30)), work_to_apply(range(30, 90))
    assert more["find_edits"] == some["find_edits"]
    assert more["read"] < 2.6 * some["read"]
    assert [n for n in range(90) if id_of(n) in holding(memory)] == [*range(2, 90, 3)]
    assert [bool(files_holding(text_of(number))) for number in (30, 31, 32)] == [False, False, True]


def test_of_the_rulings_that_arrive_together_one_can_be_lifted_alone(canned_hub, memory):
    for number in range(2):
        canned_hub.put(id_of(number), text_of(number))
    memory.sync_team()
    first = rule(canned_hub, "erase", text_of(0))
    rule(canned_hub, "erase", text_of(1))
    memory.sync_team()
    assert holding(memory) == {}
    canned_hub.log(op="lift", parents=(first,))
    for number in range(2):
        canned_hub.put(id_of(number), text_of(number))
    memory.sync_team()
    assert holding(memory) == {id_of(0): text_of(0)}


def test_an_erasure_that_arrives_with_its_lifting_still_removes_what_it_named(canned_hub, memory):
    for number in range(2):
        canned_hub.put(id_of(number), text_of(number))
    memory.sync_team()
    canned_hub.objects.clear()
    canned_hub.log(op="erase", ids=(id_of(0),))
    canned_hub.log(op="lift", parents=(canned_hub.entries[-1][1]["hash"],))
    memory.sync_team()
    assert [bool(files_holding(text_of(number))) for number in range(2)] == [False, True]


def test_a_hand_edit_in_the_middle_of_a_sync_is_not_overwritten(canned_hub, memory, monkeypatch):
    canned_hub.put(id_of(0), FACT)
    memory.sync_team()
    path, take = Path(memory.show(id_of(0)).path), inbox.hub_arrivals.take_memories
    canned_hub.put(id_of(0), "The teammate's new words", parents=(canned_hub.entries[0][1]["hash"],))

    def edit_and_take(*given):
        path.write_text(path.read_text().replace(FACT, "My own new words"))
        take(*given)

    monkeypatch.setattr(inbox.hub_arrivals, "take_memories", edit_and_take)
    memory.sync_team()
    assert holding(memory) == {id_of(0): "My own new words"}
