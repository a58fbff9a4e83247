"""Extracting the reports of other agents, and a host's summaries, from the host's words around them."""

import re
from collections.abc import Iterator

from afterword.core.text import blocks, is_acknowledgement
from afterword.hosts.records import Record, items, loaded, table, text_of

_MESSAGE = re.compile(
    r"<(teammate-message|cross-session-message|task-notification|subagent_notification)(?:\s[^<>]{0,2000})?>"
)
_AGENT_TOOLS = ("task", "agent", "invoke_agent")
_ONLY_LAUNCHED = ("Async agent launched", "Spawned successfully", "Background task started")
_TRAILER = re.compile(r"^(?:agentId: \w++ \(|<usage>|<task_metadata>)", re.M)
_TOOL_LINE = re.compile(r"^(?:\[Tool: \w++\].*|--- RESULT ---|\[Truncated.*)$", re.M)
_GEMINI_HEAD = re.compile(r".{0,200} finished\.\nTermination Reason: .*\nResult:\n")
_PREAMBLE = re.compile(
    r"This session is being continued from|Another language model started to solve|\[CONTEXT COMPACTION"
)
_SUMMARY = re.compile(r"^(?:Summary:|<summary>)$", re.M)
_CLOSING = re.compile(
    r"""^(?:If\ you\ need\ specific\ details\ from\ before
    |(?:Please\ c|C)ontinue\ the\ conversation\ from\ where
    |Recent\ messages\ are\ preserved|</summary>|---\ END\ OF\ CONTEXT\ SUMMARY)""",
    re.M | re.X,
)


def _inside(text: str, tag: str) -> str:
    return text.partition(f"<{tag}>")[2].rpartition(f"</{tag}>")[0]


def _completed(status: object) -> str:
    return text_of(table(status).get("completed"))


def in_prompt(text: str) -> Iterator[str]:
    """Yield what other agents said in a message that the host sent as the user's. A notice is left out."""
    for start, end, closed in blocks(text, _MESSAGE) if "<" in text else ():
        tag = _MESSAGE.match(text, start)
        assert tag
        body = text[tag.end() : end].rpartition("</")[0].strip() if closed else ""
        if tag[1] == "task-notification":
            body = _inside(body, "result")
        elif notice := loaded(body):
            body = _completed(notice.get("status"))
        if not is_acknowledgement(body):
            yield body


def in_result(tool: str, arguments: Record, output: str) -> list[str]:
    """Return the final reports in the result of a tool that runs subagents, or that waits for them."""
    if tool in _AGENT_TOOLS:
        if arguments.get("run_in_background") or output.startswith(_ONLY_LAUNCHED):
            return []
        head = _GEMINI_HEAD.match(output)
        report = _inside(output, "task_result") or output[head.end() if head else 0 :]
        return [_TRAILER.split(report, maxsplit=1)[0]]
    if tool == "taskoutput":
        head_text = output.partition("<output>")[0]
        is_final = "_agent</task_type>" in head_text and "<status>completed<" in head_text
        return [_TOOL_LINE.split(_inside(output, "output"))[-1]] if is_final else []
    if tool in ("wait", "wait_agent", "close_agent"):
        result = loaded(output)
        return [*map(_completed, (*table(result.get("status")).values(), result.get("previous_status")))]
    if tool == "delegate_task":
        return [text_of(each.get("summary")) for each in items(loaded(output).get("results"))]
    return []


def summary_in(text: str) -> str:
    """Return a compaction's summary, without its preamble, scratch notes or closing orders."""
    if _PREAMBLE.match(text):
        text = text.partition("\n")[2].strip() or text.partition("]")[2]
    if text.lstrip().startswith(("Analysis:", "<analysis>", "Summary:", "<summary>")):
        text = _SUMMARY.split(text, maxsplit=1)[-1]
    return _CLOSING.split(text, maxsplit=1)[0].strip()
