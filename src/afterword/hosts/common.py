"""The common form of events and tool calls, which is Claude Code's. Each other host translates to it.

An event may also have `said`: records to capture, from a host whose transcript can't be relied on.
"""

import re
from typing import Any, NamedTuple

Record = dict[str, Any]
AFTER_EDIT = "PostEdit"
"""Where a host takes no text before an edit, the memories about its file come after."""
PROBE = "AfterwordProbe"
EDITS = ("Edit", "Write", "apply_patch")
_NAMES = {
    "Bash": ("bash", "run_shell_command", "terminal", "shell", "exec"),
    "Read": ("read", "read_file"),
    "Grep": ("grep", "grep_search"),
    "Edit": ("edit", "replace", "patch", "strreplace"),
    "Write": ("write", "write_file"),
    "Skill": ("skill", "activate_skill", "skill_view"),
}
_COMMON = {own: name for name, owns in _NAMES.items() for own in owns}
_OURS = re.compile(r"(?:mcp_|MCP:)?afterword_{1,2}(\w+)")
_PATHS = ("filePath", "path", "file_path")


class Answer(NamedTuple):
    event: str = ""
    context: str = ""
    """For the model."""
    message: str = ""
    """For the person."""
    arguments: Record | None = None
    """To be set in the tool call, which is then wholly ours."""


def common_call(name: object, arguments: object) -> tuple[str, Record]:
    name, arguments = str(name or ""), arguments if isinstance(arguments, dict) else {}
    if ours := _OURS.fullmatch(name):
        return f"mcp__afterword__{ours[1]}", arguments
    name = _COMMON.get(name.lower(), name)
    if name == "Skill":
        return name, {"skill": arguments.get("name")}
    if name in ("Read", *EDITS):
        rest = {key: value for key, value in arguments.items() if key not in _PATHS}
        return name, rest | {"file_path": next(filter(None, map(arguments.get, _PATHS)), "")}
    return name, arguments


def own_arguments(own: object, changed: Record) -> Record:
    """A host's own arguments with the changes, under the names that it uses."""
    own = own if isinstance(own, dict) else {}
    path = next((key for key in _PATHS if key in own), "file_path")
    return own | {path if key == "file_path" else key: value for key, value in changed.items()}


def before_tool(name: object, arguments: object, id: object = None) -> Record:
    name, arguments = common_call(name, arguments)
    event = "PreToolUse" if name in ("Bash", "Read") else ""
    return {"hook_event_name": event, "tool_name": name, "tool_input": arguments, "tool_use_id": id}


def after_tool(name: object, arguments: object, output: str, id: object = None, *, failed: bool) -> Record:
    call = before_tool(name, arguments, id)
    if call["tool_name"] != "Bash":
        return call | {"hook_event_name": AFTER_EDIT if call["tool_name"] in EDITS and not failed else ""}
    if failed:
        return call | {"hook_event_name": "PostToolUseFailure", "error": output}
    return call | {"hook_event_name": "PostToolUse", "tool_response": output}


def as_it_is(payload: Record, env: object) -> Record:
    return payload


def for_claude(payload: Record, answer: Answer) -> Record:
    """Codex discards a reply that has any other key."""
    own: Record = {"additionalContext": answer.context} if answer.context else {}
    if answer.arguments:
        own |= {
            "permissionDecision": "allow",
            "updatedInput": own_arguments(payload.get("tool_input"), answer.arguments),
        }
    reply: Record = {"systemMessage": answer.message} if answer.message else {}
    return reply | ({"hookSpecificOutput": {"hookEventName": answer.event, **own}} if own else {})


def for_plugin(own: object, answer: Answer) -> Record:
    """`own` are the arguments of the tool call, if there is one."""
    arguments = answer.arguments and own_arguments(own, answer.arguments)
    parts = {"context": answer.context, "systemMessage": answer.message, "args": arguments}
    return {name: value for name, value in parts.items() if value}
