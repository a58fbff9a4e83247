"""The checks that any text passes on its way in: size, then redaction, then the schema."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from msgspec.structs import replace

from afterword.core import limits
from afterword.core.errors import BadInput, Refused
from afterword.core.ids import EVENT_ID, stable_id
from afterword.core.records import Event, Note
from afterword.core.times import iso
from afterword.gate.redaction import redact
from afterword.vault import headers, notes


@dataclass(frozen=True, slots=True)
class Admitted:
    """A memory's Markdown after redaction, and the note parsed from it."""

    markdown: str
    note: Note
    faults: Sequence[BadInput] = ()
    """What could not be read in the header of another tool's file."""


def check_size(what: str, text: str, limit: int) -> None:
    if len(text) * 4 > limit and (len(text) > limit or len(text.encode(errors="replace")) > limit):
        raise Refused("size", f"{what} is over the limit of {limit:,} bytes. Split or shorten it.")


def admit_markdown(markdown: str, path: str, *, strict: bool) -> Admitted:
    """Check and redact a memory. Unless `strict` is set, a faulty header is mended and not refused."""
    check_size("the memory", markdown, limits.MEMORY_BYTES)
    markdown, faults = (redact(markdown), []) if strict else headers.mend(redact(markdown))
    try:
        note = notes.parse(markdown, path, strict=strict)
    except BadInput as error:
        raise Refused("schema", str(error), error.line) from None
    if strict and note.valid_from and note.valid_until and note.valid_until < note.valid_from:
        raise Refused("schema", "valid_until is before valid_from. Swap or correct them.")
    return Admitted(markdown, note, faults)


def admit_event(event: Event, batch: str) -> Event:
    """Check and redact an event, and return it as it is to be stored.

    An event with no id gets one from its content, so that it is stored only once.
    """
    check_size("the text", event.text, limits.EVENT_BYTES)
    if not event.text.strip() and not event.tool:
        raise Refused("schema", "the text is empty. Give `text` a value.")
    check_size("`about`", event.about, limits.EVENT_BYTES)
    admitted = replace(
        event,
        session=_label("session", event.session),
        speaker=_label("speaker", event.speaker),
        source_id=event.source_id and _label("id", event.source_id),
        text=redact(event.text),
        error=event.error and redact(event.error),
        change=event.change and redact(event.change),
        change_for=event.change_for and redact(event.change_for),
        files=tuple(map(redact, event.files)),
        folder=event.folder and redact(event.folder),
        host=_label("host", event.host),
        agent=event.agent and _label("agent", event.agent),
        tool=event.tool and _label("tool", event.tool),
        branch=event.branch and _label("branch", event.branch),
        form=event.form and _label("form", event.form),
        ref=event.ref and _label("ref", event.ref),
        about=event.about and redact(event.about),
        demoted=event.demoted and _label("demoted", event.demoted),
        batch=batch,
    )
    if EVENT_ID.fullmatch(event.id):
        return admitted
    return replace(admitted, id=content_id(replace(admitted, host=event.host, agent=event.agent)))


def content_id(event: Event) -> str:
    """Return the id that an admitted event's content gives it. A title is the same however often it comes."""
    if event.form == "title":
        event = replace(event, source_id=None, at=None)
    place = event.host, event.session, event.agent, event.source_id or "", iso(event.at) if event.at else ""
    return stable_id("e", *place, event.speaker, event.text, *filter(None, (event.form, event.about)))


@lru_cache(256)  # a session repeats most of its labels in every event
def _label(name: str, value: str) -> str:
    check_size(f"`{name}`", value, limits.FIELD_CHARS)
    return redact(value, backstop=False)  # ids are random by design
