"""Writing and parsing a checkpoint's body: a heading for each part, with prose or a list under it."""

import re

from msgspec import Struct
from msgspec.structs import fields

AUTOMATIC = "auto"
"""The channel of the memories that Afterword writes by itself."""
DETACHED = "HEAD"
"""The branch recorded for a checkpoint that was made with no git branch checked out."""
HEADINGS = {
    "task": "Task",
    "state": "State",
    "decided": "Decisions",
    "failed": "Didn't work",
    "verified": "Verified",
    "blockers": "Blockers",
    "questions": "Open questions",
    "next": "Next",
}
PLANS = (HEADINGS["next"], HEADINGS["blockers"], HEADINGS["questions"])
"""The sections that are out of date as soon as there is a later checkpoint."""
_PARTS = {spelling.lower(): name for name, heading in HEADINGS.items() for spelling in (name, heading)}
_PLACEHOLDERS = ("", "none", "n/a", "nothing", "-")
_BULLET = re.compile(r"^(?:[-*+]|\d{1,3}[.)])[ \t\xa0]+", re.M)


class Checkpoint(Struct, frozen=True, kw_only=True):
    task: str = ""
    state: str = ""
    decided: tuple[str, ...] = ()
    failed: tuple[str, ...] = ()
    verified: tuple[str, ...] = ()
    blockers: tuple[str, ...] = ()
    questions: tuple[str, ...] = ()
    next: str = ""


_LISTS = {each.name for each in fields(Checkpoint) if each.default == ()}


def _flat(text: str) -> str:
    """Return the text as one line that can't start a heading or a fence, and so can't pose as a section."""
    text = " ".join(text.split())
    return "" if text.lower().rstrip(".") in _PLACEHOLDERS else f"\\{text}" if text[0] in "#`~\\" else text


def render(checkpoint: Checkpoint) -> str:
    sections = []
    for name, heading in HEADINGS.items():
        value = getattr(checkpoint, name)
        items = filter(None, map(_flat, value if name in _LISTS else ()))
        if text := "\n".join(f"- {item}" for item in items) if name in _LISTS else _flat(value):
            sections.append(f"## {heading}\n\n{text}")
    return "\n\n".join(sections)


def parse(body: str) -> Checkpoint:
    """Return the checkpoint in a Markdown body.

    Text under an unknown heading is ignored. If no heading is known, the whole body becomes the state.
    """
    _, *rest = re.split(r"^##[ \t\xa0](.*)$", body, flags=re.M)
    parts: dict[str, object] = {}
    for heading, text in zip(rest[::2], rest[1::2], strict=True):
        if name := _PARTS.get(" ".join(heading.lower().replace("’", "'").split()).strip("*:# ")):
            pieces = _BULLET.split(text) if name in _LISTS else [text]
            items = tuple(" ".join(piece.split()).removeprefix("\\") for piece in pieces if piece.strip())
            parts[name] = items if name in _LISTS else "".join(items)
    return Checkpoint(**parts) if parts else Checkpoint(state=" ".join(body.split()))  # type: ignore[arg-type]
