"""What each of a host's events makes Afterword do."""

import json
import os
from collections.abc import Callable
from contextlib import nullcontext

from afterword import wire
from afterword.api import recording
from afterword.api.home import Home
from afterword.api.hooks import prompts, sessions, tools
from afterword.api.hooks.calls import Call, Reply
from afterword.api.workspace import Workspace
from afterword.hosts.table import host_named
from afterword.hosts.transcript import table, text_of
from afterword.model.errors import AfterwordError
from afterword.model.ids import random_id
from afterword.model.records import Caller
from afterword.model.text import storable

_HANDLERS: dict[str, Callable[[Call], Reply]] = {
    "SessionStart": sessions.start,
    "UserPromptSubmit": prompts.on_prompt,
    "PreToolUse": tools.before_tool,
    "PostToolUse": tools.after_tool,
    "PostToolUseFailure": tools.after_tool,
    "Stop": sessions.stop,
    "StopFailure": sessions.stop,
    "SubagentStop": sessions.stop,
    "PreCompact": sessions.compact,
    "SessionEnd": sessions.end,
}
_RECALLS = {"SessionStart": "start", "UserPromptSubmit": "prompt", "PreToolUse": "edit"}


def handle(
    home: Home, env: dict[str, str], host: str, data: bytes, until: float, *, in_daemon: bool
) -> Reply:
    """`until` is the time on the monotonic clock after which no more work should start."""
    host = host_named(host).name
    try:
        payload = table(json.loads(data))
    except (ValueError, RecursionError):
        payload = {}
    if not (event := text_of(payload.get("hook_event_name"))):
        raise AfterwordError(f"{host} sent a hook payload that is not understood. Run `afterword doctor`.")
    # The folder that the session started in, wherever its shell has wandered since.
    cwd = (host == "claude-code" and env.get("CLAUDE_PROJECT_DIR")) or text_of(payload.get("cwd"))
    if event not in _HANDLERS or not os.path.isabs(cwd):
        return Reply()
    session, process = storable(text_of(payload.get("session_id")))[:200], env.get(wire.HOST_PROCESS, "")
    caller = Caller("agent", "hook", host, session, process=int(process) if process.isdecimal() else 0)
    call = Call(
        Workspace(home, caller, cwd, home.settings.project), payload, until, in_daemon, random_id("r")
    )
    kind = _RECALLS.get(event)
    with recording.noting_failure(call.workspace, call.recall_id, kind) if kind else nullcontext():
        reply = _HANDLERS[event](call)
    if reply.context and recording.is_held_out(call.workspace):
        reply.context = reply.notice = ""
    reply.event = event
    return reply
