"""Telling what was said in a turn from what its host wrapped around it."""

import re

from afterword.model.text import FENCE, blocks

_BOILERPLATE = re.compile(
    rf"""<({FENCE}|system-reminder|task-notification|local-command-\w+|bash-stdout|bash-stderr|command-message
    |hook_context|session_context|memory-context
    |user-prompt-submit-hook|ide_opened_file|ide_selection|(?P<leading>environment_context|user_instructions
    |hook_prompt|turn_aborted|subagent_notification|user_shell_command|skill(?=>\s*<name>[^<]*</name>\s*<path>))
    )(?:\s[^<>]{{0,200}})?>""",
    re.X,
)
_NOT_TYPED = (
    "[Request interrupted",
    "# AGENTS.md instructions",
    "Caveat: The messages below",
    "[SYSTEM NOTIFICATION",
    "Review the conversation above and",
)
_IDE_REQUEST = "## My request for Codex:"
_COMMAND = re.compile(r"<command-(name|args)>([^<]*+(?:<(?!/?command-)[^<]*+)*+)</command-\1>")


def spoken(text: str) -> str:
    """Without what the host, or we, put there. A tag that is only mentioned stays.

    Codex puts its blocks before anything that was typed, so later ones are the person's own.
    """
    if text.startswith("# Context from my IDE"):
        text = text.partition(_IDE_REQUEST)[2]
    if text.rstrip().endswith("</user_query>") and "<user_query>" in text:  # as Cursor wraps it
        text = text.partition("<user_query>")[2].rpartition("</user_query>")[0]
    if "<" in text:
        kept, position, looked, begun = [], 0, 0, False
        for start, end, closed in blocks(text, _BOILERPLATE):
            tag = _BOILERPLATE.match(text, start)
            assert tag
            begun = begun or bool(text[looked:start].strip())
            cut_short = tag[1] == FENCE and text[start - 1 : start] in ("", "\n")
            if (closed or cut_short) and not (tag["leading"] and begun):
                kept.append(text[position:start])
                position = end
            looked = end
        text = "".join(kept) + text[position:]
        if text.lstrip().startswith("<command-"):
            command = dict(_COMMAND.findall(text))
            text = f"{command.get('name', '')} {command['args']}" if command.get("args", "").strip() else ""
    return "" if text.lstrip().startswith(_NOT_TYPED) else text.strip()
