"""What each of a host's events makes Afterword do."""

import json
import os
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial

from afterword import wire
from afterword.api import capturing, recording, resuming
from afterword.api.home import Home
from afterword.api.workspace import Workspace
from afterword.auto import log
from afterword.continuity import briefing
from afterword.continuity.threads import Place
from afterword.gate.redaction import redact
from afterword.hosts import conversation, pauses
from afterword.hosts.capture import Watermark
from afterword.hosts.conversation import Conversation
from afterword.hosts.following import Followed
from afterword.hosts.table import host_named
from afterword.hosts.transcript import Context, Record, files_named, spoken, table, text_of
from afterword.model.errors import AfterwordError
from afterword.model.ids import random_id, stable_id
from afterword.model.records import Caller
from afterword.model.results import Briefing, Hit, Switches
from afterword.model.text import is_acknowledgement, one_line, storable
from afterword.model.times import now
from afterword.recall import pack
from afterword.vault import sessions
from afterword.vault.checkout import inspect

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
    afterwards: list[Callable[[], None]] = field(default_factory=list)
    """To be called once the host has the reply."""
    record: Callable[[str], None] | None = None
    """To be told the text for the model that really went out."""
    chores: Workspace | None = None
    """Where there is indexing left for the background."""
    news: list[str] = field(default_factory=list)
    """What was done out of sight. Unlike a warning, it is never held back as having been said today."""

    def render(self, warnings: list[str]) -> bytes:
        """Codex discards a reply that has any other key."""
        answer: Record = {}
        if message := " ".join(
            filter(None, (self.notice, *(f"Afterword: {redact(w)}" for w in (*self.news, *warnings))))
        ):
            answer["systemMessage"] = message
        if self.context:
            answer["hookSpecificOutput"] = {"hookEventName": self.event, "additionalContext": self.context}
        return json.dumps(answer).encode() if answer else b""

    def account_for(self, emitted: bytes) -> None:
        if self.record:
            self.record(
                json.loads(emitted or "{}").get("hookSpecificOutput", {}).get("additionalContext", "")
            )


@dataclass(frozen=True, slots=True)
class Call:
    workspace: Workspace
    payload: Record
    until: float
    in_daemon: bool
    recall_id: str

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
    reply = Reply(warnings=capturing.drain(call.home, _LOCK_WAIT, call.until), chores=call.workspace)
    reply.afterwards.append(lambda: _gather(call, key))
    return reply


def _gather(call: Call, key: str | None) -> None:
    if key and call.home.ledger.path.exists() and (followed := call.home.following.load(key)):
        from afterword.api import witnessing

        witnessing.gather(call.home, followed, call.until)


def _close(call: Call, *, always: bool = False) -> Reply:
    """At its end, or before a compaction, a session without a checkpoint gets one."""
    reply = _capture(call)
    key = None if call.payload.get("agent_id") else _follow(call)
    if key and (followed := call.home.following.load(key)):
        if call.home.switches().is_on("checkpoint"):
            resuming.close(call.home, followed, _LOCK_WAIT, always=always)
        else:
            call.home.following.close(key)
    return reply


def _end(call: Call) -> Reply:
    reply = _close(call)
    reply.afterwards.insert(0, lambda: recording.ended(call.workspace))
    return reply


def _compact(call: Call) -> Reply:
    conversation.reset(call.home.settings.state, call.session)
    return _close(call, always=True)


def _may_speak(call: Call) -> bool:
    in_force = (pause for pause in pauses.load(call.home.settings.state) if not pause.end)
    return not call.payload.get("agent_id") and not any(
        p.reaches(call.session, call.workspace.cwd) for p in in_force
    )


def _hand_over(call: Call, reply: Reply, kind: str, given: Briefing, seen: Conversation) -> None:
    reply.context = given.text
    if given.text and call.home.settings.notice:
        reply.notice = _notice(given.hits)
    if given.hits:
        reply.afterwards.append(lambda: conversation.save(call.home.settings.state, call.session, seen))
    workspace, recall = call.workspace, recording.of_briefing(kind, given)
    reply.record = lambda text: recording.record(workspace, recording.as_emitted(workspace, recall, text))


def _notice(hits: Sequence[Hit]) -> str:
    if not hits:
        return ""
    more = f" and {len(hits) - 1} more" if len(hits) > 1 else ""
    return f'Afterword recalled "{one_line(hits[0].title or hits[0].text, 60)}"{more}'


def _start(call: Call) -> Reply:
    home, workspace, source = call.home, call.workspace, call.payload.get("source")
    if source in ("compact", "clear"):
        conversation.reset(home.settings.state, call.session)
    _follow(call)
    reply = Reply(warnings=capturing.catch_up(home, _LOCK_WAIT, call.until), chores=workspace)
    resuming.close_others(workspace, _LOCK_WAIT)
    switches = home.switches()
    reply.warnings += switches.problems[:1]
    checkout = inspect(workspace.cwd)
    if not workspace.named and (free := home.projects.namesake(checkout)):
        reply.warnings.append(
            f"if the project {free.name} is this folder's, run `afterword project use {free.name}`."
        )
    reply.news = log.news(home.vault, home.settings.state)
    if switches.is_on("recall") and _may_speak(call):
        gate, seen = workspace.gates(_LOCK_WAIT)[0], conversation.load(home.settings.state, call.session)
        place = Place(checkout.branch, call.session, compacted=source == "compact")
        some = resuming.sections(
            workspace, gate, place, min(home.settings.start_tokens, pack.HOST_CAP), seen.told
        )
        if source != "resume" or not seen.told:  # a resumed conversation still has its pack
            given = briefing.compose(call.recall_id, some, home.settings.start_tokens, now(), capped=True)
            seen.told += [hit.id for hit in given.hits]
            _hand_over(call, reply, "start", given, seen)
        if recording.is_held_out(workspace) and source != "compact":
            reply.news.append("this conversation is held out, and gets no memory unless it asks for it.")
    reply.afterwards += [
        lambda: _launch_jobs(workspace, switches),
        lambda: _tidy(home, call.until),
    ]
    return reply


def _tidy(home: Home, until: float) -> None:
    """It looks at every session of the last month, so once an hour is enough."""
    mark = home.settings.state / "tidied"
    if not mark.exists() or abs(time.time() - mark.stat().st_mtime) > 3600:
        mark.touch()
        home.following.queue_grown()
        conversation.sweep(home.settings.state)
        if home.ledger.path.exists():
            from afterword.api import witnessing

            witnessing.catch_up(home, until)


def _launch_jobs(workspace: Workspace, switches: Switches) -> None:
    if any(map(switches.is_on, ("import", "dream", "review"))):
        from afterword.api import scheduling

        scheduling.launch_due(workspace, switches)


def _before_tool(call: Call) -> Reply:
    reply, settings = Reply(), call.home.settings
    if not (named := files_named(table(call.payload.get("tool_input")))):
        return reply
    seen = conversation.load(settings.state, call.session)
    seen.files = list(dict.fromkeys([*map(os.path.basename, named), *seen.files]))[:_FILES_IN_PLAY]
    conversation.save(settings.state, call.session, seen)
    reads = call.payload.get("tool_name") in ("Read", "Grep", "Glob")
    if not reads and call.home.switches().is_on("rulings-at-edit") and _may_speak(call):
        gate, id = call.workspace.gates(_LOCK_WAIT)[0], call.recall_id
        about = {
            f"{hit.id} {stable_id('', hit.text)}": hit
            for hit in resuming.about_files(call.workspace, gate, named)
        }
        unseen = [hit for key, hit in about.items() if key not in seen.ruled]
        hits = pack.fitting(id, unseen, 2 * settings.pack_items, settings.pack_tokens)
        seen.ruled += [key for key, hit in about.items() if hit in hits]
        _hand_over(call, reply, "edit", Briefing(id, pack.render(id, hits), hits), seen)
    return reply


def _prompt(call: Call) -> Reply:
    settings, prompt = call.home.settings, text_of(call.payload.get("prompt"))
    warnings = []
    try:
        _follow(call)
    except OSError as error:  # recall can still work
        warnings.append(f"this session can't be saved: {error.strerror}.")
    switches = call.home.switches()
    warn, search = switches.is_on("rulings-at-prompt"), switches.is_on("recall")
    if not (warn or search) or not _may_speak(call) or is_acknowledgement(spoken(prompt)):
        return Reply(warnings=warnings)
    from afterword.api.searching import Reading
    from afterword.api.store import BEHIND, Patience
    from afterword.recall.retrieval import Audience

    seen, host = conversation.load(settings.state, call.session), call.workspace.caller.name
    own = call.session, sessions.name_of(host, call.session)
    told = [*seen.told, *(key.partition(" ")[0] for key in seen.ruled)]
    audience = Audience(settings.pack_items, settings.pack_tokens, *own, seen.shown, seen.files, told, host)
    patience = Patience(_LOCK_WAIT, min(call.until, time.monotonic() + 0.2), 1000)
    reading = Reading(
        call.workspace, patience, vectors=call.in_daemon, in_hook=True, id=call.recall_id, warnings=warnings
    )
    given = reading.recall(prompt, audience, warn=warn, search=search)

    def afterwards() -> None:
        if given.items:
            seen.shown += reading.found.digests
            conversation.save(settings.state, call.session, seen)

    chores = call.workspace if reading.has_chores or BEHIND in given.warnings else None
    notice = _notice(given.items) if settings.notice else ""
    return Reply(
        "", given.text, notice, given.warnings, [afterwards], partial(reading.record_pack, "prompt"), chores
    )


_RECALLS = {"SessionStart": "start", "UserPromptSubmit": "prompt", "PreToolUse": "edit"}
_HANDLERS: dict[str, Callable[[Call], Reply]] = {
    "SessionStart": _start,
    "UserPromptSubmit": _prompt,
    "PreToolUse": _before_tool,
    "Stop": _capture,
    "StopFailure": _capture,
    "SubagentStop": _capture,
    "PreCompact": _compact,
    "SessionEnd": _end,
}
