"""What reading any host's transcript takes. Each host's reader turns its records into these calls."""

import re
import zlib
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple, Protocol

from msgspec import Struct
from msgspec.structs import replace

from afterword.core.errors import UsageError
from afterword.core.records import FROM_HOST, SHELLS, Event
from afterword.core.text import FENCE, storable
from afterword.core.times import parse_time
from afterword.hosts import commits, dialogs, reports
from afterword.hosts.boilerplate import answered, as_identified, spoken
from afterword.hosts.echoes import Echoes
from afterword.hosts.records import Record, table, text_of
from afterword.hosts.rewinds import IsRewound

_OUR_COMMAND = re.compile(
    r"(?:^|[;&|(] {0,5})(?:[^\s;&|(]{0,200}[/\\])?afterword(?:\.exe)? [a-z]|afterword[/\\]memory"
)
_MOUNT = ".afterword/memory/"
_ARGUMENTS = ("command", "cmd", "pattern", "query", "url", "skill", "description", "goal")
_PATHS = ("file_path", "notebook_path", "path")
_PATCH = "*** Begin Patch"
_PATCHED = re.compile(r"^\*\*\* (?:Add|Update|Delete) File: (.+)$", re.M)
_FENCED = re.compile(f"(?:<|&lt;){FENCE}")
_PLAN_TOOLS = ("exitplanmode", "exit_plan_mode", "plan_exit")
_APPROVED_PLAN = re.compile(r"^## Approved Plan.{0,50}:\n", re.M)
_REPEATED_FORMS = ("report", "recap", "title")
_REMEMBERED = 30
_FILES_KEPT = 8
_FILE_CHARS = 100_000


class Context(Struct, omit_defaults=True):
    """What the records so far have said. With an offset, it lets reading resume."""

    session: str = ""
    agent: str = ""
    cwd: str = ""
    remote: str = ""
    branch: str = ""
    is_internal: bool = False
    """The host is talking to itself, as when it reviews a command for approval."""
    apart: bool = False
    """A subagent's events take their ids from its own session, though they are stored in its parent's."""
    told: tuple[int, ...] = ()
    """Checksums of the latest reports, recaps and titles, since hosts deliver those more than once."""


class _Call(NamedTuple):
    record: Record
    name: str
    arguments: Record
    changed: Sequence[str]


class Witness(Protocol):
    """Is told what a transcript shows beside its events."""

    def received(self, text: str) -> None:
        """Text of ours reached the model."""

    def called(self, at: datetime | None, name: str, arguments: Record) -> None: ...

    def spent(self, request: str, tokens: int) -> None: ...


def time_of(record: Record) -> datetime | None:
    with suppress(UsageError):
        return parse_time(at) if (at := record.get("timestamp") or record.get("created_at")) else None
    return None


class Reader:
    host = ""
    witness: Witness | None = None
    may_have_rewound = False
    """The records so far suggest that turns were taken back, which only the whole transcript can tell."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.dismissed: list[Event] = []
        """What looks like a turn and is none, with the reason in `demoted`. Whoever reads may empty this."""
        self.identified: dict[Event, Event] = {}
        """For an event that does not take its id from its own content, the event that it takes it from."""
        self._calls: dict[str, _Call] = {}
        self._files: dict[str, str] = {}
        self._echoes = Echoes()

    @staticmethod
    def recognises(record: Record) -> bool:
        raise NotImplementedError

    def opens_turn(self, record: Record) -> bool:
        """Whether reading could start here and miss nothing."""
        raise NotImplementedError

    def read(self, record: Record) -> Iterator[Event]:
        raise NotImplementedError

    def rewound(self, records: Iterable[Record]) -> IsRewound:
        """Read a whole transcript, and return a test of whether an event is off its live path."""
        return lambda event: False

    @staticmethod
    def origin_of(event: Event) -> Hashable:
        """Return what a fork keeps of an event beside its text, or None if copies can't be told by that."""
        return None

    def _event(self, record: Record, speaker: str, text: str, **fields: Any) -> Event:
        at, context = time_of(record), self.context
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
        self._echoes.note(text)

    def _as_turn(self, record: Record, speaker: str, text: str) -> Event:
        """A subagent's user is another agent."""
        is_brief = speaker == "user" and self.context.agent and not self.context.apart
        return self._event(record, "assistant" if is_brief else speaker, text)

    def dismiss(self, record: Record, speaker: str, text: str, reason: str = FROM_HOST) -> None:
        """It is not stored. If it already is, an import demotes it."""
        if text := as_identified(text):
            self.dismissed.append(replace(self._as_turn(record, speaker, text), demoted=reason))

    def in_place_of(
        self, record: Record, speaker: str, text: str, events: Sequence[Event]
    ) -> Sequence[Event]:
        """Give the first of the events that were read from a message the id of that message."""
        if not events:
            self.dismiss(record, speaker, text)
        elif (plain := as_identified(text)) and (plain != events[0].text or self.context.apart):
            self.identified[events[0]] = self._as_turn(record, speaker, plain)
        return events

    def turn(self, record: Record, speaker: str, text: str) -> Iterator[Event]:
        if opening := _FENCED.search(text):
            self.injected(text[opening.start() :])
        events = []
        if said := spoken(text) if speaker == "user" else answered(text):
            role = "assistant" if self.context.agent else speaker
            events.append(
                self._event(record, role, said, derived=role != "user" and self._echoes.is_echo(said))
            )
        if speaker == "user":
            events += self.reports(record, text)
        yield from self.in_place_of(record, speaker, text, events)

    def reports(self, record: Record, text: str) -> Iterator[Event]:
        for report in reports.in_prompt(text):
            yield from self.written(record, "report", report)

    def written(self, record: Record, form: str, text: str, **fields: Any) -> Iterator[Event]:
        """Yield something that an agent or its host wrote down."""
        if not (text := answered(text)):
            return
        if form in _REPEATED_FORMS:
            if (checksum := zlib.crc32(f"{form} {text}".encode(errors="replace"))) in self.context.told:
                return
            self.context.told = (*self.context.told[-_REMEMBERED:], checksum)
        is_echo = form in ("report", "recap", "compaction") and self._echoes.is_echo(text)
        yield self._event(record, "assistant", text, form=form, derived=is_echo, **fields)

    def reply(self, record: Record, text: str, about: str) -> Iterator[Event]:
        """Yield what the person typed in a dialog. Even in a subagent's transcript, that is theirs."""
        if text := answered(text):
            yield self._event(record, "user", text, about=storable(about))

    def call(
        self, record: Record, id: object, name: object, arguments: Record, files: Sequence[str] = ()
    ) -> None:
        """It becomes an event once its outcome is known."""
        if len(self._calls) > 1000:
            self._calls.clear()
        name = text_of(name)[:100] or "tool"
        self._calls[text_of(id)] = _Call(record, name, arguments, files)
        if self.witness:
            self.witness.called(time_of(record), name, arguments)

    def outcome(
        self, id: object, output: str, *, failed: bool, declined: bool = False, result: Record | None = None
    ) -> Iterator[Event]:
        """Yield the call, then what it wrote down, then what the person said to it.

        `result` is the record that holds the outcome, if the call has another.
        """
        if not (call := self._calls.pop(text_of(id), None)):
            return
        record, name, arguments, changed = call
        tool, result = name.lower(), result or record
        is_dialog = tool in (*_PLAN_TOOLS, *dialogs.QUESTION_TOOLS)
        declined = declined or ((failed or is_dialog) and dialogs.is_refusal(output))
        failed = failed or declined
        summary = next(filter(None, (_command(arguments.get(key)) for key in _ARGUMENTS)), "")
        summary = "" if _PATCH in summary else summary
        files = (*files_named(arguments), *changed)[:20]
        reads_mount = any(_MOUNT in path.replace("\\", "/") for path in files)
        if is_our_tool(name) or _OUR_COMMAND.search(summary) or reads_mount:
            self.injected("" if declined else output)
        else:
            folder = storable(text_of(arguments.get("workdir"))[:500])
            ending = {
                "failed": failed,
                "declined": declined,
                "error": "" if declined or not failed else output,
            }
            yield self._event(record, "assistant", summary, tool=name, files=files, folder=folder, **ending)
        if tool in _PLAN_TOOLS and (declined or not failed):
            plan = self._plan(arguments, output)
            yield from self.written(record, "plan", plan, declined=declined, approved=not declined)
        if declined:
            asked = " ".join(text_of(each["question"]) for each in dialogs.questions_in(arguments))
            about = ": ".join(filter(None, (name, summary or " ".join(files))))
            yield from self.reply(result, dialogs.words_of_refusal(output), asked or about)
        elif tool in SHELLS:
            is_done = not (failed or runs_in_background(arguments) or result.get("is_running"))
            for each in commits.written_by(summary, output, self._files, succeeded=is_done):
                yield from self.written(record, each.form, each.text, ref=each.ref)
        elif not failed:
            self._note_file(tool, arguments, files)
            yield from self._harvest(call, result, output)

    def _harvest(self, call: _Call, result: Record, output: str) -> Iterator[Event]:
        tool, arguments = call.name.lower(), call.arguments
        if tool in dialogs.QUESTION_TOOLS:
            for question, answer in dialogs.answers(arguments, output, table(result.get("toolUseResult"))):
                yield from self.reply(result, answer, question)
        elif tool.endswith("create_pull_request"):
            text = f"{text_of(arguments.get('title'))}\n\n{text_of(arguments.get('body'))}"
            yield from self.written(call.record, "pull-request", text, ref=commits.address_in(output))
        for report in reports.in_result(tool, arguments, output):
            yield from self.written(result, "report", report)

    def _note_file(self, tool: str, arguments: Record, files: Sequence[str]) -> None:
        """A file that was just written may turn out to be a plan, or the message of a commit."""
        if tool == "write" and files:
            self._files.pop(files[0], None)
            kept = [*self._files.items()][-_FILES_KEPT:]
            self._files = dict([*kept, (files[0], text_of(arguments.get("content"))[:_FILE_CHARS])])
        elif tool in ("edit", "multiedit") and files:
            self._files.pop(files[0], None)

    def _plan(self, arguments: Record, output: str) -> str:
        """The person may have edited it before they approved it. Some hosts keep it only in a file."""
        if heading := _APPROVED_PLAN.search(output):
            return output[heading.end() :]
        drafts = [text for path, text in self._files.items() if "/plans/" in path.replace("\\", "/")]
        return text_of(arguments.get("plan")) or "".join(drafts[-1:])


def runs_in_background(arguments: Record) -> bool:
    return any(map(arguments.get, ("run_in_background", "is_background", "background")))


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
