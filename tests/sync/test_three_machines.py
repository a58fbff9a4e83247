"""Three machines do things at random, while syncs are killed and files arrive late and in any order."""

import random
import shutil
from dataclasses import dataclass, field

import pytest
from faults.stopping import THOROUGH, Fault, in_child

from afterword import AfterwordError

from machines import Machine
from support import Session, files_holding, snapshot_of

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


class FileSyncer:
    """Gives each machine its own copy of the folder, and carries changes between them one file at a time."""

    def __init__(self, folders, chance):
        self.folders, self.chance = folders, chance
        self.whole, self.deleted = {}, set()
        self.has = {folder: set() for folder in folders}

    def notice(self, folder):
        found = {path.relative_to(folder): data for path, data in snapshot_of(folder).items()}
        self.deleted |= self.has[folder] - found.keys()
        new = {
            name: data for name, data in found.items() if name not in self.whole or data == self.whole[name]
        }
        self.deleted -= new.keys() - self.has[folder]
        self.whole |= new
        self.has[folder] = set(found)

    def deliver(self, folder, share):
        for name, data in self.whole.items():
            path = folder / name
            if self.chance.random() >= share:
                continue
            if name in self.deleted:
                path.unlink(missing_ok=True)
                self.has[folder].discard(name)
            elif not path.exists() or path.read_bytes() != data:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(data if self.chance.random() < share else data[: len(data) // 2])
                self.has[folder].add(name)


@dataclass
class World:
    """What was done, each text being one word that nothing else holds."""

    chance: random.Random
    machines: list
    syncer: FileSyncer
    versions: dict = field(default_factory=dict)
    turns: list = field(default_factory=list)
    forgotten: set = field(default_factory=set)
    erased: set = field(default_factory=set)
    unrecorded: set = field(default_factory=set)

    def word(self):
        return "".join(self.chance.choices("bcdfglmnprstvz", k=4)) + self.chance.choice(["apple", "melon"])

    def some_memory(self, machine):
        return self.chance.choice(sorted(machine.memories().keys() & self.versions.keys()) or [None])

    def write(self, machine):
        word = self.word()
        self.versions[machine.remember(word, title=self.chance.choice(["Plan", "Notes", word])).id] = [word]

    def edit(self, machine):
        if id := self.some_memory(machine):
            self.versions[id].append(word := self.word())
            machine.edit(id, word)

    def forget(self, machine):
        if id := self.some_memory(machine):
            machine.forget(id)
            self.forgotten.add(id)

    def say(self, machine):
        self.turns.append(word := self.word())
        machine.say(f"{machine.user.name}-{self.chance.randrange(2)}", word)

    def erase(self, machine):
        words = [*self.turns, *(word for words in self.versions.values() for word in words)]
        if words and machine.projects():
            self.erased.add(word := self.chance.choice(words))
            machine.erase(text=word, yes=True)

    def pause(self, machine):
        self.unrecorded.add(word := self.word())
        machine.pause("everywhere")
        machine.say(f"{machine.user.name}-0", word)
        machine.pause("everywhere", off=True)

    def fork(self, machine):
        with machine.used():
            old, new = Session(f"{machine.user.name}-0"), Session(f"fork-{self.word()}")
            if old.path.exists():
                new.path.write_text(old.path.read_text().replace(old.id, new.id))
                new.fire()

    def sync(self, machine, share=0.7, killed_at=None):
        def run():
            if killed_at is not None:
                Fault("killed", killed_at).install()
            try:
                return machine.sync(folder)
            except AfterwordError as error:
                assert share < 1
                assert "none of the files" in str(error)

        self.syncer.deliver(folder := machine.user / "shared", share)
        done = run() if killed_at is None else in_child(run)
        self.syncer.notice(folder)
        return done

    def kill(self, machine):
        self.sync(machine, killed_at=self.chance.randrange(25))

    def settle(self):
        for _ in range(8):
            before = dict(self.syncer.whole), set(self.syncer.deleted)
            done = [self.sync(machine, share=1) for machine in self.machines]
            if before == (self.syncer.whole, self.syncer.deleted):
                return done
        pytest.fail("the machines never stop writing")


ACTS = {
    "write": 4,
    "edit": 4,
    "forget": 1,
    "say": 3,
    "erase": 1.5,
    "pause": 0.7,
    "fork": 0.7,
    "sync": 8,
    "kill": 4,
}


@pytest.mark.heavy
@pytest.mark.parametrize("seed", range(300) if THOROUGH else [*range(8), 66])
def test_fuzz_three_machines_converge_with_nothing_lost_and_nothing_erased_left(tmp_path, seed):
    chance, machines = random.Random(seed), [Machine(tmp_path / name) for name in ("laptop", "desk", "spare")]
    world = World(chance, machines, FileSyncer([each.user / "shared" for each in machines], chance))
    for act in chance.choices([*ACTS], [*ACTS.values()], k=70):
        machine = chance.choice(machines)
        print(act, machine.user.name)  # shown if the test fails
        getattr(world, act)(machine)
    assert [done.waiting for done in world.settle()] == [[]] * 3
    newcomer = Machine(tmp_path / "newcomer")
    shutil.copytree(machines[0].user / "shared", newcomer.user / "shared")
    assert not newcomer.sync(newcomer.user / "shared").waiting

    expected = {each.id: (each.text, each.author, each.trust) for each in machines[0].list()}
    for machine in (*machines, newcomer):
        assert {each.id: (each.text, each.author, each.trust) for each in machine.list()} == expected
        assert sorted(machine.turns()) == sorted(machines[0].turns())
        assert set(machine.turns()) == set(world.turns) - world.erased
        for word in world.erased | world.unrecorded:
            assert machine.holding(word) + files_holding(word, machine.user / "shared") == []
        for id, words in world.versions.items():
            if world.erased.isdisjoint(words):
                assert all(machine.holding(word) for word in words)
                assert id in world.forgotten or expected[id][0] in words
        assert machine.doctor().ok
    assert world.versions
    assert world.turns
