"""What each of a host's events makes Afterword do."""

import json
import os
from collections.abc import Callable
from contextlib import nullcontext

from afterword import __version__, wire
from afterword.api import recording
from afterword.api.home import Home
from afterword.api.hooks import prompts, sessions, tools
from afterword.api.hooks.calls import Call, Reply, take_said
from afterword.api.workspace import Workspace
from afterword.hosts.payloads import AFTER_EDIT
from afterword.hosts.payloads import PROBE as PROBE
from afterword.hosts.records import Record, loaded, text_of
from afterword.hosts.table import host_named
from afterword.model.errors import AfterwordError
from afterword.model.ids import random_id
from afterword.model.records import Caller
from afterword.model.text import storable

_HANDLERS: dict[str, Callable[[Call], Reply]] = {
    "SessionStart": sessions.start,
    "UserPromptSubmit": prompts.on_prompt,
    "PreToolUse": tools.before_tool,
    AFTER_EDIT: tools.at_edit,
    "PostToolUse": tools.after_tool,
    "PostToolUseFailure": tools.after_tool,
    "Stop": sessions.stop,
    "StopFailure": sessions.stop,
    "SubagentStop": sessions.stop,
    "PreCompact": sessions.compact,
    "SessionEnd": sessions.end,
}
_RECALLS = {"SessionStart": "start", "UserPromptSubmit": "prompt", "PreToolUse": "edit", AFTER_EDIT: "edit"}


def _payload(data: bytes) -> Record:
    return loaded(data.decode("utf-8-sig", errors="replace"))


def render(name: str, data: bytes, reply: Reply, warnings: list[str]) -> bytes:
    """In the host's own form. Cursor must have JSON, even for nothing."""
    try:
        host = host_named(name)
    except AfterwordError:
        host = host_named("claude-code")
    answer = (
        {"afterword": __version__}
        if reply.event == PROBE
        else host.reply(_payload(data), reply.answer(warnings))
    )
    return json.dumps(answer).encode() if answer or host.name == "cursor" else b""


def handle(
    home: Home, env: dict[str, str], name: str, data: bytes, until: float, *, in_daemon: bool
) -> Reply:
    """`until` is the time on the monotonic clock after which no more work should start."""
    host, own = host_named(name), _payload(data)
    if own.get("hook_event_name") == PROBE:
        return Reply(PROBE)
    payload = host.translate(own, env)
    if not isinstance(event := payload.get("hook_event_name"), str):
        raise AfterwordError(
            f"{host.name} sent a hook payload that is not understood. Run `afterword doctor`."
        )
    is_twin = wire.AS_PLUGIN in env and any(host.commands(env))  # `setup` has wired the same hooks
    if event not in _HANDLERS or is_twin or not os.path.isabs(cwd := text_of(payload.get("cwd"))):
        return Reply()
    session, process = storable(text_of(payload.get("session_id")))[:200], env.get(wire.HOST_PROCESS, "")
    caller = Caller("agent", "hook", host.name, session, process=int(process) if process.isdecimal() else 0)
    call = Call(
        Workspace(home, caller, cwd, home.settings.project), payload, until, in_daemon, random_id("r")
    )
    kind, is_prompt = _RECALLS.get(event), event == "UserPromptSubmit"
    if not is_prompt:
        take_said(call)
    with recording.noting_failure(call.workspace, call.recall_id, kind) if kind else nullcontext():
        reply = _HANDLERS[event](call)
    if reply.record and reply.context and recording.is_held_out(call.workspace):
        reply.context = reply.notice = ""
    reply.event = event
    reply.afterwards += [lambda: take_said(call)] * is_prompt
    return reply
