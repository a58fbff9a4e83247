"""Answering a tool call that reaches into the mount. The call is rewritten to read the answer from a file."""

import re
import shlex
from pathlib import Path

from afterword.api import mounting
from afterword.api.hooks.calls import LOCK_WAIT, Call, Reply, is_paused
from afterword.api.mounting import Limits
from afterword.gate.redaction import redact
from afterword.hosts.records import Record, table, text_of
from afterword.hosts.table import host_named
from afterword.hosts.transcript import command_of
from afterword.model.ids import random_id, stable_id
from afterword.model.settings import user_home
from afterword.model.text import storable
from afterword.mount import answers, patterns, running
from afterword.mount.shell import Unsupported
from afterword.mount.tree import Change, joined, lines_of
from afterword.vault import files

_MORE_TIME = 0.25
_NAME = re.compile(rf"{answers.PREFIX}[0-9a-z]{{12}}")
_GREP_FLAGS = {"-A": "-A", "-B": "-B", "-C": "-C", "context": "-C", "glob": "-g"}


def _rooted(given: Record) -> Record:
    """Glob's arguments, with the plain start of an absolute pattern as the path."""
    if not (found := re.fullmatch(r"(~?/[^*?\[{]*)/(.+)", text_of(given.get("pattern")))):
        return given
    return given | {"path": found[1], "pattern": found[2]}


def _as_command(tool: object, given: Record) -> str:
    """The host's own tools, as the commands that do the same."""
    path = text_of(given.get("file_path") or given.get("path"))
    path = f"~/{shlex.quote(path[2:])}" if path.startswith("~/") else shlex.quote(path)
    if tool == "Read":
        return f"cat {path}"
    if tool == "Write":
        return f"printf %s {shlex.quote(text_of(given.get('content')))} > {path}"
    if tool == "Glob":
        return f"find {path} -type f"
    if tool == "Grep":
        mode = {"content": "-N" if given.get("-n") is False else "-n", "count": "-c"}.get(
            text_of(given.get("output_mode")), "-l"
        )
        flags = [
            str(word) for key, flag in _GREP_FLAGS.items() if given.get(key) for word in (flag, given[key])
        ]
        flags += ["-i"] if given.get("-i") else []
        return f"rg {shlex.join([mode, *flags, '-e', text_of(given.get('pattern'))])} {path}"
    return command_of(given) if tool == "Bash" else ""


def _globbed(listing: str, given: Record, home: str) -> str:
    folder = re.sub(r"^~(?=/)", lambda _: home, text_of(given.get("path"))).rstrip("/")
    glob = text_of(given.get("pattern"))
    return joined(
        [path for path in lines_of(listing) if patterns.is_globbed(path[len(folder) :].lstrip("/"), glob)]
    )


def _reading(tool: object, answer: Path, text: str) -> Record:
    if tool == "Bash":
        return {"command": f"cat {shlex.quote(answer.as_posix())}"}
    if tool == "Grep":
        plain = {"-n": False, "-A": 0, "-B": 0, "-C": 0, "context": 0, "glob": "*"}
        return {"pattern": "^", "path": str(answer), "output_mode": "content", **plain}
    return {"file_path": str(answer)} | ({"content": text} if tool == "Write" else {})


def _name(call: Call) -> str:
    id = text_of(call.payload.get("tool_use_id"))
    return answers.PREFIX + (stable_id("", call.session, id) if id else random_id(""))


def _redacted(change: Change) -> Change:
    fields = tuple((name, redact(value)) for name, value in change.fields)
    return change._replace(text=redact(change.text), fields=fields)


def _answer_of(call: Call) -> Path:
    """A call has an answer if it is just our rewrite, or has the id of the call that was rewritten."""
    folder, given = answers.folder(call.home.settings), table(call.payload.get("tool_input"))
    for answer in (Path(folder, name) for name in _NAME.findall(str(given))):
        if command_of(given) == _reading("Bash", answer, "")["command"] or (
            call.payload.get("tool_name") == "Write" and given.get("file_path") == str(answer)
        ):
            return answer
    return folder / _name(call)


def before_tool(call: Call) -> Reply | None:
    """None if the call has nothing to do with the mount."""
    workspace, settings, tool = call.workspace, call.home.settings, call.payload.get("tool_name")
    given = table(call.payload.get("tool_input"))
    given = _rooted(given) if tool == "Glob" else given
    command = storable(_as_command(tool, given))
    named = command if tool == "Bash" else text_of(given.get("file_path") or given.get("path"))
    if not any(
        re.search(rf"{re.escape(place)}(?![\w.-])", named)
        for place in (".afterword/memory", *mounting.places(workspace))
    ):
        return None
    limits = Limits(LOCK_WAIT, call.until + _MORE_TIME, call.in_daemon, in_hook=True)
    try:
        if not command or is_paused(call):
            raise Unsupported("memory is paused" if command else "that tool can't reach it")
        outcome = mounting.run(
            workspace,
            command,
            text_of(given.get("workdir") or call.payload.get("shell_cwd")) or workspace.cwd,
            limits,
        )
        if outcome.changes and call.payload.get("permission_mode") == "plan":
            raise Unsupported("nothing is changed in plan mode")
    except Unsupported as reason:
        return Reply(context=f"Afterword did not answer this, as {reason}. {running.HINT}")
    if tool == "Glob":
        outcome.output = _globbed(outcome.output, given, user_home(call.home.env).as_posix())
    remarks = "".join(f"{line}\n" for line in outcome.errors[:10]) + outcome.related
    cap = 200_000 if tool == "Read" else host_named(workspace.caller.name).output_bytes
    text = running.within(outcome.output, max(cap - len(remarks.encode()), 1000)) + remarks
    if tool == "Glob":  # it lists only real files, so it can't be pointed at an answer
        return Reply(context=running.within(f"In the mount, that matches:\n{text}", 9000))
    answer = answers.folder(settings) / _name(call)
    files.make_folder(answer.parent)
    if tool != "Write":  # which makes the file itself, and refuses one that it has not read
        files.write_atomic(answer, text.encode(), durable=False)
    if changes := [_redacted(each) for each in outcome.changes]:
        waiting = workspace.cwd, call.session, changes
        files.write_record(answer.with_suffix(answers.WAITING), waiting, durable=False)
    elif tool == "Write":
        return Reply(context=f"Afterword did not save this. {text}")
    afterwards = [lambda: mounting.note_opens(workspace, outcome), lambda: answers.sweep(settings)]
    return Reply(arguments=_reading(tool, answer, text or "Sent to Afterword.\n"), afterwards=afterwards)


def after_tool(call: Call) -> Reply | None:
    """The host has let the call run, so its changes are made now."""
    answer = _answer_of(call)
    waiting = files.read_record(answer.with_suffix(answers.WAITING), tuple[str, str, list[Change]])
    if waiting[1] != call.session if waiting else not answer.exists():
        return None
    for path in (answer, answer.with_suffix(answers.WAITING)):
        path.unlink(missing_ok=True)
    has_run = (
        call.payload["hook_event_name"] == "PostToolUse" and call.payload.get("permission_mode") != "plan"
    )
    if not (waiting and has_run and waiting[0] == call.workspace.cwd):
        return Reply()
    done, refused = mounting.make(call.workspace, waiting[2])
    said = [*done, *(f"refused: {reason}" for reason in refused)]
    return Reply(
        context=running.within("".join(f"Afterword: {line}\n" for line in said), 4000), chores=call.workspace
    )
