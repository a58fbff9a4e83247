"""Codex."""

import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from afterword.hosts import wiring
from afterword.hosts.editing.json import rewrite_json
from afterword.hosts.editing.rewrite import Rewrite
from afterword.hosts.editing.toml import rewrite_table
from afterword.hosts.host import Env, Host
from afterword.hosts.records import Record, loaded, table, text_of
from afterword.hosts.transcript import Context, Reader
from afterword.hosts.wiring import SERVER, Hook, Install
from afterword.model.records import Event
from afterword.model.settings import user_home
from afterword.model.text import FENCE
from afterword.vault import reading

NAME = "codex"
# Any change here makes every user approve the hooks again.
HOOKS = (
    Hook("SessionStart"),
    Hook("UserPromptSubmit"),
    Hook("Stop"),
    Hook("SubagentStop"),
    Hook("PreCompact"),
    Hook("SessionEnd", timeout=3),
    Hook("PreToolUse", "Bash|apply_patch"),
    Hook("PostToolUse", "Bash"),
)
_SPEAKERS = {
    "UserMessage": "user",
    "AgentMessage": "assistant",
    "user_message": "user",
    "agent_message": "assistant",
}
_CALLS = ("function_call", "custom_tool_call", "tool_call")
_OUTPUTS = ("function_call_output", "custom_tool_call_output", "tool_result", "function_result")
_FILE_URL = re.compile(r"^file://(?:/(?=[A-Za-z]:))?")
_EXIT_CODE = re.compile(r"(?:[Ee]xit code:|exited with code) (-?\d+)")


class CodexReader(Reader):
    """Current versions number their records and log each item once it is complete.

    Older ones log only the model's raw input and output, and each message a second time for the screen.
    """

    host = NAME

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._last: dict[str, str] = {}

    @staticmethod
    def recognises(record: Record) -> bool:
        return (
            "payload" in record or ("role" in record and "message" not in record) or "record_type" in record
        )

    def opens_turn(self, record: Record) -> bool:
        return table(record.get("payload")).get("type") == "task_started" or (
            "ordinal" not in record and self._speaker(record) == "user" and "user" not in self._last
        )

    @staticmethod
    def _speaker(record: Record) -> str:
        payload = table(record.get("payload")) or record
        shown = _SPEAKERS.get(text_of(payload.get("type"))) if record.get("type") == "event_msg" else None
        return shown or text_of(payload.get("role"))

    def read(self, record: Record) -> Iterator[Event]:
        payload = table(record.get("payload")) or record
        kind, speaker = payload.get("type"), self._speaker(record)
        text = text_of(payload.get("content") or payload.get("message"))
        if record.get("type") == "session_meta":
            self._meta(payload)
        elif kind == "item_completed":
            yield from self._item(record, table(payload.get("item")))
        elif kind == "token_count":
            self.spent("all so far", table(payload.get("info")).get("total_token_usage"), "total_tokens")
        elif speaker == "developer" and f"<{FENCE}" in text:
            self.injected(text)
        elif "ordinal" in record:
            return
        elif speaker in ("user", "assistant"):
            yield from self._message(record, speaker, text)
        elif kind in _CALLS:
            raw = payload.get("arguments") or payload.get("input")
            name = payload.get("name") or table(payload.get("function")).get("name")
            self.call(record, payload.get("call_id"), name, loaded(raw) or {"command": text_of(raw)})
        elif kind in _OUTPUTS:
            yield from self._output(payload)

    def _meta(self, meta: Record) -> None:
        context, git, id = self.context, table(meta.get("git")), text_of(meta.get("id"))
        if context.cwd and context.remote:  # a fork repeats its parent's
            return
        root = text_of(meta.get("session_id") or meta.get("parent_thread_id")) or id
        if context.session in ("", root):
            context.session, context.agent = root, context.agent or (id if id != root else "")
        context.cwd = context.cwd or text_of(meta.get("cwd"))
        context.remote, context.branch = text_of(git.get("repository_url")), text_of(git.get("branch"))

    def _message(self, record: Record, speaker: str, text: str) -> Iterator[Event]:
        for event in self.turn(record, speaker, text):
            if self._last.get(speaker) != event.text:
                self._last = {speaker: event.text}
                yield event

    def _item(self, record: Record, item: Record) -> Iterator[Event]:
        kind = text_of(item.get("type"))
        output = text_of(item.get("aggregated_output") or item.get("stderr"))
        if kind in _SPEAKERS:
            yield from self._message(record, _SPEAKERS[kind], text_of(item.get("content")))
        elif kind == "CommandExecution":
            folder = unquote(_FILE_URL.sub("", text_of(item.get("cwd"))))
            self.call(record, "", "Bash", {"command": item.get("command"), "workdir": folder})
        elif kind == "FileChange":
            changes = table(item.get("changes"))
            self.call(record, "", "apply_patch", {"changes": changes}, list(changes))
        elif kind == "McpToolCall":
            self.call(
                record, "", f"mcp__{item.get('server')}__{item.get('tool')}", table(item.get("arguments"))
            )
            output = text_of(table(item.get("result")).get("content"))
        failed = bool(item.get("exit_code")) or item.get("status") in ("failed", "declined")
        yield from self.outcome("", output, failed=failed)

    def _output(self, payload: Record) -> Iterator[Event]:
        raw = payload.get("output") or payload.get("result")
        result = loaded(raw)
        output = text_of(result.get("output") or result.get("stderr")) or text_of(raw)
        code = table(result.get("metadata")).get("exit_code") or result.get("exitCode")
        stated = None if result else _EXIT_CODE.search(output, 0, 200)
        yield from self.outcome(
            payload.get("call_id"), output, failed=bool(code or (stated and stated[1] != "0"))
        )


def _folder(env: Env) -> Path:
    return Path(env.get("CODEX_HOME") or user_home(env) / ".codex")


def _wire(env: Env, install: Install | None) -> list[Rewrite]:
    command = install.command(NAME) if install else None
    hooks = rewrite_json(_folder(env) / "hooks.json", lambda found: wiring.set_hooks(found, HOOKS, command))
    config = _folder(env) / "config.toml"
    return [hooks, rewrite_table(config, "mcp_servers", SERVER, lambda entry: _server(entry, install))]


def _server(entry: Record, install: Install | None) -> Record:
    if not install:
        return {}
    ours = install.server() | {"env": table(entry.get("env")) | install.env}
    return entry | ours | ({"default_tools_approval_mode": "approve"} if install.allow_tools else {})


HOST = Host(
    name=NAME,
    title="Codex",
    program="codex",
    folder=_folder,
    history=lambda env: map(Path, reading.walk(_folder(env) / "sessions", (".jsonl",))),
    reader=CodexReader,
    wire=_wire,
    commands=lambda env: wiring.hook_commands(_folder(env) / "hooks.json"),
    skills=".agents/skills",
    advice="Codex runs no hook until you approve it: start `codex` and trust them at 'Hooks need review'.",
)
