"""A hook's answer, in the forms that several hosts share."""

from typing import NamedTuple

from afterword.hosts.payloads import PATH_KEYS
from afterword.hosts.records import Record, table


class Answer(NamedTuple):
    event: str = ""
    context: str = ""
    """For the model."""
    message: str = ""
    """For the person."""
    arguments: Record | None = None
    """To be set in the tool call, which is then wholly ours."""


def own_arguments(own: object, changed: Record) -> Record:
    """A host's own arguments with the changes, under the names that it uses."""
    own = table(own)
    path = next((key for key in PATH_KEYS if key in own), "file_path")
    return own | {path if key == "file_path" else key: value for key, value in changed.items()}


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
