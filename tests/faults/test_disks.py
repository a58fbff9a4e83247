"""A small file system of the test's own, in a mount namespace, is really full or really read-only."""

import contextlib
import ctypes
import os
import subprocess
from pathlib import Path

import pytest
from faults.stopping import in_child

from afterword import AfterwordError, Memory

from support import FACT, QUESTION, cli, hook, import_events, injected, texts

NEW = "Kettles are descaled on the first Monday"
_NEW_USER, _NEW_MOUNTS = 0x10000000, 0x20000
pytestmark = [pytest.mark.real, pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")]


def on_own_disk(home, test):
    def run():
        user, group = os.getuid(), os.getgid()
        assert ctypes.CDLL(None).unshare(_NEW_USER | _NEW_MOUNTS) == 0
        for name, text in {"setgroups": "deny", "uid_map": f"0 {user} 1", "gid_map": f"0 {group} 1"}.items():
            Path("/proc/self", name).write_text(text)
        home.mkdir()
        mount("-t", "tmpfs", "-o", "size=4m,mode=700", "none", home)
        with Memory() as memory:
            memory.remember(FACT)
            import_events(memory, [{"text": "a turn about ladders", "session": "s"}])
            memory.search(QUESTION)
        test()
        return True

    assert in_child(run)


def mount(*arguments):
    subprocess.run(["mount", *arguments], check=True)


def fill(home, leaving):
    assert os.path.ismount(home)
    with open(home / "filler", "wb", buffering=0) as file:
        with contextlib.suppress(OSError):
            while file.write(bytes(4096)):
                pass
        file.truncate(file.tell() - leaving)


def is_stored(text):
    with Memory() as memory:
        try:
            return memory.remember(text).status == "stored"
        except AfterwordError as error:
            assert "free space" in str(error)
            return False


def test_a_full_disk_loses_nothing_and_is_still_read(home, session):
    def test():
        outcomes = set()
        for pages in (0, 1, 2, 3, 4, 6, 9, 12, 16, 20, 24, 32):
            fill(home, pages * 4096)
            outcomes.add(stored := is_stored(note := f"{NEW} of month n{pages}"))
            session.say(f"turn t{pages}").fire()
            with Memory() as memory:
                assert texts(memory.search(QUESTION))[0] == FACT
            if not pages:
                assert FACT in injected(
                    hook("claude-code", session.payload("UserPromptSubmit", prompt=QUESTION))
                )
            assert "is full" in cli("doctor", "--fix").out
            (home / "filler").unlink()
            session.fire()
            with Memory() as memory:
                assert not stored or texts(memory.search(f"n{pages}", 1)) == [note]
                assert texts(memory.search(f"t{pages}", kind="turn")).count(f"turn t{pages}") == 1
                assert memory.doctor().ok
        assert outcomes == {True, False}
        assert not list(home.glob("state/damaged/*"))

    on_own_disk(home, test)


@pytest.mark.parametrize("part", ["vault", "."])
def test_what_is_read_only_is_still_read_and_capture_catches_up(home, session, part):
    def test():
        mount("--bind", home / part, home / part)
        mount("-o", "remount,bind,ro", home / part)
        assert not is_stored(NEW)
        assert FACT in injected(hook("claude-code", session.payload("UserPromptSubmit", prompt=QUESTION)))
        assert (
            "Read-only" in hook("claude-code", session.say("about magnets").payload("Stop"))["systemMessage"]
        )
        done = cli("doctor", "--fix")
        assert done.status == 1
        assert "is read-only" in done.out
        assert "damaged" not in done.out
        mount("-o", "remount,bind,rw", home / part)
        session.fire()
        with Memory() as memory:
            assert texts(memory.search("magnets", kind="turn")) == ["about magnets"]
            assert memory.doctor().ok is True

    on_own_disk(home, test)


def test_a_folder_that_shrinks_is_not_taken_for_damage(home):
    def test():
        with Memory() as memory:
            (generation,) = home.glob("cache/*/index-*/g*")
            (spare := generation / "vectors" / ".spare").parent.mkdir(exist_ok=True)
            spare.touch()
            memory.search(QUESTION)
            spare.unlink()
            assert memory.search(QUESTION).warnings == []

    on_own_disk(home, test)
