"""A memo of what each stored version is, so that a read needn't open every file.

It holds only facts that stay true ("this object has this path and key; a file
with this stamp matched it"), so processes share it without a lock, and a lost
or damaged line costs only a second look at the file.
"""

import time
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from afterword.gate.checks import duplicate_key
from afterword.model.errors import BadInput
from afterword.vault import files, notes
from afterword.vault.journal import Entry
from afterword.vault.scope import Scope

# File times advance in ticks, so a second edit within one tick could leave the stamp unchanged.
_SETTLED_NS = 50_000_000


class Seen(Struct, frozen=True, array_like=True):
    object: str
    path: str
    key: str
    stamp: str = ""


class Manifest:
    def __init__(self, scope: Scope, path: Path) -> None:
        self.scope, self.path = scope, path
        self._seen: dict[str, Seen] = {}
        self._unsaved: list[Seen] = []
        self._lines = 0
        decoder = msgspec.json.Decoder(Seen)
        with suppress(OSError):
            for _, line in files.whole_lines(path):
                self._lines += 1
                with suppress(ValueError):
                    seen = decoder.decode(line)
                    self._seen[seen.object] = seen

    def get(self, entry: Entry) -> Seen | None:
        """None if the entry's object is gone."""
        if entry.object not in self._seen and (version := self.scope.version(entry)):
            with suppress(BadInput):
                key = duplicate_key(notes.parse(version.markdown, version.path))
                self._add(Seen(entry.object, version.path, key))
        return self._seen.get(entry.object)

    def matched(self, seen: Seen, stamp: str) -> None:
        if time.time_ns() - int(stamp.partition(":")[0]) > _SETTLED_NS:
            self._add(msgspec.structs.replace(seen, stamp=stamp))

    def _add(self, seen: Seen) -> None:
        self._seen[seen.object] = seen
        self._unsaved.append(seen)

    def save(self) -> None:
        unsaved, self._unsaved = self._unsaved, []
        if not unsaved:
            return
        self._lines += len(unsaved)
        encode = msgspec.json.Encoder().encode_lines
        with suppress(OSError):
            if self._lines < 3 * len(self.scope.heads) + 100:
                files.append_lines(self.path, encode(unsaved), durable=False)
                return
            current = {head.put.object for head in self.scope.heads.values()}
            self._seen = {name: seen for name, seen in self._seen.items() if name in current}
            self._lines = len(self._seen)
            files.write_atomic(self.path, encode(list(self._seen.values())), durable=False)
