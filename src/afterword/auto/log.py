"""`auto-log.md`, which has a line for each thing done unasked. It also tells when a job last ran."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

from afterword.core import files
from afterword.core.errors import UsageError
from afterword.core.results import Deed
from afterword.core.text import one_line
from afterword.core.times import iso, now, parse_time
from afterword.gate.redaction import redact
from afterword.vault.layout import Vault

FILE = "auto-log.md"
STARTED, FAILED = "started", "failed: "
_LINE = re.compile(r"- (\S+) ([a-z-]+)(?: project=(\S+))?(?: source=(\S+))? (started|failed: .*|n=\d+.*)")
_LOCK = "auto-log"
_LOST_AFTER = timedelta(hours=2)
"""A job that started this long ago and has logged no outcome is reported as never finished."""
_FAILURES_SHOWN = 5


def _append(vault: Vault, deed: Deed) -> None:
    fields = {"project": deed.project, "source": deed.source}
    labels = [f"{name}={'_'.join(value.split())}" for name, value in fields.items() if value]
    line = " ".join(("-", iso(deed.at), deed.switch, *labels, one_line(redact(deed.outcome), 300)))
    with open(vault.root / FILE, "a+b") as file:
        size = file.tell()
        file.seek(max(size - 1, 0))
        opening = "# What Afterword did unasked\n\n" if not size else "" if file.read(1) == b"\n" else "\n"
        file.write(f"{opening}{line}\n".encode())


def record(vault: Vault, switch: str, outcome: str, project: str = "", source: str = "") -> None:
    vault.create()
    with vault.lock(_LOCK, 5):
        _append(vault, Deed(now(), switch, project, source, outcome))


def read(vault: Vault, offset: int = 0) -> Iterator[Deed]:
    """Yield the log's entries from `offset`, oldest first. A line that can't be parsed is skipped."""
    with suppress(FileNotFoundError), open(vault.root / FILE, "rb") as file:
        file.seek(offset)
        for line in file:
            if found := _LINE.fullmatch(line.decode(errors="replace").strip()):
                with suppress(UsageError):
                    at, switch, project, source, outcome = found.groups("")
                    yield Deed(parse_time(at), switch, project, source, one_line(outcome, 300))


def claim(
    vault: Vault, switch: str, is_due: Callable[[datetime], bool], project: str = "", source: str = ""
) -> bool:
    """Record a start and return True, unless the last start is too recent for `is_due`.

    Of many callers at once, only one gets True.
    """
    vault.create()
    with vault.lock(_LOCK, 0.2):
        wanted = switch, "_".join(project.split()), source, STARTED
        starts = [
            each.at
            for each in read(vault)
            if (each.switch, each.project, each.source, each.outcome) == wanted
        ]
        if due := not starts or is_due(starts[-1]):
            _append(vault, Deed(now(), switch, project, source, STARTED))
        return due


def news(vault: Vault, state: Path) -> list[str]:
    """Return what has happened since the last call: a summary, then each failure with no later success."""
    mark, path = state / "auto-told-1.json", vault.root / FILE
    size = path.stat().st_size if path.exists() else 0
    offset, running = files.read_record(mark, tuple[int, list[Deed]]) or (0, [])
    if size == offset and all(now() - each.at < _LOST_AFTER for each in running):
        return []
    done, last = Counter[str](), dict[tuple[str, str, str], list[Deed]]()
    for deed in (*running, *read(vault, offset if offset <= size else 0)):
        key = deed.switch, deed.project, deed.source
        if deed.outcome.startswith("n="):
            done[deed.switch] += int(re.split(r"\D", deed.outcome[2:12])[0])
            last[key] = []
        else:
            last[key] = [each for each in last.get(key, []) if each.outcome != STARTED] + [deed]
    unsettled = [deed for some in last.values() for deed in some]
    running = [each for each in unsettled if each.outcome == STARTED and now() - each.at < _LOST_AFTER]
    files.write_record(mark, (size, running), durable=False)
    faults = [
        f"{each.switch} {'started and never finished' if each.outcome == STARTED else each.outcome}"
        for each in unsettled
        if each not in running
    ]
    counts = ", ".join(f"{switch} {count}" for switch, count in done.items() if count)
    summary = [f"since last time: {counts}. See `afterword auto log`."] if counts else []
    return summary + list(dict.fromkeys(faults))[-_FAILURES_SHOWN:]


def scrub(vault: Vault) -> None:
    """Remove the message of every failure from the log, as it may quote text that has been erased."""
    if (path := vault.root / FILE).exists():
        with vault.lock(_LOCK, 30):
            files.write_atomic(path, re.sub(rb"(?m)( failed: ).*$", rb"\1(erased)", path.read_bytes()))
