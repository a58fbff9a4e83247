"""What each of a host's events makes Afterword do."""

import json
import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from afterword.api import capturing
from afterword.api.home import Home
from afterword.api.workspace import Workspace
from afterword.gate.redaction import redact
from afterword.hosts import conversation, pauses
from afterword.hosts.capture import Watermark
from afterword.hosts.following import Followed
from afterword.hosts.table import host_named
from afterword.hosts.transcript import Context, Record, files_named, spoken, table, text_of
from afterword.model.errors import AfterwordError
from afterword.model.records import Caller
from afterword.model.text import is_acknowledgement, one_line, storable
from afterword.vault import sessions

_LOCK_WAIT = 0.15
_FILES_IN_PLAY = 8


@dataclass(slots=True)
class Reply:
    event: str = ""
    context: str = ""
    """For the model."""
    notice: str = ""
    """For the person, as are the warnings."""
    warnings: list[str] = field(default_factory=list)
    afterwards: Callable[[], None] | None = None
    """To be called once the host has the reply."""
    chores: Workspace | None = None
    """Where there is indexing left for the background."""

    def render(self, warnings: list[str]) -> bytes:
        """Codex discards a reply that has any other key."""
        answer: Record = {}
        if message := " ".join(filter(None, (self.notice, *(f"Afterword: {redact(w)}" for w in warnings)))):
            answer["systemMessage"] = message
        if self.context:
            answer["hookSpecificOutput"] = {"hookEventName": self.event, "additionalContext": self.context}
        return json.dumps(answer).encode() if answer else b""


@dataclass(frozen=True, slots=True)
class Call:
    workspace: Workspace
    payload: Record
    until: float
    in_daemon: bool

    @property
    def session(self) -> str:
        return self.workspace.caller.session

    @property
    def home(self) -> Home:
        return self.workspace.home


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
    caller = Caller("agent", "hook", host, storable(text_of(payload.get("session_id")))[:200])
    reply = _HANDLERS[event](
        Call(Workspace(home, caller, cwd, home.settings.project), payload, until, in_daemon)
    )
    reply.event = event
    return reply


def _follow(call: Call, field: str = "transcript_path", agent: str = "") -> str | None:
    if not os.path.isabs(path := text_of(call.payload.get(field))):
        return None
    workspace, mark = call.workspace, Watermark(context=Context(call.session, agent))
    followed = Followed(
        workspace.caller.name, path, workspace.cwd, call.home.settings.vault, workspace.named, "", mark
    )
    call.home.following.follow(followed)
    return followed.key


def _capture(call: Call) -> Reply:
    agent = text_of(call.payload.get("agent_id"))
    if key := _follow(call, "agent_transcript_path", agent) if agent else _follow(call):
        call.home.following.queue(key)
    return Reply(warnings=capturing.drain(call.home, _LOCK_WAIT, call.until), chores=call.workspace)


def _compact(call: Call) -> Reply:
    conversation.reset(call.home.settings.state, call.session)
    return _capture(call)


def _start(call: Call) -> Reply:
    if call.payload.get("source") in ("compact", "clear"):
        conversation.reset(call.home.settings.state, call.session)
    _follow(call)
    call.home.following.queue_grown()
    reply = Reply(warnings=capturing.drain(call.home, _LOCK_WAIT, call.until), chores=call.workspace)
    reply.afterwards = lambda: conversation.sweep(call.home.settings.state)
    return reply


def _before_tool(call: Call) -> Reply:
    if named := files_named(table(call.payload.get("tool_input"))):
        state = call.home.settings.state
        seen = conversation.load(state, call.session)
        seen.files = list(dict.fromkeys([*map(os.path.basename, named), *seen.files]))[:_FILES_IN_PLAY]
        conversation.save(state, call.session, seen)
    return Reply()


def _prompt(call: Call) -> Reply:
    settings, prompt = call.home.settings, text_of(call.payload.get("prompt"))
    warnings = []
    try:
        _follow(call)
    except OSError as error:  # recall can still work
        warnings.append(f"this session can't be saved: {error.strerror}.")
    paused = any(
        not p.end and p.reaches(call.session, call.workspace.cwd) for p in pauses.load(settings.state)
    )
    if paused or call.payload.get("agent_id") or is_acknowledgement(spoken(prompt)):
        return Reply(warnings=warnings)
    from afterword.api.searching import Reading
    from afterword.api.store import BEHIND, Patience
    from afterword.recall.retrieval import Audience

    seen = conversation.load(settings.state, call.session)
    source = sessions.name_of(call.workspace.caller.name, call.session)
    audience = Audience(
        settings.pack_items, settings.pack_tokens, call.session, source, seen.shown, seen.files
    )
    patience = Patience(_LOCK_WAIT, min(call.until, time.monotonic() + 0.2), 1000)
    reading = Reading(call.workspace, patience, vectors=call.in_daemon, in_hook=True, warnings=warnings)
    pack = reading.recall(prompt, audience)

    def afterwards() -> None:
        if pack.items:
            seen.shown += reading.found.digests
            conversation.save(settings.state, call.session, seen)
        reading.record("recall", pack.text)

    notice = ""
    if pack.items and settings.notice:
        first, more = pack.items[0], len(pack.items) - 1
        notice = (
            f'Afterword recalled "{one_line(first.title or first.text, 60)}"'
            + f" and {more} more" * bool(more)
        )
    chores = call.workspace if reading.has_chores or BEHIND in pack.warnings else None
    return Reply("", pack.text, notice, pack.warnings, afterwards, chores)


_HANDLERS: dict[str, Callable[[Call], Reply]] = {
    "SessionStart": _start,
    "UserPromptSubmit": _prompt,
    "PreToolUse": _before_tool,
    "Stop": _capture,
    "StopFailure": _capture,
    "SubagentStop": _capture,
    "PreCompact": _compact,
    "SessionEnd": _capture,
}
