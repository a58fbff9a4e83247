"""A hook's answer, and its conversion to the reply formats that several hosts share."""

from typing import NamedTuple

from afterword.hosts.payloads import PATH_KEYS
from afterword.hosts.records import Record, table


class Answer(NamedTuple):
    """What a handler has to say, before it is put in a host's format."""

    event: str = ""
    context: str = ""
    """The text for the agent."""
    message: str = ""
    """The text for the person."""
    arguments: Record | None = None
    """New arguments for the tool call. The call then does only Afterword's work, so it may be allowed."""


def own_arguments(own: object, changed: Record) -> Record:
    """Return a tool call's own arguments with `changed` applied, under the names that its host uses."""
    own = table(own)
    path = next((key for key in PATH_KEYS if key in own), "file_path")
    return own | {path if key == "file_path" else key: value for key, value in changed.items()}


def for_claude(payload: Record, answer: Answer) -> Record:
    """Return the reply in Claude Code's format. Codex shares it, and discards a reply with any other key."""
    own: Record = {"additionalContext": answer.context} if answer.context else {}
    if answer.arguments:
        arguments = own_arguments(payload.get("tool_input"), answer.arguments)
        own |= {"permissionDecision": "allow", "updatedInput": arguments}
    reply: Record = {"systemMessage": answer.message} if answer.message else {}
    return reply | ({"hookSpecificOutput": {"hookEventName": answer.event, **own}} if own else {})


def for_plugin(own: object, answer: Answer) -> Record:
    """Return the reply for one of Afterword's plug-ins. `own` holds the tool call's arguments, if any."""
    arguments = answer.arguments and own_arguments(own, answer.arguments)
    parts = {"context": answer.context, "systemMessage": answer.message, "args": arguments}
    return {name: value for name, value in parts.items() if value}
