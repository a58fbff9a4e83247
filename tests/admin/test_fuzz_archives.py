"""A damaged backup is refused in one line, or restores all that it held."""

import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterword import AfterwordError, Memory

from support import FACT, fuzzing, import_events


@pytest.fixture
def backup(memory):
    memory.remember(FACT)
    import_events(memory, [{"text": "a turn", "session": "s"}])
    return Path(memory.backup("sound.zip").path).read_bytes()


@fuzzing(40)
@given(place=st.floats(0, 1, exclude_max=True), mask=st.integers(0, 255))
def test_a_changed_or_cut_backup_is_never_half_restored(backup, place, mask):
    at = int(place * len(backup))
    damaged = backup[:at] + (bytes([backup[at] ^ mask]) + backup[at + 1 :] if mask else b"")
    with tempfile.TemporaryDirectory() as folder, Memory(home=Path(folder, "home")) as memory:
        (path := Path(folder, "damaged.zip")).write_bytes(damaged)
        try:
            restored = memory.restore(path, dry_run=True)
        except AfterwordError as error:
            assert str(error).startswith(str(path))
            assert "\n" not in str(error)
        else:
            assert restored.memories == 1
            assert restored.events == 1
