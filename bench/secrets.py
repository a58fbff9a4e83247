"""Redaction: how many secrets it catches, how much harmless text it masks, and how its time grows.

A file of cases has one case on each line. `«…»` goes round each secret, and a line without one is harmless.
`⏎` stands for a line break. `¦` is dropped, and is there to break a vendor's prefix, so that no scanner takes
the file for a leak. Empty lines, and lines that start with `##`, are skipped.
"""

import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from afterword import Memory
from afterword.core.ids import random_id
from afterword.gate.redaction import MARK, redact
from afterword.home.call import open_call
from afterword.vault import sessions
from bench.report import table

FOLDER = Path(__file__).parent / "secret-cases"
"""Models wrote both files. Tune on `open`; nobody who changes the product may read `unseen`."""
_SECRET = re.compile("«(.*?)»", re.S)
_PIECE = 5
_SIZES = (25_000, 50_000, 100_000, 200_000)
HOSTILE = (
    "a", "A1", "a1 ", "aB1! ", " ", "\n", "/", "/var/", "<private>", "<private ", "`<private>` ",
    "</private>", "://a:", "://a:b@", "a@b.cc:", "password=", "password ", "password is ", 'password="',
    "password(", "key ", "key=", "KEY_A_", "pwd=a(", "token: '", "cookie: a=", "<secret>", "eyJa", "sk-",
    "bearer ", "curl ", "mysql ", "a login ", "echo secret ", "a:5432:", "$2a$",
    "-----BEGIN PRIVATE" " KEY-----", "login aB1c2D3e ", "login aB1c2D3e\n", "“password",
)  # fmt: skip
"""Each of these, repeated, makes some pattern start again and again."""
_FIRST_CALL = """import time, afterword.core.records, afterword.core.text
started = time.process_time()
from afterword.gate.redaction import redact
redact({!r})
print(1000 * (time.process_time() - started))"""


class Case(NamedTuple):
    text: str
    secrets: list[str]
    surroundings: str

    def is_caught_in(self, output: str) -> bool:
        """Return whether no five characters in a row are left of any secret.

        A long one may keep its first third, up to 16 characters, which is where a vendor's prefix is.
        """
        for secret in self.secrets:
            start = min(len(secret) // 3, 16) if len(secret) >= 20 else 0
            pieces = (secret[at : at + _PIECE] for at in range(start, max(len(secret) - _PIECE, 0) + 1))
            if any(output.replace(MARK, "\0").count(each) > self.surroundings.count(each) for each in pieces):
                return False
        return True


def cases_of(name: str) -> Iterator[Case]:
    for line in (FOLDER / f"{name}.txt").read_text(encoding="utf-8").splitlines():
        if line.strip() and not line.startswith("##"):
            marked = line.replace("¦", "").replace("⏎", "\n")
            yield Case(_SECRET.sub(r"\1", marked), _SECRET.findall(marked), _SECRET.sub("\0", marked))


def score(name: str, masked: Callable[[str], str] = redact) -> dict[str, float | str]:
    cases = list(cases_of(name))
    caught = [case.is_caught_in(masked(case.text)) for case in cases if case.secrets]
    changed = [masked(case.text) != case.text for case in cases if not case.secrets]
    return {
        "secrets caught": f"{sum(caught)} of {len(caught)}",
        "share": sum(caught) / len(caught),
        "look-alikes masked": f"{sum(changed)} of {len(changed)}",
    }


def _masked_lines(folder: Path, part: str) -> tuple[int, list[str]]:
    """Return how many lines are stored of a part of a history, and those of them that have a mask."""
    transcripts = sorted(folder.rglob("*.jsonl"), key=lambda path: path.name)
    cut = len(transcripts) * 2 // 3
    with Memory(name := random_id("secrets-")) as memory:
        memory.import_transcripts(*(transcripts[:cut] if part == "open" else transcripts[cut:]))
    home = open_call("python", None).home
    events = sessions.events_in(sessions.paths(home.gate(home.projects.require(name)).scope))
    texts = (text for each in events for text in (each.text, each.error, each.change, each.about))
    lines = [line for text in texts for line in text.splitlines() if line.strip()]
    return len(lines), [line for line in lines if MARK in line]


def _seconds(piece: str, size: int) -> float:
    text, started = piece * (size // len(piece)), time.process_time()
    redact(text)
    return time.process_time() - started


def _first_call(text: str) -> float:
    return min(
        float(subprocess.check_output([sys.executable, "-c", _FIRST_CALL.format(text)])) for _ in range(5)
    )


def run(histories: Sequence[Path], work: Path, part: str) -> None:
    table("Secrets", {name: score(name) for name in ("open", "unseen") if (FOLDER / f"{name}.txt").exists()})
    found = {folder.name: _masked_lines(folder, part) for folder in histories}
    if found:
        rows = {
            name: {"lines": lines, "with a mask": str(len(masked))} for name, (lines, masked) in found.items()
        }
        table(f"Histories, {part} part", rows)
        sheet = work / f"masked-{part}.txt"
        sheet.write_text("".join(f"{line}\n" for _, masked in found.values() for line in masked), "utf-8")
        print(f"\nThe masked lines are in {sheet}.")
    times = {repr(piece): {f"{size:,}": _seconds(piece, size) for size in _SIZES} for piece in HOSTILE}
    slowest = sorted(times, key=lambda piece: -max(times[piece].values()))[:5]
    table("Seconds for the slowest hostile texts, by characters", {piece: times[piece] for piece in slowest})
    prompts = {
        "a plain prompt": "Why do jobs vanish?",
        "one with a secret": "Log in with the password Vx7mQ2rLp9",
    }
    table("Import and first call", {name: {"ms": _first_call(text)} for name, text in prompts.items()})
