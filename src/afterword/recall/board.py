"""The board: what a project has on record for its next session, read from the cards of memories that hold."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from afterword.core.results import Hit
from afterword.core.text import uncapitalised
from afterword.index.manifest import Card
from afterword.index.standing import Filed, Standing
from afterword.recall import pack
from afterword.vault import checkpoints
from afterword.vault.checkpoints import AUTOMATIC, Checkpoint


@dataclass(frozen=True, slots=True)
class BoardItem:
    """A whole memory, or one line of a checkpoint."""

    filed: Filed
    text: str

    @property
    def id(self) -> str:
        return self.filed.card.id

    def hit(self, kind: str = "", caveat: str = "") -> Hit:
        card, put = self.filed.card, self.filed.head.put
        of_checkpoint = card.fields if card.kind == "checkpoint" else {}
        origin = "automatic and unverified" if is_automatic(self.filed) else ""
        return Hit(
            id=card.id,
            kind=kind or card.kind,
            text=self.text,
            title=card.title,
            trust=put.trust,
            author=of_checkpoint.get("agent") or put.author,
            at=self.filed.start,
            branch=of_checkpoint.get("branch"),
            caveat=pack.caveats(origin, caveat),
            score=1,
        )


class SavedCheckpoint(NamedTuple):
    """A saved checkpoint: its memory, and the parts of its text that still hold."""

    filed: Filed
    parts: Checkpoint


def is_automatic(filed: Filed) -> bool:
    """Return whether Afterword wrote the memory by itself."""
    return filed.head.put.channel == AUTOMATIC or filed.card.fields.get("automatic") == "true"


class Board:
    """The memories that hold and are not done. Every list of them comes newest first."""

    def __init__(self, standing: Standing) -> None:
        active = (
            each
            for each in standing.holding()
            if not each.card.is_done and each.card.id not in standing.vanished
        )
        shown = (each for each in active if not standing.quotes_forgotten(each.card.id))
        self.filed = sorted(shown, key=lambda each: (each.start, each.head.put.clock), reverse=True)
        self._standing = standing
        self.are_judged_rivals = standing.are_judged_rivals

    def stands(self, text: str) -> bool:
        """Return whether the text states nothing that was since forgotten, replaced or rejected."""
        standing = self._standing
        return not standing.has_corrections or standing.of_event("", text)[0] == "live"

    def whole(self, filed: Filed) -> BoardItem | None:
        """Return a whole memory as an item, or None if it states something that was taken back.

        A memory that is too long is given by its title.
        """
        card, standing = filed.card, self._standing
        text = card.text or card.title
        if card.text is None:
            text += " (too long to show; get it by its id)"
        is_barred = standing.is_barred(text, shared=standing.is_shared(card.id))
        is_sound = not is_barred and (standing.is_deliberate(card.id) or self.stands(text))
        return BoardItem(filed, text) if is_sound else None

    def of_kind(self, *kinds: str) -> Iterator[BoardItem]:
        return filter(None, (self.whole(each) for each in self.filed if each.card.kind in kinds))

    @cached_property
    def checkpoints(self) -> list[SavedCheckpoint]:
        found = (each for each in self.filed if each.card.kind == "checkpoint")
        return [SavedCheckpoint(each, self._standing_parts(each.card)) for each in found]

    def _standing_parts(self, card: Card) -> Checkpoint:
        """Parse a checkpoint, and leave out the lines that were since forgotten, replaced or rejected."""
        parts = checkpoints.parse(card.text or card.title)
        if not self._standing.has_corrections:
            return parts
        for name in checkpoints.HEADINGS:
            value = getattr(parts, name)
            if not isinstance(value, str):
                parts = replace(parts, **{name: tuple(filter(self.stands, value))})
            elif not self.stands(value):
                parts = replace(parts, **{name: ""})
        return parts

    def _with_lines(self, kind: str, part: str) -> list[BoardItem]:
        """Return the memories of a kind, and the lines of one part of the checkpoints, without repeats.

        Automatic checkpoints are left out: only what someone saved as a decision or a dead end is called one.
        """
        saved = (each for each in self.checkpoints if not is_automatic(each.filed))
        lines = [BoardItem(each, line) for each, parts in saved for line in getattr(parts, part)]
        newest = sorted([*self.of_kind(kind), *lines], key=lambda item: item.filed.start, reverse=True)
        firsts: dict[str, BoardItem] = {}
        for item in newest:
            firsts.setdefault(uncapitalised(item.text), item)
        return list(firsts.values())

    @cached_property
    def dead_ends(self) -> list[BoardItem]:
        return self._with_lines("dead-end", "failed")

    @cached_property
    def decisions(self) -> list[BoardItem]:
        return self._with_lines("decision", "decided")
