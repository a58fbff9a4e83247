"""Writing, showing and listing memories."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from afterword.capture import intake
from afterword.code.anchor_view import Anchoring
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
from afterword.home.call import Workspace
from afterword.index.standing import Standing
from afterword.recall import drift
from afterword.vault import frontmatter, kinds, notes, sessions
from afterword.vault.checkout import inspect
from afterword.vault.checkpoints import AUTOMATIC
from afterword.vault.frontmatter import Value
from afterword.vault.rulings import is_event


def kind_named(workspace: Workspace, name: str, *, or_event: bool = False) -> str:
    known = (*kinds.in_force(workspace.home.vault.internals).names, *(EVENT_KINDS if or_event else ()))
    if (kind := name.strip().lower().replace("_", "-").replace(" ", "-")) not in known:
        raise UsageError(f"there is no kind {name[:40]!r}. Use one of: {', '.join(known)}.")
    return kind


def own_fields(fields: dict[str, str]) -> dict[str, Value]:
    """Frontmatter of the writer's own, which can't pose as ours."""
    for name in fields:
        if not notes.is_own_field(name):
            raise UsageError(f"{name[:40]!r} can't name a field of your own. Use another lower-case word.")
    return {name: redact(str(value)) for name, value in fields.items()}


def remember(workspace: Workspace, draft: Draft, paths: Sequence[str], *, everywhere: bool) -> Receipt:
    draft = replace(draft, kind=kind_named(workspace, draft.kind))
    if everywhere and workspace.at:
        raise UsageError("global memories have no branches. Leave out --global or --branch.")
    gate = workspace.gate(None if everywhere else workspace.project())
    if paths:
        checkout = inspect(workspace.cwd)
        relative = list(dict.fromkeys(checkout.relative(path, workspace.cwd) for path in paths))
        prints = [drift.fingerprint(checkout.root, path) for path in relative]
        known = any(each != drift.UNKNOWN for each in prints)
        about: dict[str, Value] = {"paths": relative, "fingerprints": prints if known else []}
        draft = replace(draft, fields={**draft.fields, **about})
    try:
        for name in ("supersedes", "links", "sources"):
            for id in ids if isinstance(ids := draft.fields.get(name), list) else ():
                _check_target(workspace, gate, id, may_be_event=name != "supersedes")
        within = workspace.gates()[0] if everywhere else None
        return _anchored(workspace, memories.remember(gate, workspace.caller, draft, within))
    except Refused as refusal:
        return Receipt(None, "refused", reason=str(refusal))


def _anchored(workspace: Workspace, receipt: Receipt) -> Receipt:
    Anchoring(workspace, workspace.find_project()).attach(receipt.id)
    return receipt


def _check_target(workspace: Workspace, gate: Gate, id: str, *, may_be_event: bool) -> None:
    """A global memory can't point into a project, nor a project's into another."""
    for each in gate.visible:
        each.sync()
        if id in each.scope.heads:
            return
    if not (may_be_event and gate.outer and find_event(workspace, id)):
        where = "this project" if gate.outer else "the global memories"
        with gate.open(workspace.caller):
            raise Refused("scope", f"there is no {id[:40]!r} in {where}. `afterword list` shows the ids.")


def _not_found(id: str) -> NotFound:
    return NotFound(f"there is no {id[:40]!r} in this project. `afterword list` and `search` show ids.")


def owner(workspace: Workspace, id: str) -> Gate:
    gates = workspace.gates()
    if gate := next((gate for gate in gates if id in gate.scope.heads), None):
        if gate is not gates[0] and gates[0].main is not gates[0]:
            raise UsageError(f"{id} is global, and global memories have no branches. Leave out --branch.")
        return gate
    if find_event(workspace, id):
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


def find_events(workspace: Workspace, ids: Sequence[str]) -> dict[str, Event]:
    if not (ids := [storable(id) for id in ids if is_event(id)]):
        return {}
    from afterword.home.project_index import Patience

    intake.drain(workspace.home, WAIT, float("inf"))
    store, found = workspace.home.store(workspace.find_project()), {}
    items = store.read(
        lambda index: [index.item(row) for row in map(index.row_of, ids) if row is not None], Patience(), []
    )
    for item in (item for item in items or () if item.host):
        events = (event for _, event in sessions.read(store.scopes[0].file(item.source), item.offset))
        if event := next((event for event in events if event and event.id == item.id), None):
            found[item.id] = event
    return found


def find_event(workspace: Workspace, id: str) -> Event | None:
    return find_events(workspace, [id]).get(id)


def mentions(workspace: Workspace, ids: Sequence[str]) -> dict[str, Item]:
    """Enough to name each memory or event that still exists."""
    events, standing = find_events(workspace, ids), workspace.gate(workspace.find_project()).standing()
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


def show(workspace: Workspace, id: str) -> Detail:
    gate = workspace.gates()[0]
    if found := detail(gate, id):
        return found
    if not (event := find_event(workspace, id)):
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


def listed(workspace: Workspace, kind: str | None, *, forgotten: bool) -> list[str]:
    """The ids, newest first."""
    wanted = kind and kind_named(workspace, kind)
    found = [
        each.head
        for each in workspace.gates()[0].standing().filed.values()
        if (not each.head.live or each.head.put.trust == "rejected") == forgotten
        and (not wanted or each.card.kind == wanted)
    ]
    found.sort(key=lambda head: (head.put.at, head.put.clock), reverse=True)
    return [head.put.id for head in found]


def listing(workspace: Workspace, kind: str | None, *, forgotten: bool) -> list[Detail]:
    ids, reader = listed(workspace, kind, forgotten=forgotten), workspace.gate(workspace.find_project())
    return [each for id in ids if (each := detail(reader, id))]


def edit(workspace: Workspace, id: str, text: str | None, section: str, fields: dict[str, Value]) -> Receipt:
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

    return revise(workspace, id, change)


def live_owner(workspace: Workspace, id: str) -> Gate:
    gate = owner(workspace, id)
    if not gate.scope.heads[id].live:
        raise NotFound(f"{id} is forgotten. `afterword forget {id} --undo` brings it back.")
    return gate


def revise(workspace: Workspace, id: str, change: Callable[[str], str]) -> Receipt:
    return _anchored(workspace, memories.revise(live_owner(workspace, id), workspace.caller, id, change))


def markdown_of(workspace: Workspace, id: str) -> str:
    return memories.as_written(owner(workspace, id), id)


def link(workspace: Workspace, source: str, target: str) -> Receipt:
    if source == target:
        raise UsageError("a memory can't be linked to itself. Give two different ids.")
    _check_target(workspace, owner(workspace, source), target, may_be_event=True)

    def add(markdown: str) -> str:
        links = notes.parse(markdown, "note").links
        return markdown if target in links else frontmatter.with_fields(markdown, {"links": [*links, target]})

    return revise(workspace, source, add)


def forget(workspace: Workspace, id: str, *, undo: bool) -> Receipt:
    if not workspace.at and find_event(workspace, id):
        receipt = memories.forget_event(workspace.gates()[0], workspace.caller, id, undo=undo)
    elif undo:
        receipt = memories.revise(owner(workspace, id), workspace.caller, id, str)
    else:
        receipt = memories.forget(owner(workspace, id), workspace.caller, id)
    return taken_back(workspace, receipt)


def taken_back(workspace: Workspace, receipt: Receipt) -> Receipt:
    """A model's account of a session may have it in other words."""
    from afterword.learn import summaries
    from afterword.memories import episodes

    if not workspace.at:
        gate = workspace.gate(workspace.find_project())
        summaries.drop_outdated_accounts(gate, episodes.extractor(workspace.home, gate), WAIT)
    return receipt
