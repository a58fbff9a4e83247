"""Writing, showing and listing memories."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from afterword.capture import intake
from afterword.code.anchor_view import AnchorView
from afterword.core import limits
from afterword.core.errors import NotFound, Refused, UsageError
from afterword.core.records import EVENT_KINDS, Event
from afterword.core.results import Detail, Item, Receipt
from afterword.core.text import one_line, storable
from afterword.gate import memories
from afterword.gate.checks import check_size
from afterword.gate.gate import WAIT, Gate
from afterword.gate.memories import Draft
from afterword.gate.redaction import redact
from afterword.home.call import Call
from afterword.index.standing import Standing
from afterword.recall import drift
from afterword.vault import frontmatter, kinds, notes, sessions
from afterword.vault.checkout import inspect
from afterword.vault.checkpoints import AUTOMATIC
from afterword.vault.frontmatter import Value
from afterword.vault.rulings import is_event


def kind_named(call: Call, name: str, *, or_event: bool = False) -> str:
    known = (*kinds.in_force(call.home.vault.internals).names, *(EVENT_KINDS if or_event else ()))
    if (kind := name.strip().lower().replace("_", "-").replace(" ", "-")) not in known:
        raise UsageError(f"there is no kind {name[:40]!r}. Use one of: {', '.join(known)}.")
    return kind


def own_fields(fields: dict[str, str]) -> dict[str, Value]:
    """Frontmatter of the writer's own, which can't pose as ours."""
    for name in fields:
        if not notes.is_own_field(name):
            raise UsageError(f"{name[:40]!r} can't name a field of your own. Use another lower-case word.")
    return {name: redact(str(value)) for name, value in fields.items()}


def remember(call: Call, draft: Draft, paths: Sequence[str], *, everywhere: bool) -> Receipt:
    draft = replace(draft, kind=kind_named(call, draft.kind))
    if everywhere and call.at:
        raise UsageError("global memories have no branches. Leave out --global or --branch.")
    gate = call.gate(None if everywhere else call.project())
    if paths:
        checkout = inspect(call.cwd)
        relative = list(dict.fromkeys(checkout.relative(path, call.cwd) for path in paths))
        prints = [drift.fingerprint(checkout.root, path) for path in relative]
        known = any(each != drift.UNKNOWN for each in prints)
        about: dict[str, Value] = {"paths": relative, "fingerprints": prints if known else []}
        draft = replace(draft, fields={**draft.fields, **about})
    try:
        for name in ("supersedes", "links", "sources"):
            for id in ids if isinstance(ids := draft.fields.get(name), list) else ():
                _check_target(call, gate, id, may_be_event=name != "supersedes")
        within = call.gates()[0] if everywhere else None
        return _anchored(call, memories.remember(gate, call.caller, draft, within))
    except Refused as refusal:
        return Receipt(None, "refused", reason=str(refusal))


def _anchored(call: Call, receipt: Receipt) -> Receipt:
    AnchorView(call, call.find_project()).attach(receipt.id)
    return receipt


def _check_target(call: Call, gate: Gate, id: str, *, may_be_event: bool) -> None:
    """A global memory can't point into a project, nor a project's into another."""
    for each in gate.visible:
        each.sync()
        if id in each.scope.heads:
            return
    if not (may_be_event and gate.outer and find_event(call, id)):
        where = "this project" if gate.outer else "the global memories"
        with gate.open(call.caller):
            raise Refused("scope", f"there is no {id[:40]!r} in {where}. `afterword list` shows the ids.")


def _not_found(id: str) -> NotFound:
    return NotFound(f"there is no {id[:40]!r} in this project. `afterword list` and `search` show ids.")


def owner(call: Call, id: str) -> Gate:
    gates = call.gates()
    if gate := next((gate for gate in gates if id in gate.scope.heads), None):
        if gate is not gates[0] and gates[0].main is not gates[0]:
            raise UsageError(f"{id} is global, and global memories have no branches. Leave out --branch.")
        return gate
    if find_event(call, id):
        raise UsageError(f"{id} is a turn of a session, not a memory. `afterword remember` makes one.")
    raise _not_found(id)


def detail(reader: Gate, id: str) -> Detail | None:
    gate = next((gate for gate in reader.visible if id in gate.scope.heads), reader)
    head = gate.scope.heads.get(id)
    if not head or not (version := gate.scope.version(head.put)):
        return None
    note, standing = gate.scope.note(head.put, version), reader.standing()
    if id not in standing.filed:
        return None
    shared = {name: getattr(note, name) for name in Detail.__struct_fields__ if hasattr(note, name)}
    if standing.quotes_forgotten(id) and head.put.channel == AUTOMATIC:
        shared["title"] = "(it quotes a turn that was forgotten)"
    shared["trust"] = head.last.trust or note.trust
    return Detail(
        **shared,
        at=note.recorded,
        path=memories.file_of(gate, version.path) if head.live else None,
        state="rejected" if head.live and standing.is_barred(note.said) else standing.state(id),
        caveat=standing.caveat(id) if head.live else "",
        fields=dict(note.properties),
    )


def find_events(call: Call, ids: Sequence[str]) -> dict[str, Event]:
    if not (ids := [storable(id) for id in ids if is_event(id)]):
        return {}
    from afterword.home.project_index import Patience

    intake.drain(call.home, WAIT, float("inf"))
    store, found = call.home.index(call.find_project()), {}
    items = store.read(
        lambda index: [index.item(row) for row in map(index.row_of, ids) if row is not None], Patience(), []
    )
    for item in (item for item in items or () if item.host):
        events = (event for _, event in sessions.read(store.scopes[0].file(item.source), item.offset))
        if event := next((event for event in events if event and event.id == item.id), None):
            found[item.id] = event
    return found


def find_event(call: Call, id: str) -> Event | None:
    return find_events(call, [id]).get(id)


def mentions(call: Call, ids: Sequence[str]) -> dict[str, Item]:
    """Enough to name each memory or event that still exists."""
    events, standing = find_events(call, ids), call.gate(call.find_project()).standing()
    found = {}
    for id in ids:
        if filed := standing.filed.get(id):
            found[id] = Item(
                id=id, kind=filed.card.kind, text="", title=filed.card.title, state=standing.state(id)
            )
        elif event := events.get(id):
            title, state = one_line(event.shown, 80), standing.of_event(id, event.shown)[0]
            found[id] = Item(id=id, kind=event.kind, text="", title=title, state=state)
    return found


def show(call: Call, id: str) -> Detail:
    gate = call.gates()[0]
    if found := detail(gate, id):
        return found
    if not (event := find_event(call, id)):
        raise _not_found(id)
    return as_detail(event, gate.standing())


def as_detail(event: Event, standing: Standing) -> Detail:
    return Detail(
        id=event.id,
        kind=event.kind,
        text=event.shown,
        author=event.speaker,
        at=event.at,
        session=event.session or None,
        source_id=event.source_id,
        host=event.host,
        branch=event.branch or None,
        paths=event.files,
        state=standing.of_event(event.id, event.shown)[0],
    )


def listed(call: Call, kind: str | None, *, forgotten: bool) -> list[str]:
    """The ids, newest first."""
    wanted = kind and kind_named(call, kind)
    found = [
        each.head
        for each in call.gates()[0].standing().filed.values()
        if (not each.head.live or each.head.put.trust == "rejected") == forgotten
        and (not wanted or each.card.kind == wanted)
    ]
    found.sort(key=lambda head: (head.put.at, head.put.clock), reverse=True)
    return [head.put.id for head in found]


def listing(call: Call, kind: str | None, *, forgotten: bool) -> list[Detail]:
    ids, reader = listed(call, kind, forgotten=forgotten), call.gate(call.find_project())
    return [each for id in ids if (each := detail(reader, id))]


def edit(call: Call, id: str, text: str | None, section: str, fields: dict[str, Value]) -> Receipt:
    if section and text is None:
        raise UsageError("a section needs its new text. Give --text too.")
    check_size("the memory", text or "", limits.MEMORY_BYTES)
    redacted = {name: redact(value) if isinstance(value, str) else value for name, value in fields.items()}

    def change(markdown: str) -> str:
        if text is not None and section:
            markdown = memories.with_new_section(markdown, section, text)
        elif text is not None:
            markdown = memories.with_text(markdown, text)
        return frontmatter.with_fields(markdown, redacted)

    return revise(call, id, change)


def live_owner(call: Call, id: str) -> Gate:
    gate = owner(call, id)
    if not gate.scope.heads[id].live:
        raise NotFound(f"{id} is forgotten. `afterword forget {id} --undo` brings it back.")
    return gate


def revise(call: Call, id: str, change: Callable[[str], str]) -> Receipt:
    return _anchored(call, memories.revise(live_owner(call, id), call.caller, id, change))


def markdown_of(call: Call, id: str) -> str:
    return memories.as_written(owner(call, id), id)


def link(call: Call, source: str, target: str) -> Receipt:
    if source == target:
        raise UsageError("a memory can't be linked to itself. Give two different ids.")
    _check_target(call, owner(call, source), target, may_be_event=True)

    def add(markdown: str) -> str:
        links = notes.parse(markdown, "note").links
        return markdown if target in links else frontmatter.with_fields(markdown, {"links": [*links, target]})

    return revise(call, source, add)


def forget(call: Call, id: str, *, undo: bool) -> Receipt:
    if not call.at and find_event(call, id):
        receipt = memories.forget_event(call.gates()[0], call.caller, id, undo=undo)
    elif undo:
        receipt = memories.revise(owner(call, id), call.caller, id, str)
    else:
        receipt = memories.forget(owner(call, id), call.caller, id)
    return taken_back(call, receipt)


def taken_back(call: Call, receipt: Receipt) -> Receipt:
    """A model's account of a session may have it in other words."""
    from afterword.learn import summaries
    from afterword.memories import episodes

    if not call.at:
        gate = call.gate(call.find_project())
        summaries.drop_outdated_accounts(gate, episodes.extractor(call.home, gate), WAIT)
    return receipt
