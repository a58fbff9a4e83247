"""Importing and exporting events as JSON Lines.

Each line has `text`, and optionally `id`, `session`, `at` and `speaker`.
"""

from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from afterword.core import inputs
from afterword.core.errors import BadInput, Problem, UsageError
from afterword.core.records import Event
from afterword.core.times import parse_time
from afterword.gate.checks import content_id
from afterword.gate.events import Recorder
from afterword.importers.request import ImportRequest

HOST = "import"
_PLAIN = ("session", "at", "speaker", "text")
_WHOLE = "afterword"
"""The key under which an exported line holds the event's other fields."""
_SLICE_EVENTS = 20_000
_SLICE_BYTES = 16_000_000


def run(request: ImportRequest) -> None:
    files, recorder = request.files((".jsonl", ".ndjson")), cache(lambda: request.recorder(request.gate()))
    for path in files:
        try:
            _import_file(request, path, recorder())
        except BadInput as error:
            request.report.skip(Problem.of(path, error))


def _import_file(request: ImportRequest, path: Path, recorder: Recorder) -> None:
    events: list[Event] = []
    size, slice_start = path.stat().st_size, 0

    def store(position: int) -> None:
        new = recorder.store(events)
        request.report.imported += new
        request.report.skipped += len(events) - new
        request.progress("Importing", position, size)
        events.clear()

    for line in inputs.json_objects(path):
        try:
            events.append(recorder.admit(_event(line.fields())))
        except (BadInput, UsageError) as error:
            request.report.skip(Problem(str(path), line.number, str(error)))
        if len(events) >= _SLICE_EVENTS or line.end - slice_start > _SLICE_BYTES:
            store(slice_start := line.end)
    store(size)


def exported(event: Event) -> bytes:
    """Return an event as a line in the plain format, from which an import gets the whole event back."""
    id = "" if event.id == content_id(event) else event.id
    rest = msgspec.to_builtins(msgspec.structs.replace(event, id=id, batch=""))
    plain = {name: rest.pop(name, None if name == "at" else "") for name in _PLAIN}
    return msgspec.json.encode({"id": event.source_id or event.id, **plain, _WHOLE: rest}) + b"\n"


def _event(fields: dict[str, Any]) -> Event:
    if isinstance(whole := fields.get(_WHOLE), dict):
        try:
            return msgspec.convert(whole | {name: fields.get(name) for name in _PLAIN}, Event)
        except msgspec.ValidationError as error:
            raise BadInput(f"this exported event was altered ({error}). Correct it.") from None
    if not isinstance(text := fields.get("text"), str):
        raise BadInput("`text` is missing or is not a string. Give each line one.")
    return Event(
        host=HOST,
        session=_label(fields, "session"),
        at=parse_time(at) if (at := _label(fields, "at")) else None,
        speaker=_label(fields, "speaker"),
        text=text,
        source_id=_label(fields, "id") or None,
    )


def _label(fields: dict[str, Any], name: str) -> str:
    if isinstance(value := fields.get(name), list | dict | bool):
        raise BadInput(f"`{name}` should be a string or a number. Correct it.")
    return "" if value is None else str(value)
