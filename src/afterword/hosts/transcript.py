"""What reading any host's transcript takes. Each host's reader turns its records into these calls."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, Protocol

from msgspec import Struct

from afterword.model.errors import UsageError
from afterword.model.records import Event
from afterword.model.text import FENCE, blocks, storable, words
from afterword.model.times import parse_time

Record = dict[str, Any]

_BOILERPLATE = re.compile(
    rf"""<({FENCE}|system-reminder|task-notification|local-command-\w+|bash-stdout|bash-stderr|command-message
    |hook_context|session_context|memory-context
    |user-prompt-submit-hook|ide_opened_file|ide_selection|(?P<leading>environment_context|user_instructions
    |hook_prompt|turn_aborted|subagent_notification|user_shell_command|skill(?=>\s*<name>[^<]*</name>\s*<path>))
    )(?:\s[^<>]{{0,200}})?>""",
    re.X,
)
_NOT_TYPED = (
    "[Request interrupted",
    "# AGENTS.md instructions",
    "Caveat: The messages below",
    "[SYSTEM NOTIFICATION",
    "Review the conversation above and",
)
_IDE_REQUEST = "## My request for Codex:"
_COMMAND = re.compile(r"<command-(name|args)>([^<]*+(?:<(?!/?command-)[^<]*+)*+)</command-\1>")
_OUR_COMMAND = re.compile(r"(?:^|[;&|(] {0,5})(?:[^\s;&|(]{0,200}/)?afterword [a-z]|afterword/memory")
_MOUNT = ".afterword/memory/"
_ARGUMENTS = ("command", "cmd", "pattern", "query", "url", "skill", "description", "goal")
_PATHS = ("file_path", "notebook_path", "path")
_PATCH = "*** Begin Patch"
_PATCHED = re.compile(r"^\*\*\* (?:Add|Update|Delete) File: (.+)$", re.M)
_FENCED = re.compile(f"(?:<|&lt;){FENCE}")
_ECHO = 0.7


def text_of(value: object) -> str:
    """The text in a string, a content block or a list of blocks."""
    if isinstance(value, list):
        return "\n".join(filter(None, (text_of(block) for block in value if not isinstance(block, list))))
    if isinstance(value, dict):
        value = value.get("text")
    return value if isinstance(value, str) else ""


def table(value: object) -> Record:
    return value if isinstance(value, dict) else {}


def loaded(value: object) -> Record:
    """An object that may come as JSON text."""
    try:
        return table(json.loads(value) if isinstance(value, str) else value)
    except (ValueError, RecursionError):
        return {}


def items(value: object) -> list[Record]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def spoken(text: str) -> str:
    """Without what the host, or we, put there. A tag that is only mentioned stays.

    Codex puts its blocks before anything that was typed, so later ones are the person's own.
    """
    if text.startswith("# Context from my IDE"):
        text = text.partition(_IDE_REQUEST)[2]
    if text.rstrip().endswith("</user_query>") and "<user_query>" in text:  # as Cursor wraps it
        text = text.partition("<user_query>")[2].rpartition("</user_query>")[0]
    if "<" in text:
        kept, position, looked, begun = [], 0, 0, False
        for start, end, closed in blocks(text, _BOILERPLATE):
            tag = _BOILERPLATE.match(text, start)
            assert tag
            begun = begun or bool(text[looked:start].strip())
            cut_short = tag[1] == FENCE and text[start - 1 : start] in ("", "\n")
            if (closed or cut_short) and not (tag["leading"] and begun):
                kept.append(text[position:start])
                position = end
            looked = end
        text = "".join(kept) + text[position:]
        if text.lstrip().startswith("<command-"):
            command = dict(_COMMAND.findall(text))
            text = f"{command.get('name', '')} {command['args']}" if command.get("args", "").strip() else ""
    return "" if text.lstrip().startswith(_NOT_TYPED) else text.strip()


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
    with suppress(UsageError, ValueError, OverflowError):
        return parse_time(record.get("timestamp") or record.get("created_at"))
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
        reads_mount = any(_MOUNT in path for path in files_named(arguments))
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
