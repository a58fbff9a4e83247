"""Records of Codex's transcripts, in the form that its older versions write."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

from support import write_lines

START = datetime(2026, 3, 1, tzinfo=UTC)


def meta(id, **fields):
    return {"type": "session_meta", "payload": {"id": id, "cwd": str(Path.cwd()), **fields}}


def message(role, text):
    return {
        "type": "response_item",
        "payload": {"type": "message", "role": role, "content": [{"text": text}]},
    }


def notice(kind, **fields):
    return {"type": "event_msg", "payload": {"type": kind, **fields}}


def call(name, output, id="c1", **arguments):
    made = {"type": "function_call", "name": name, "call_id": id, "arguments": json.dumps(arguments)}
    result = {"type": "function_call_output", "call_id": id, "output": output}
    return [{"type": "response_item", "payload": each} for each in (made, result)]


def rollout(name, *records, step=2):
    """Write a transcript where Codex keeps them, with `step` seconds between its records."""
    timed = [
        {"timestamp": (START + timedelta(seconds=step * number)).isoformat()} | record
        for number, record in enumerate(records)
    ]
    return write_lines(Path.home() / ".codex/sessions" / f"rollout-{name}.jsonl", timed)
