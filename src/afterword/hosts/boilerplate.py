"""Telling what was said in a turn from what its host wrapped around it."""

import re

from afterword.core.text import FENCE, blocks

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
_IDE_HEADINGS = (
    "# Context from my IDE",
    "# Files mentioned by the user",
    "# In app browser",
    "# Selected text",
)
_REQUEST = re.compile(r"^#{1,3} My request(?: for [\w ]{1,30})?:", re.M)
_DATA = re.compile(r"data:[\w.+-]{1,50}/[\w.+-]{1,100}(?:;[\w=.-]{1,50}){0,3};base64,[A-Za-z0-9+/=]{100,}+")
_FROM_OTHERS = re.compile(
    r"^<(teammate-message|cross-session-message|task-notification|skill(?= name=))(?:\s[^<>]{0,2000})?>", re.M
)
_AFTER_A_NOTIFICATION = re.compile(
    r"\s*+(?:Read the output file to retrieve the result|Full transcript available at): .*"
)
_FROM_THE_HOST = re.compile(
    r"""Operation\ stopped\ by\ hook|\w{1,30}\ (?:hook\ feedback|operation\ blocked\ by\ hook):
    |(?:Another\ Claude|A\ peer)\ session\ sent\ a\ message|Unknown\ (?:skill|slash\ command):\ \S++\s*+$
    |This\ session\ is\ being\ continued\ from\ a\ previous|Another\ language\ model\ started\ to\ solve
    |Warning:\ (?:apply_patch\ was\ requested\ via|The\ maximum\ number\ of\ unified\ exec)
    |<(?:user_action|bash-input)>|\[(?:SYSTEM|System|IMPORTANT):\ (?:Background\ process|Continue\ now)""",
    re.X,
)
AFTER_A_PLAN = "If you need specific details from before exiting plan mode"
_PLAN_TRAILER = re.compile(f"^{AFTER_A_PLAN}.*", re.M)
_COMMAND = re.compile(r"<command-(name|args)>([^<]*+(?:<(?!/?command-)[^<]*+)*+)</command-\1>")


def spoken(text: str) -> str:
    """Return a prompt without what the host, another agent or Afterword put there."""
    if text.lstrip().startswith(_IDE_HEADINGS):  # with no heading for the request, all of it is kept
        text = _REQUEST.split(text, maxsplit=1)[-1]
    text = answered(_PLAN_TRAILER.sub("", _without_others(text)))
    return "" if _FROM_THE_HOST.match(text) else text


def answered(text: str) -> str:
    """Return an agent's turn without the host's or Afterword's blocks, and without encoded files."""
    return _without_blocks(_DATA.sub("[data]", text))


def text_for_id(text: str) -> str:
    """Return the text from which a turn's id is made.

    Rulings name ids, so this must go on giving the same text for the same record, however `spoken` improves.
    """
    if text.startswith("# Context from my IDE"):
        text = text.partition(_IDE_REQUEST)[2]
    return _without_blocks(text)


def _without_others(text: str) -> str:
    """Return the text without the blocks that hold other agents' messages or a skill's text."""
    kept, position = [], 0
    for start, end, closed in blocks(text, _FROM_OTHERS) if "<" in text else ():
        if closed:
            kept.append(text[position:start])
            trailer = _AFTER_A_NOTIFICATION.match(text, end)
            position = trailer.end() if trailer else end
    return "".join(kept) + text[position:]


def _without_blocks(text: str) -> str:
    """Return the text without the blocks that a host or Afterword added. A tag that is only mentioned stays.

    Codex puts its blocks before anything that was typed, so later ones are the person's own.
    """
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
