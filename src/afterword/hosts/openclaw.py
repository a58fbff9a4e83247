"""OpenClaw: its plug-in and settings.

Its messages have pi's format. Where it keeps them differs by release, so its hooks supply them.
"""

import json
from pathlib import Path

from afterword.core.settings import user_home
from afterword.hosts import payloads, plug_ins, replies, wiring
from afterword.hosts.editors.json import rewrite_json
from afterword.hosts.editors.rewrite import Rewrite, drop_if_empty, member
from afterword.hosts.host import Env, Host
from afterword.hosts.pi import PiReader
from afterword.hosts.records import Record, items, table, text_of
from afterword.hosts.replies import Answer
from afterword.hosts.wiring import SERVER, Install

NAME = "openclaw"
_EVENTS = {
    "session_start": "SessionStart",
    "before_prompt_build": "UserPromptSubmit",
    "agent_end": "Stop",
    "before_compaction": "PreCompact",
    "session_end": "SessionEnd",
}
_SHARED_CHATS = (":group:", ":channel:")
_FILES = {
    "package.json": {"name": SERVER, "type": "module", "openclaw": {"extensions": ["./index.js"]}},
    "openclaw.plugin.json": {
        "id": SERVER,
        "configSchema": {"type": "object"},
        "activation": {"onStartup": True},
    },
}


class OpenClawReader(PiReader):
    host = NAME


def _translate(payload: Record, env: Env) -> Record:
    name = text_of(payload.get("hook_event_name"))
    event = table(payload.get("event"))
    context = table(payload.get("context"))
    place = {
        "session_id": context.get("sessionId") or context.get("sessionKey") or "main",
        "cwd": context.get("workspaceDir") or str(_folder(env) / "workspace"),
    }
    if context.get("trigger") == "heartbeat":
        return {"hook_event_name": ""}
    place[payloads.FOR_OTHERS] = _is_shared(context)
    call = event.get("toolName"), event.get("params")
    if name == "before_tool_call":
        return place | payloads.before_tool(*call, event.get("toolCallId"))
    if name == "after_tool_call":  # this event takes no reply, so only a write to the mount needs handling
        done = payloads.after_tool(*call, "", event.get("toolCallId"), failed=bool(event.get("error")))
        return place | (done if done["hook_event_name"] == "PostToolUse" else {"hook_event_name": ""})
    messages = items(event.get("messages")) if name == "agent_end" else []
    last = max((place for place, each in enumerate(messages) if each.get("role") == "user"), default=0)
    said = [{"message": each, "timestamp": each.get("timestamp")} for each in messages[last:]]
    fields = {"hook_event_name": _EVENTS.get(name, ""), "prompt": event.get("prompt"), "source": "resume"}
    return place | fields | {"said": said} if name else {}


def _reply(payload: Record, answer: Answer) -> Record:
    """Return the plug-in's reply. The MCP server can't tell chats apart, so this guards its tools."""
    event = table(payload.get("event"))
    if _is_shared(table(payload.get("context"))) and SERVER in text_of(event.get("toolName")):
        return {"refusal": payloads.NOT_FOR_OTHERS}
    return replies.for_plugin(event.get("params"), answer)


def _is_shared(context: Record) -> bool:
    return any(kind in text_of(context.get("sessionKey")) for kind in _SHARED_CHATS)


def _folder(env: Env) -> Path:
    return Path(env.get("OPENCLAW_STATE_DIR") or user_home(env) / ".openclaw")


def _plugin(env: Env) -> Path:
    return _folder(env) / "extensions" / SERVER / "index.js"


def _wire(env: Env, install: Install | None) -> list[Rewrite]:
    def settings(values: Record) -> None:
        entry = {"enabled": True, "hooks": {"allowConversationAccess": True}} if install else None
        server = install.server(NAME) if install else None
        for parent, key, own in (("plugins", "entries", entry), ("mcp", "servers", server)):
            if own or SERVER in table(table(values.get(parent)).get(key)):
                wiring.set_server(member(values, parent, dict), key, own)
                drop_if_empty(values, parent)

    texts = {name: json.dumps(values, indent=2) + "\n" if install else "" for name, values in _FILES.items()}
    return [
        plug_ins.forwarder(_plugin(env), NAME, install),
        *(plug_ins.own_file(_plugin(env).with_name(name), text) for name, text in texts.items()),
        rewrite_json(_folder(env) / "openclaw.json", settings, takes_comments=True),
    ]


HOST = Host(
    name=NAME,
    title="OpenClaw",
    program="openclaw",
    folder=_folder,
    history=lambda env: sorted(_folder(env).glob("agents/*/sessions/*.jsonl")),
    reader=OpenClawReader,
    wire=_wire,
    commands=lambda env: plug_ins.commands(_plugin(env)),
    translate=_translate,
    reply=_reply,
    by_text=True,
    advice="Restart OpenClaw's gateway, so that it loads the plug-in.",
)
