"""The journal's `mask` entries, which take secrets out of what is already stored.

For a memory, an entry names an old object in `ids` and the one that stands in for it in `object`. For an
event, `ids` has one patch for each field: its name, where the secrets are, and a digest of what is left.
"""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from afterword.core.ids import stable_id
from afterword.core.records import Event
from afterword.core.text import Span, without

OP = "mask"
FIELDS = ("text", "about", "error", "change", "change_for", "folder", "branch", "ref", "files")
"""The fields of an event that may be masked. The others say which event it is."""


def text_of(event: Event, field: str) -> str:
    """Return a field as one text. No stored text has a NUL, so that can stand between the files."""
    return "\0".join(event.files) if field == "files" else str(getattr(event, field))


def patch_for(field: str, text: str, spans: Sequence[Span]) -> str:
    places = ",".join(f"{start}-{end}" for start, end in spans)
    return f"{field}:{places}:{stable_id('', without(text, spans))}"


def patched(event: Event, patches: Iterable[str]) -> Event:
    """Return an event with its secrets masked. A patch does nothing twice, nor to another wording."""
    for patch in patches:
        field, places, digest = patch.split(":")
        spans = [(int(start), int(end)) for start, end in (each.split("-") for each in places.split(","))]
        if field in FIELDS and stable_id("", text := without(text_of(event, field), spans)) == digest:
            event = replace(event, **{field: tuple(text.split("\0")) if field == "files" else text})
    return event
