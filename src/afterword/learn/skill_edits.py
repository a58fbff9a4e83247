"""Small edits to a skill, each anchored on its present text."""

import re
from collections.abc import Collection, Sequence
from typing import Literal

from msgspec import Struct

from afterword.core.ids import stable_id
from afterword.core.learned import Dropped
from afterword.core.text import one_line
from afterword.core.values import normal

MOST = 3
"""The most edits that are made to a skill at once."""
_ANCHOR_CHARS, _TEXT_CHARS = 400, 800
_PROTECTED = re.compile(r"<!--\s*protected\s*-->.*?(?:<!--\s*/protected\s*-->|\Z)", re.S | re.I)


class Edit(Struct, frozen=True):
    op: Literal["replace", "insert_after", "delete"]
    anchor: str
    text: str = ""

    @property
    def key(self) -> str:
        """An id by which to tell that an edit was tried before.

        The same new words anywhere are the same edit.
        """
        only_removes = self.op == "delete" or not self.text.strip()
        return stable_id("", normal(self.anchor if only_removes else self.text))

    def applied_to(self, body: str) -> str:
        new = {"replace": self.text, "insert_after": f"{self.anchor}\n{self.text}", "delete": ""}[self.op]
        return body.replace(self.anchor, new, 1)


def protected_parts(body: str) -> list[str]:
    return [part.strip() for part in _PROTECTED.findall(body)]


def _objection(edit: Edit, body: str, tried: Collection[str], made: Collection[str]) -> str | None:
    if len(made) == MOST:
        return f"only {MOST} edits are made at once"
    if not edit.anchor.strip() or body.count(edit.anchor) != 1:
        return "its anchor is not in the skill exactly once"
    if len(edit.anchor) > _ANCHOR_CHARS or len(edit.text) > _TEXT_CHARS:
        return "it is too large"
    start = body.index(edit.anchor)
    end = start + len(edit.anchor)
    edited = edit.applied_to(body)
    overlaps = any(part.start() < end and start < part.end() for part in _PROTECTED.finditer(body))
    if overlaps or protected_parts(edited) != protected_parts(body):
        return "it touches the protected region"
    if edited.split() == body.split():
        return "it changes nothing"
    if edit.key in tried or edit.key in made:
        return "it was tried before"
    return None


def apply(body: str, edits: Sequence[Edit], tried: Collection[str]) -> tuple[str, list[str], list[Dropped]]:
    """Return the edited body, the keys of the edits that were made, and the edits that were left out.

    `tried` has the keys of earlier edits, which are not made again.
    """
    made: list[str] = []
    dropped = []
    for edit in edits:
        if reason := _objection(edit, body, tried, made):
            dropped.append(Dropped(one_line(edit.text or edit.anchor, 200), reason))
        else:
            body = edit.applied_to(body)
            made.append(edit.key)
    return body, made, dropped
