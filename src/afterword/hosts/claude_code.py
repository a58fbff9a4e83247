"""Claude Code."""

import re
from collections.abc import Iterator
from pathlib import Path

from afterword.hosts import shells, wiring
from afterword.hosts.editing.json import rewrite_json
from afterword.hosts.editing.rewrite import Rewrite, drop_if_empty, member
from afterword.hosts.host import Env, Host
from afterword.hosts.records import Record, items, table, text_of
from afterword.hosts.transcript import Reader
from afterword.hosts.wiring import SERVER, Hook, Install
from afterword.model.records import Event
from afterword.model.settings import user_home
from afterword.model.text import FENCE
from afterword.vault import reading

NAME = "claude-code"
_ALLOW_RULE = f"mcp__{SERVER}"
_SKILL = re.compile(r"Base directory for this skill: .{0,500}[/\\]([^/\\\n]{1,100})$", re.M)
_TOKENS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens")
HOOKS = (
    Hook("SessionStart"),
    Hook("UserPromptSubmit"),
    Hook("Stop"),
    Hook("StopFailure"),
    Hook("SubagentStop"),
    Hook("PreCompact"),
    Hook("SessionEnd"),
    Hook("PreToolUse", "Edit|MultiEdit|Write|NotebookEdit"),
    Hook("PreToolUse", "Bash", "Bash(*afterword/memory*)"),
    # A filter does not see where output is sent, nor the path of a Grep or Glob.
    *(Hook("PreToolUse", "Bash", f"Bash({writer})") for writer in ("echo *", "printf *", "cat")),
    Hook("PreToolUse", "Grep|Glob"),
    Hook("PreToolUse", "Read", "Read(//**/.afterword/memory/**)"),
    Hook("PostToolUse", "Bash", "Bash(*afterword/memory*)"),
    Hook("PostToolUse", "Write", "Write(//**/afterword/memory-*)"),
    Hook("PostToolUseFailure", "Bash"),
)


class ClaudeReader(Reader):
    host = NAME

    @staticmethod
    def recognises(record: Record) -> bool:
        return ("sessionId" in record and "projectHash" not in record) or (
            record.get("type") in ("user", "assistant") and "message" in record
        )

    def opens_turn(self, record: Record) -> bool:
        content = table(record.get("message")).get("content")
        results = any(block.get("type") == "tool_result" for block in items(content))
        return record.get("type") == "user" and not results and not record.get("isMeta")

    def read(self, record: Record) -> Iterator[Event]:
        context, kind = self.context, record.get("type")
        context.session = context.session or text_of(record.get("sessionId"))
        context.cwd = context.cwd or text_of(record.get("cwd"))
        context.branch = text_of(record.get("gitBranch")) or context.branch
        if kind in ("user", "assistant"):
            context.agent = text_of(record.get("agentId"))
            yield from self._message(record, str(kind))
        elif kind in ("tool_use", "tool_result"):
            yield from self._tool(record, record)
        elif kind == "attachment":
            attachment = table(record.get("attachment"))
            if attachment.get("type") == "queued_command" and attachment.get("commandMode") == "prompt":
                yield from self.turn(record, "user", text_of(attachment.get("prompt")))
            elif f"<{FENCE}" in (text := text_of(attachment.get("content"))):
                self.injected(text)

    def _message(self, record: Record, speaker: str) -> Iterator[Event]:
        message = table(record.get("message"))
        content = message.get("content")
        self.spent(message.get("id") or record.get("uuid"), message.get("usage"), *_TOKENS)
        from_host = any(map(record.get, ("isMeta", "isCompactSummary", "isApiErrorMessage")))
        if not from_host and table(record.get("origin")).get("kind") != "task-notification":
            yield from self.turn(record, speaker, text_of(content))
        elif not record.get("sourceToolUseID") and (skill := _SKILL.match(text_of(content))):
            yield self._event(record, "user", skill[1], tool="Skill")  # the person typed /name
        for block in items(content):
            yield from self._tool(record, block)

    def _tool(self, record: Record, block: Record) -> Iterator[Event]:
        if block.get("type") == "tool_use":
            self.call(record, block.get("id"), block.get("name"), table(block.get("input")))
        elif block.get("type") == "tool_result":
            output = text_of(block.get("content") or block.get("output"))
            yield from self.outcome(block.get("tool_use_id"), output, failed=bool(block.get("is_error")))


def _folder(env: Env) -> Path:
    return Path(env.get("CLAUDE_CONFIG_DIR") or user_home(env) / ".claude")


def _wire(env: Env, install: Install | None) -> list[Rewrite]:
    def settings(values: Record) -> None:
        command = install.command(NAME) if install else None
        shell = {"shell": "powershell"} if command and shells.needs_powershell(command) else {}
        wiring.set_hooks(values, HOOKS, command, **shell)
        allowed = table(values.get("permissions")).get("allow")
        has_rule = isinstance(allowed, list) and _ALLOW_RULE in allowed
        if install and install.allow_tools and not has_rule:
            member(member(values, "permissions", dict), "allow", list).append(_ALLOW_RULE)
        elif not install and has_rule:
            values["permissions"]["allow"].remove(_ALLOW_RULE)
            drop_if_empty(values["permissions"], "allow")
            drop_if_empty(values, "permissions")

    server = {"type": "stdio", **install.server()} if install else None
    state = Path(env.get("CLAUDE_CONFIG_DIR") or user_home(env)) / ".claude.json"
    return [
        rewrite_json(_folder(env) / "settings.json", settings),
        rewrite_json(state, lambda values: wiring.set_server(values, "mcpServers", server)),
    ]


def _translate(payload: Record, env: Env) -> Record:
    if "cursor_version" in payload or "conversation_id" in payload:  # Cursor fires these as well as its own
        return {"hook_event_name": ""}
    # The folder that the session started in, wherever its shell has wandered since.
    return payload | {
        "cwd": env.get("CLAUDE_PROJECT_DIR") or payload.get("cwd"),
        "shell_cwd": payload.get("cwd"),
    }


HOST = Host(
    name=NAME,
    title="Claude Code",
    program="claude",
    folder=_folder,
    history=lambda env: map(Path, reading.walk(_folder(env) / "projects", (".jsonl",))),
    reader=ClaudeReader,
    wire=_wire,
    commands=lambda env: wiring.hook_commands(_folder(env) / "settings.json"),
    translate=_translate,
    skills=".claude/skills",
    output_bytes=28_000,
)
