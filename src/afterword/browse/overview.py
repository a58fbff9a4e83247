"""What the web pages show of a project's memories, and the checks on what a person changes there.

Nothing here is recorded in the ledger, where looking would pass for use.
"""

from dataclasses import dataclass
from datetime import date
from typing import Generic, TypeVar

from afterword.auto import log
from afterword.core import limits
from afterword.core.errors import AfterwordError, BadInput
from afterword.core.ids import stable_id
from afterword.core.measurements import Likeness, TracedRecall
from afterword.core.reports import Erasure, LogEntry, Waiting
from afterword.core.results import Deed, Detail, Item, Receipt, Results
from afterword.core.text import difference, one_line
from afterword.experiments import trials, usage, variant_scores
from afterword.gate.checks import check_size
from afterword.gate.gate import Gate
from afterword.gate.memories import as_written, is_linked, with_text
from afterword.gate.redaction import redact
from afterword.home.call import Call
from afterword.inbox import descriptions, queue
from afterword.ledger import observations
from afterword.memories import changes, history, items, listings
from afterword.memories.lookup import Lookup
from afterword.recall.filters import Search
from afterword.vault import frontmatter, notes
from afterword.vault.scope import parse

T = TypeVar("T")
_MOST_HITS = 20
_LISTED = 50
"""The most memories in one page or list."""
_MOST_RECALLS = 10
_MOST_CHANGES = 20
_RECALLS_COMPARED = 100


@dataclass(frozen=True, slots=True)
class Part(Generic[T]):
    """One page of a long list."""

    items: list[T]
    start: int
    size: int
    total: int


@dataclass(frozen=True, slots=True)
class Wording:
    """What a person edits: a memory's title and text as its file has them, private parts included."""

    title: str
    text: str

    @property
    def mark(self) -> str:
        """A digest of the wording, which shows whether it changed during an edit."""
        return stable_id("w", self.title, self.text)


@dataclass(frozen=True, slots=True)
class Dossier:
    """All that the page of one memory or event shows."""

    item: Detail
    wording: Wording | None
    """The text to edit, or None for an event, a linked file or a forgotten memory."""
    linked_from: list[str]
    mentions: dict[str, Item]
    history: list[tuple[LogEntry, str]]
    """The item's journal entries, newest first, each with its diff."""
    uses: dict[str, int]
    recalls: list[TracedRecall]


class Changed(AfterwordError):
    """The memory has changed since it was shown to the person who is editing it or ruling on it."""


def faults(call: Call, since: date) -> list[Deed]:
    """Return the unasked jobs whose last run failed, newest first."""
    ended = (each for each in log.read(call.home.vault) if each.outcome != log.STARTED)
    last = {
        (each.switch, each.project, each.source): each
        for each in ended
        if each.at.astimezone().date() >= since
    }
    failed = (each for each in last.values() if each.outcome.startswith(log.FAILED))
    return sorted(failed, key=lambda each: each.at, reverse=True)


def likeness(call: Call) -> dict[str, Likeness]:
    """Return how like the primary each shadow has ranked in recent recalls, by the shadow's name."""
    with trials.ledger(call) as opened:
        found = variant_scores.compare(*opened, call.home.settings, 5, 0, None, _RECALLS_COMPARED)
    return {each.shadow: each for each in found.pairs}


def search(call: Call, query: str, kind: str, *, history: bool) -> Results:
    kinds = [items.kind_named(call, kind, or_event=True)] if kind else []
    return Lookup(call).search(query, Search(_MOST_HITS, kinds=kinds, explain=True, history=history))


def catalogue(call: Call, kind: str, start: int, *, forgotten: bool) -> Part[Detail]:
    """Return one page of memories, newest first."""
    ids, reader = listings.ids(call, kind, forgotten=forgotten), call.gate(call.find_project())
    shown = [each for id in ids[start : start + _LISTED] if (each := items.detail(reader, id))]
    return Part(shown, start, _LISTED, len(ids))


def _wording(markdown: str, path: str) -> Wording:
    note = notes.parse(markdown, path)
    return Wording(note.title, note.text)


def _diffs(gate: Gate, id: str) -> dict[str, str]:
    """Return the diff of each recent version from the version before it, by its journal entry's name."""
    entries = gate.scope.journal.entries
    puts = [each for each in entries if each.id == id and each.op == "put" and not each.branch]
    found, before = {}, None if len(puts) > _MOST_CHANGES else ""
    for put in puts[-_MOST_CHANGES - 1 :]:
        try:
            text = parse(version).text if (version := gate.scope.version(put)) else None
        except BadInput:
            text = None
        if text is not None and before is not None:
            found[put.hash[:12]] = difference(before, text)
        before = text
    return found


def dossier(call: Call, id: str) -> Dossier:
    item, reader = items.show(call, id), call.gate(call.find_project())
    gate = next((each for each in reader.visible if id in each.scope.heads), None)
    wording = None
    if gate and item.path and not is_linked(gate, id):
        wording = _wording(as_written(gate, id), item.path)
    live = (each.card for each in reader.standing().filed.values() if each.head.live)
    linked_from = [card.id for card in live if id in (*card.links, *card.sources, *card.supersedes)][:_LISTED]
    named = [*item.sources, *item.links, *item.supersedes, *linked_from]
    diffs = _diffs(gate, id) if gate else {}
    changed = [(each, diffs.get(each.entry, "")) for each in history.log(call, id, _MOST_CHANGES)]
    with trials.ledger(call) as (database, projects):
        uses = usage.of_memory(database, projects, id)
        recalls = observations.trace(database, projects, "", id, _MOST_RECALLS).recalls[::-1]
    return Dossier(item, wording, linked_from, items.mentions(call, named), changed, uses, recalls)


def reword(call: Call, id: str, new: Wording, mark: str) -> Receipt:
    """Save a person's edit. `mark` is the mark of the wording that they started from."""
    check_size("the memory", new.text, limits.MEMORY_BYTES)
    check_size("the title", new.title, limits.FIELD_CHARS)
    path = items.show(call, id).path or "note"

    def change(markdown: str) -> str:
        if (old := _wording(markdown, path)) == new:
            return markdown
        if old.mark != mark:
            raise Changed("it was changed while you were editing, so nothing was saved yet.")
        if new.text != old.text:
            markdown = with_text(markdown, new.text, keep_private=True)
        if new.title.strip() and new.title != old.title:
            markdown = frontmatter.with_fields(markdown, {"title": one_line(redact(new.title), 80)})
        return markdown

    return changes.revise(call, id, change)


def mentions(call: Call, erasure: Erasure) -> dict[str, Item]:
    """Return the titles and states of the first memories that an erasure reports, by id."""
    return items.mentions(call, [*erasure.memories[:_LISTED], *erasure.held[:_LISTED]])


def mark_of(shown: Waiting) -> str:
    """Return a digest of what a person is shown for review, which `as_shown` checks later."""
    return stable_id("w", shown.action, repr(shown.item), shown.diff, *(each.id for each in shown.contests))


def as_shown(call: Call, id: str, mark: str) -> Waiting:
    """Return the review item whose digest, as `mark_of` gave it to the page, is `mark`, or raise `Changed`.

    A person rules on what they have read, and its writer may have changed it since.
    """
    if not (found := [each for each in descriptions.waiting(call, 2, id) if mark_of(each) == mark]):
        raise Changed(f"{id[:40]} has changed or been ruled on since it was shown. Look at the queue again.")
    if (first := queue.about(call, id)) and first.action != found[0].action:
        raise Changed(f"{id} is itself waiting. Rule on that first.")
    return found[0]
