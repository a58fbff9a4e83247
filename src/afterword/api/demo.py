"""Sample sessions, fed through the real hook into a throwaway home."""

import json
import os
import subprocess
import tempfile
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from afterword import wire
from afterword.api.setup import executable
from afterword.hosts.wiring import HOOK
from afterword.model.errors import AfterwordError
from afterword.model.results import Progress
from afterword.model.times import iso, now

_SESSIONS = (
    (
        "Background jobs keep vanishing when the cache box restarts.",
        "The job queue is in Redis, with no persistence. I moved the queue to Postgres, so a job commits "
        "in the same transaction as its order. The worker polls the jobs table with SKIP LOCKED.",
    ),
    (
        "Invoice totals are off by a cent for some customers.",
        "Tax was rounded on each line as a float. Amounts are now integer cents, and tax is rounded once for "
        "each invoice.",
    ),
    (
        "Staging deploys go through scripts/ship.sh, and never on a Friday.",
        "Understood. I added that rule to the release checklist.",
    ),
)
_PROMPTS = (
    "Should the email worker put its jobs in a Redis queue?",
    "Make the logo on the login page larger.",
)


@dataclass(frozen=True, slots=True)
class Asked:
    prompt: str
    text: str


@dataclass(frozen=True, slots=True)
class Demo:
    sessions: list[str]
    prompts: list[Asked]


def run(progress: Progress) -> Demo:
    with tempfile.TemporaryDirectory(prefix="afterword-demo-") as folder:
        (shop := Path(folder, "shop")).mkdir()
        env = {
            name: value
            for name, value in wire.forwarded(os.environ).items()
            if name in ("PATH", "SYSTEMROOT")
        }
        env |= {"HOME": folder, "AFTERWORD_HOME": str(Path(folder, "home"))}
        env |= {"AFTERWORD_DAEMON": "off", "AFTERWORD_HOOK_SECONDS": "30"}

        def hook(host: str, event: str, session: str, **fields: str) -> str:
            payload = json.dumps(
                {"hook_event_name": event, "session_id": session, "cwd": str(shop), **fields}
            )
            done = subprocess.run(
                [executable(HOOK), host], input=payload.encode(), env=env, capture_output=True
            )
            reply = json.loads(done.stdout or "{}")
            if "hookSpecificOutput" not in reply and "systemMessage" in reply:
                raise AfterwordError(f"the hook failed. {reply['systemMessage']}")
            return str(reply.get("hookSpecificOutput", {}).get("additionalContext", ""))

        for number, turns in enumerate(_SESSIONS, 1):
            transcript = Path(folder, f"{number}.jsonl")
            transcript.write_text(_transcript(turns, days_ago=10 - 2 * number))
            hook("claude-code", "Stop", f"sample-{number}", transcript_path=str(transcript))
            progress("Capturing", number, len(_SESSIONS))
        asked = [
            Asked(prompt, hook("codex", "UserPromptSubmit", "later", prompt=prompt)) for prompt in _PROMPTS
        ]
    return Demo([turns[0] for turns in _SESSIONS], asked)


def _transcript(turns: tuple[str, str], days_ago: int) -> str:
    at = iso(now() - timedelta(days_ago))
    return "".join(
        json.dumps({"type": role, "timestamp": at, "message": {"role": role, "content": text}}) + "\n"
        for role, text in zip(("user", "assistant"), turns, strict=True)
    )
