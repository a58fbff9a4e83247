"""A store as it is after a year: sessions cloned from real histories, memories, rulings and projects."""

import random
import re
import subprocess
import sys
import zlib
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from unittest.mock import patch

from msgspec.structs import replace

from afterword.core import files
from afterword.core.ids import stable_id
from afterword.core.records import Caller, Event
from afterword.core.times import iso, now
from afterword.gate import memories, tombstones
from afterword.gate.gate import Gate
from afterword.home.call import open_call
from afterword.vault import checkpoints, sessions
from afterword.vault.checkpoints import AUTOMATIC, Checkpoint
from afterword.vault.objects import Version
from afterword.vault.writer import Change

SESSIONS = 3000
SAVED = {"fact": 8000, "note": 3000, "decision": 1500, "doc": 700, "dead-end": 400, "checkpoint": 300,
         "rule": 60, "goal": 20, "preference": 20}  # fmt: skip
"""With a checkpoint and a summary for each session, these make 20,000 files."""
RULINGS = {"reject": 400, "erase": 300, "forget": 300}
PROJECTS = 20
_PERSON = Caller("person", "cli", "person")
_AGENT = Caller("agent", "mcp", "claude-code")
_LONG_WORD = re.compile(r"(?<= )[a-z]{7,}(?=[ .,])")
_SENTENCE = re.compile(r"(?<=[.\n] )[A-Z][\w ,`/'-]{30,200}\.(?= |\n)")


def originals(histories: Sequence[Path], home: Path) -> list[list[Event]]:
    """Return the events of each real session. They are imported into `home` the first time."""
    if not home.exists():
        command = [
            sys.executable,
            "-m",
            "afterword",
            "import",
            "transcripts",
            *map(str, histories),
            "--project",
            "all",
            "--yes",
        ]
        with patch.dict("os.environ", AFTERWORD_HOME=str(home), AFTERWORD_EMBEDDER="off"):
            subprocess.run(command, check=True, capture_output=True)
    call = open_call("python", "all", home)
    found = (list(sessions.events_in([path])) for path in sessions.paths(call.gates()[0].scope))
    return [events for events in found if events and events[0].at]


def _varied(text: str, lap: int) -> str:
    """Change some long words, so that a copy is not taken for a template or for a habit."""
    suffix = "".join("bcdfghjklm"[int(digit)] for digit in str(lap))
    return (
        _LONG_WORD.sub(lambda w: w[0] + suffix * (zlib.crc32(w[0].encode(), lap) % 2), text) if lap else text
    )


def _clone(events: Sequence[Event], name: str, lap: int, start: datetime) -> list[Event]:
    return [
        replace(
            each,
            id=stable_id("e", name, each.id),
            session=name,
            source_id=None,
            at=start + timedelta(seconds=10 * number),
            text=each.text if each.tool else _varied(each.text, lap),
        )
        for number, each in enumerate(events)
    ]


def add_sessions(gate: Gate, real: Sequence[list[Event]], numbers: range, most: int | None = None) -> None:
    """Store sessions, spread over the last year, with a journal entry for each turn as capture makes one."""
    with gate.open(_AGENT) as writer:
        entries = []
        for place, number in enumerate(numbers):
            start = now() - timedelta(days=1 + 364 * (1 - place / len(numbers)))
            events = _clone(real[number % len(real)][:most], f"s{number}", number // len(real), start)
            writer.append(sessions.name_of(events[0].host, events[0].session), events)
            entries += (writer.entry("events", count=1) for each in events if each.speaker == "user")
        writer.log(entries)


def sentences(real: Sequence[list[Event]]) -> Iterator[str]:
    """Yield the agents' sentences without end, and none twice."""
    texts = (each.text for events in real for each in events if each.speaker == "assistant" and not each.tool)
    found = sorted({sentence for text in texts for sentence in _SENTENCE.findall(text)})
    chance = random.Random(0)
    for lap in range(1000):
        chance.shuffle(found)
        yield from (f"{_varied(each, lap)[:-1]} in {chance.randrange(10**5):x}." for each in found)


def _text(kind: str, said: Iterator[str], *, is_automatic: bool) -> str:
    if kind != "checkpoint":
        return " ".join(next(said) for _ in range(6 if kind in ("doc", "summary") else 1))
    parts = Checkpoint(task=next(said), state=f"{next(said)} {next(said)}")
    lines = {} if is_automatic else {"next": next(said), "decided": (next(said),), "failed": (next(said),)}
    return checkpoints.render(replace(parts, **lines))


def add_memories(gate: Gate, caller: Caller, kind: str, count: int, said: Iterator[str]) -> list[str]:
    changes, is_automatic = [], caller.channel == AUTOMATIC
    for number in range(count):
        at = now() - timedelta(days=1 + 364 * (1 - number / count))
        fields = {"recorded": iso(at), "sources": [f"session:s{number}"] * is_automatic}
        fields["pinned"] = (kind == "fact" and number % 400 == 399) or None
        draft = memories.Draft(_text(kind, said, is_automatic=is_automatic), kind, "", fields)
        admitted = memories.compose(draft, caller)
        path = f"{kind}/{admitted.note.id}.md"
        changes.append(Change(admitted.note.id, Version(path, admitted.markdown), caller.trust, path))
    with gate.open(caller) as writer:
        writer.commit(changes)
    return [change.id for change in changes]


def add_rulings(gate: Gate, facts: Sequence[str], said: Iterator[str]) -> None:
    with gate.open(_PERSON) as writer:
        writer.commit([memories.removal(gate, id) for id in facts[: RULINGS["forget"]]])
        for op in ("reject", "erase"):
            writer.log(tombstones.entries_for(writer, op, "", [next(said) for _ in range(RULINGS[op])]))


def build(real: Sequence[list[Event]]) -> None:
    """Fill the vault. The current folder's project gets the year, and each of the others a week."""
    said = sentences(real)
    with patch.object(files, "flush_to_disk"):
        call = open_call("python", None)
        for number in range(1, PROJECTS):
            other = call.gate(call.in_project(f"side-{number}").project())
            add_sessions(other, real, range(5 * number, 5 * number + 5))
            add_memories(other, _AGENT, "fact", 20, said)
        gate = call.gate(call.project())
        add_sessions(gate, real, range(SESSIONS))
        for kind in ("checkpoint", "summary"):
            add_memories(gate, Caller("agent", AUTOMATIC, "claude-code"), kind, SESSIONS, said)
        ids = {kind: add_memories(gate, _AGENT, kind, count, said) for kind, count in SAVED.items()}
        add_rulings(gate, ids["fact"], said)
    call.home.close()


def grow(real: Sequence[list[Event]], times: int, most: int) -> None:
    """Multiply the sessions. Each new one has only its first `most` events."""
    call = open_call("python", None)
    with patch.object(files, "flush_to_disk"):
        add_sessions(call.gate(call.project()), real, range(SESSIONS, times * SESSIONS), most)
    call.home.close()
