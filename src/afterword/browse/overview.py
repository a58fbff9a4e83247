"""Looking into the memory. None of it is recorded in the ledger, where it would pass for use."""

from dataclasses import dataclass
from datetime import date
from typing import Generic, TypeVar

from afterword.auto import log
from afterword.core import limits
from afterword.core.errors import AfterwordError, BadInput
from afterword.core.ids import stable_id
from afterword.core.measurements import Likeness, TracedRecall
from afterword.core.reports import Erasure, LogEntry, Waiting
from afterword.core.results import Deed, Detail, Item, Pack, Receipt, Results
from afterword.core.text import difference, one_line
from afterword.experiments import trials, usage, variant_scores
from afterword.gate.checks import check_size
from afterword.gate.gate import Gate
from afterword.gate.memories import as_written, is_linked, with_text
from afterword.gate.redaction import redact
from afterword.home.call import Call
from afterword.ledger import observations
from afterword.memories import changes, history, items, review
from afterword.memories.lookup import Lookup
from afterword.recall.filters import Search
from afterword.vault import frontmatter, notes
from afterword.vault.scope import parse

T = TypeVar("T")
_HITS = 20
_LISTED = 50
_RECALLS = 10
_CHANGES = 20
_COMPARED = 100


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
        return stable_id("w", self.title, self.text)


@dataclass(frozen=True, slots=True)
class Dossier:
    item: Detail
    wording: Wording | None
    """None for what can't be edited: an event, a linked file, or what is forgotten."""
    linked_from: list[str]
    mentions: dict[str, Item]
    history: list[tuple[LogEntry, str]]
    """Newest first, each with its diff."""
    uses: dict[str, int]
    recalls: list[TracedRecall]


class Changed(AfterwordError):
    """The memory is no longer as it was when the edit began."""


def faults(call: Call, since: date) -> list[Deed]:
    """The unasked jobs whose last run failed, newest first."""
    ended = (each for each in log.read(call.home.vault) if each.outcome != log.STARTED)
    last = {(each.switch, each.project, each.source): each for each in ended if each.at.date() >= since}
    failed = (each for each in last.values() if each.outcome.startswith(log.FAILED))
    return sorted(failed, key=lambda each: each.at, reverse=True)


def likeness(call: Call) -> dict[str, Likeness]:
    """Of each shadow to the primary, lately."""
    with trials.ledger(call) as opened:
        found = variant_scores.compare(*opened, call.home.settings, 5, 0, None, _COMPARED)
    return {each.shadow: each for each in found.pairs}


def search(call: Call, query: str, kind: str, *, history: bool) -> Results:
    kinds = [items.kind_named(call, kind, or_event=True)] if kind else []
    return Lookup(call).search(query, Search(_HITS, kinds=kinds, explain=True, history=history))


def try_prompt(call: Call, prompt: str) -> Pack:
    return Lookup(call).recall_as_hook(prompt)


def catalogue(call: Call, kind: str, start: int, *, forgotten: bool) -> Part[Detail]:
    ids, reader = (
        items.listed(call, kind, forgotten=forgotten),
        call.gate(call.find_project()),
    )
    shown = [each for id in ids[start : start + _LISTED] if (each := items.detail(reader, id))]
    return Part(shown, start, _LISTED, len(ids))


def _wording(markdown: str, path: str) -> Wording:
    note = notes.parse(markdown, path)
    return Wording(note.title, note.text)


def _diffs(gate: Gate, id: str) -> dict[str, str]:
    """Of the latest versions against the one before each, by their entries' names."""
    puts = [
        each for each in gate.scope.journal.entries if each.id == id and each.op == "put" and not each.branch
    ]
    found, before = {}, None if len(puts) > _CHANGES else ""
    for put in puts[-_CHANGES - 1 :]:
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
    linked_from = [
        card.id
        for card in (each.card for each in reader.standing().filed.values() if each.head.live)
        if id in card.links or id in card.sources or id in card.supersedes
    ][:_LISTED]
    named = [*item.sources, *item.links, *item.supersedes, *linked_from]
    diffs = _diffs(gate, id) if gate else {}
    changed = [(each, diffs.get(each.entry, "")) for each in history.log(call, id, _CHANGES)]
    with trials.ledger(call) as (database, projects):
        uses = usage.of_memory(database, projects, id)
        recalls = observations.trace(database, projects, "", id, _RECALLS).recalls[::-1]
    return Dossier(item, wording, linked_from, items.mentions(call, named), changed, uses, recalls)


def reword(call: Call, id: str, new: Wording, mark: str) -> Receipt:
    """`mark` is that of the wording which the person started from."""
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
    return items.mentions(call, [*erasure.memories[:_LISTED], *erasure.held[:_LISTED]])


def mark_of(shown: Waiting) -> str:
    return stable_id("w", shown.action, repr(shown.item), *(each.id for each in shown.contests))


def as_shown(call: Call, id: str, mark: str) -> Waiting:
    """A person rules on what they have read. Its writer may have changed it since."""
    if not (found := [each for each in review.waiting(call, 2, id) if mark_of(each) == mark]):
        raise Changed(f"{id[:40]} has changed or been ruled on since it was shown. Look at the queue again.")
    if found[0].action != "keep" and found[0].item.state == "held":
        raise Changed(f"{id} is itself waiting. Rule on that first.")
    return found[0]
