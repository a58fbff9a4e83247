"""What reading any host's transcript takes. Each host's reader turns its records into these calls."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, Protocol

from msgspec import Struct

from afterword.hosts.boilerplate import spoken
from afterword.hosts.records import Record, table, text_of
from afterword.model.errors import UsageError
from afterword.model.records import Event
from afterword.model.text import FENCE, storable, words
from afterword.model.times import parse_time

_OUR_COMMAND = re.compile(
    r"(?:^|[;&|(] {0,5})(?:[^\s;&|(]{0,200}[/\\])?afterword(?:\.exe)? [a-z]|afterword[/\\]memory"
)
_MOUNT = ".afterword/memory/"
_ARGUMENTS = ("command", "cmd", "pattern", "query", "url", "skill", "description", "goal")
_PATHS = ("file_path", "notebook_path", "path")
_PATCH = "*** Begin Patch"
_PATCHED = re.compile(r"^\*\*\* (?:Add|Update|Delete) File: (.+)$", re.M)
_FENCED = re.compile(f"(?:<|&lt;){FENCE}")
_ECHO = 0.7


class Context(Struct, omit_defaults=True):
    """What the records so far have said. With an offset, it lets reading resume."""

    session: str = ""
    agent: str = ""
    cwd: str = ""
    remote: str = ""
    branch: str = ""


class Witness(Protocol):
    """Is told what a transcript shows beside its events."""

    def received(self, text: str) -> None:
        """Text of ours reached the model."""

    def called(self, at: datetime | None, name: str, arguments: Record) -> None: ...

    def spent(self, request: str, tokens: int) -> None: ...


def _time_of(record: Record) -> datetime | None:
    with suppress(UsageError):
        return parse_time(at) if (at := record.get("timestamp") or record.get("created_at")) else None
    return None


class Reader:
    host = ""
    witness: Witness | None = None

    def __init__(self, context: Context) -> None:
        self.context = context
        self._calls: dict[str, tuple[Record, str, Record, Sequence[str]]] = {}
        self._injected: set[str] = set()

    @staticmethod
    def recognises(record: Record) -> bool:
        raise NotImplementedError

    def opens_turn(self, record: Record) -> bool:
        """Whether reading could start here and miss nothing."""
        raise NotImplementedError

    def read(self, record: Record) -> Iterator[Event]:
        raise NotImplementedError

    def _event(self, record: Record, speaker: str, text: str, **fields: Any) -> Event:
        at, context = _time_of(record), self.context
        place: Record = {"session": context.session, "agent": context.agent, "branch": context.branch}
        source_id = text_of(record.get("uuid"))[:100] or None
        return Event(
            host=self.host, at=at, speaker=speaker, text=text, source_id=source_id, **place, **fields
        )

    def spent(self, request: object, usage: object, *counts: str) -> None:
        if self.witness and (tokens := [n for n in map(table(usage).get, counts) if isinstance(n, int)]):
            self.witness.spent(str(request), sum(tokens))

    def injected(self, text: str) -> None:
        if self.witness:
            self.witness.received(text)
        if len(self._injected) > 20_000:
            self._injected.clear()
        self._injected.update(words(text[:50_000]))

    def turn(self, record: Record, speaker: str, text: str) -> Iterator[Event]:
        if opening := _FENCED.search(text):
            self.injected(text[opening.start() :])
        if not (text := spoken(text)):
            return
        if speaker == "user" and self.context.agent:
            speaker = "assistant"  # a subagent's brief
        said = [word for word in words(text) if len(word) > 3] if self._injected and speaker != "user" else []
        echoes = len(said) > 1 and sum(word in self._injected for word in said) >= _ECHO * len(said)
        yield self._event(record, speaker, text, derived=echoes)

    def call(
        self, record: Record, id: object, name: object, arguments: Record, files: Sequence[str] = ()
    ) -> None:
        """It becomes an event once its outcome is known."""
        if len(self._calls) > 1000:
            self._calls.clear()
        name = text_of(name)[:100] or "tool"
        self._calls[text_of(id)] = record, name, arguments, files
        if self.witness:
            self.witness.called(_time_of(record), name, arguments)

    def outcome(self, id: object, output: str, *, failed: bool) -> Iterator[Event]:
        if not (call := self._calls.pop(text_of(id), None)):
            return
        record, name, arguments, changed = call
        summary = next(filter(None, (_command(arguments.get(key)) for key in _ARGUMENTS)), "")
        reads_mount = any(_MOUNT in path.replace("\\", "/") for path in files_named(arguments))
        if is_our_tool(name) or _OUR_COMMAND.search(summary) or reads_mount:
            self.injected(output)
            return
        files = (*files_named(arguments), *changed)[:20]
        summary = "" if _PATCH in summary else summary
        error = output if failed else ""
        folder = storable(text_of(arguments.get("workdir"))[:500])
        yield self._event(
            record, "assistant", summary, tool=name, files=files, folder=folder, failed=failed, error=error
        )


def is_our_tool(name: str) -> bool:
    return name.startswith("mcp__") and "afterword" in name


def command_of(arguments: Record) -> str:
    return _command(arguments.get("command") or arguments.get("cmd"))


def files_named(arguments: Record) -> list[str]:
    """The files that a tool call reads or changes."""
    command = command_of(arguments)
    paths = (
        _PATCHED.findall(command) if _PATCH in command else [text_of(arguments.get(key)) for key in _PATHS]
    )
    return [storable(path[:500]) for path in paths if path]


def _command(value: object) -> str:
    if not isinstance(value, list):
        return text_of(value)
    argv = [word for word in value if isinstance(word, str)]
    return argv[2] if len(argv) == 3 and argv[1] in ("-c", "-lc") else " ".join(argv)
