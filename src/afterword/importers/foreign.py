"""What the importers of other tools' stores share. Each turns its records into `ForeignMemory`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from afterword.core import inputs, limits
from afterword.core.errors import BadInput, Problem, Refused, UsageError
from afterword.core.ids import stable_id
from afterword.core.records import Event
from afterword.core.text import one_line
from afterword.core.times import iso, parse_time
from afterword.gate.documents import Document
from afterword.gate.gate import Gate
from afterword.gate.redaction import redact
from afterword.hosts.records import unpacked
from afterword.importers.request import ImportRequest
from afterword.vault import frontmatter
from afterword.vault.checkout import Checkout
from afterword.vault.frontmatter import Value

_SLICE = 500


@dataclass(frozen=True, slots=True)
class ForeignMemory:
    source: Path
    id: str
    """The same at each import, so that a repeat adds nothing and a change updates its copy."""
    project: str | None
    """As the other tool names it; empty for the current one, and None for global."""
    text: str
    kind: str = "note"
    title: str = ""
    fields: dict[str, Value] = field(default_factory=dict)
    checkout: Checkout | None = None
    """Where it lies, if that says whose it is."""


def id_of(*parts: object) -> str:
    return stable_id("m", *map(str, parts))


def time_of(value: object) -> str | None:
    with suppress(UsageError):
        return iso(parse_time(value)) if value else None
    return None


def strings(value: object) -> list[str]:
    """A list that may be real, JSON in a string, one bare value, or missing."""
    values = found if isinstance(found := unpacked(value), list) else [found]
    return [text for each in values if each is not None and (text := str(each).strip())]


def _redacted(value: Value) -> Value:
    if isinstance(value, list):
        return [*map(redact, value)]
    return redact(value) if isinstance(value, str) else value


def _document(found: ForeignMemory) -> Document:
    text = redact(found.text).strip()
    title = one_line(redact(found.title) or text.lstrip("# ").partition("\n")[0], 80)
    fields = {name: _redacted(value) for name, value in found.fields.items()}
    ours: dict[str, Value] = {"id": found.id, "kind": found.kind, "title": title}
    return Document(found.source, frontmatter.render(fields | ours, f"{text or title}\n"))


def keep(job: ImportRequest, records: Iterable[ForeignMemory]) -> None:
    by_project = defaultdict(list)
    for found in records:
        if found.text.strip() or found.title.strip():
            by_project[found.project, found.checkout].append(_document(found))
        else:
            job.report.skipped += 1
    for (name, checkout), documents in by_project.items():
        if not (gate := job.gate(checkout) if checkout else job.named(name)):
            job.report.skipped += len(documents)
            continue
        for start in range(0, len(documents), _SLICE):
            job.copy_in(gate, documents[start : start + _SLICE])
            job.progress("Importing", min(start + _SLICE, len(documents)), len(documents))


def keep_events(job: ImportRequest, source: Path, gate: Gate, events: Iterable[Event]) -> None:
    recorder, admitted = job.recorder_of(gate), []
    for event in events:
        try:
            admitted.append(recorder.admit(event))
        except Refused as refusal:
            job.report.skip(Problem.of(source, refusal))
    job.report.imported += (new := recorder.store(admitted))
    job.report.skipped += len(admitted) - new


def texts(job: ImportRequest, paths: Iterable[Path | str]) -> Iterator[tuple[Path, str]]:
    for path in map(Path, paths):
        try:
            yield path, inputs.read_text(path, limits.MEMORY_BYTES)
        except (BadInput, OSError) as error:
            job.report.skip(Problem.of(path, error))
