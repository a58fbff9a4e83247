"""Answering a tool call that reaches into the mount. The call is rewritten to read the answer from a file."""

import re
from pathlib import Path
from typing import NamedTuple

from afterword.core import files
from afterword.core.ids import random_id, stable_id
from afterword.core.settings import user_home
from afterword.core.text import storable
from afterword.gate.redaction import redact
from afterword.handlers.calls import HookCall, Reply
from afterword.home import pauses
from afterword.hosts.records import Record, table, text_of
from afterword.hosts.table import host_named
from afterword.hosts.transcript import command_of
from afterword.mount import answers, commands, host_tools, interpreter
from afterword.mount.commands import Outcome
from afterword.mount.process import PlannedChange
from afterword.mount.shell import Unsupported
from afterword.mount.tree import joined

_MORE_TIME = 0.25
_NAME = re.compile(rf"{answers.PREFIX}[0-9a-z]{{12}}")


class _Waiting(NamedTuple):
    """Changes to memories that wait until the host has let their tool call run."""

    cwd: str
    session: str
    changes: list[PlannedChange]


def _name(call: HookCall) -> str:
    id = text_of(call.payload.get("tool_use_id"))
    return answers.PREFIX + (stable_id("", call.session, id) if id else random_id(""))


def _redacted(change: PlannedChange) -> PlannedChange:
    fields = tuple((name, redact(value)) for name, value in change.fields)
    return change._replace(text=redact(change.text), fields=fields)


def _answer_of(call: HookCall) -> Path:
    """Return the file with a tool call's answer: the one that our rewrite names, or else that of its id."""
    folder = answers.folder(call.home)
    given = table(call.payload.get("tool_input"))
    for name in _NAME.findall(str(given)):
        answer = Path(folder, name)
        is_written = call.payload.get("tool_name") == "Write" and given.get("file_path") == str(answer)
        if is_written or command_of(given) == host_tools.command_to_read(answer):
            return answer
    return folder / _name(call)


def _names_the_mount(call: HookCall, text: str) -> bool:
    places = ".afterword/memory", *commands.mount_points(call)
    return any(re.search(rf"{re.escape(place)}(?![\w.-])", text) for place in places)


def _run(call: HookCall, command: str, given: Record) -> Outcome:
    if not command:
        raise Unsupported("that tool can't reach it")
    if pauses.in_force(call):
        raise Unsupported("memory is paused")
    cwd = text_of(given.get("workdir") or call.payload.get("shell_cwd")) or call.cwd
    outcome = commands.run(call.by(call.deadline.later(_MORE_TIME)), command, cwd)
    if outcome.changes and call.payload.get("permission_mode") == "plan":
        raise Unsupported("nothing is changed in plan mode")
    return outcome


def _text(call: HookCall, tool: object, outcome: Outcome) -> str:
    remarks = joined(outcome.errors[:10]) + outcome.related
    cap = 200_000 if tool == "Read" else host_named(call.caller.name).output_bytes
    return interpreter.cut_to(outcome.output, max(cap - len(remarks.encode()), 1000)) + remarks


def _rewrite(call: HookCall, tool: object, outcome: Outcome) -> Reply:
    text = _text(call, tool, outcome)
    if tool == "Write" and not outcome.changes:
        return Reply(context=f"Afterword did not save this. {text}")
    answer = files.make_folder(answers.folder(call.home)) / _name(call)
    if tool != "Write":  # which makes the file itself, and refuses one that it has not read
        files.write_atomic(answer, text.encode(), durable=False)
    if outcome.changes:
        waiting = _Waiting(call.cwd, call.session, [*map(_redacted, outcome.changes)])
        files.write_record(answer.with_suffix(answers.WAITING), waiting, durable=False)
    return Reply(
        arguments=host_tools.rewritten(tool, answer, text or "Sent to Afterword.\n"),
        afterwards=[lambda: commands.note_opens(call, outcome), lambda: answers.sweep(call.home)],
    )


def before_tool(call: HookCall) -> Reply | None:
    """Answer a tool call from the mount, or return None if it has nothing to do with the mount."""
    tool, given = call.payload.get("tool_name"), table(call.payload.get("tool_input"))
    if tool == "Glob":
        given = host_tools.rooted(given)
    command = storable(host_tools.as_command(tool, given))
    if not _names_the_mount(call, command if tool == "Bash" else host_tools.path_of(given)):
        return None
    try:
        outcome = _run(call, command, given)
    except Unsupported as reason:
        return Reply(context=f"Afterword did not answer this, as {reason}. {interpreter.HINT}")
    if tool != "Glob":
        return _rewrite(call, tool, outcome)
    # Glob lists only real files, so it can't be pointed at an answer.
    outcome.output = host_tools.globbed(outcome.output, given, user_home(call.home.env).as_posix())
    return Reply(
        context=interpreter.cut_to(f"In the mount, that matches:\n{_text(call, tool, outcome)}", 9000)
    )


def after_tool(call: HookCall) -> Reply | None:
    """Make the changes of a tool call that the host has let run, or return None if it was not ours."""
    answer = _answer_of(call)
    waiting = files.read_record(answer.with_suffix(answers.WAITING), _Waiting)
    is_ours = waiting.session == call.session if waiting else answer.exists()
    if not is_ours:
        return None
    for path in (answer, answer.with_suffix(answers.WAITING)):
        path.unlink(missing_ok=True)
    is_planning = call.payload.get("permission_mode") == "plan"
    has_run = call.payload["hook_event_name"] == "PostToolUse" and not is_planning
    if not (waiting and has_run and waiting.cwd == call.cwd):
        return Reply()
    done, refused = commands.make_changes(call, waiting.changes)
    said = [*(f"Afterword: {line}" for line in done), *(f"Afterword: refused: {line}" for line in refused)]
    return Reply(context=interpreter.cut_to(joined(said), 4000), needs_index=True)
