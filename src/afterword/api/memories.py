"""Writing, showing and listing memories."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from afterword.api import capturing
from afterword.api.workspace import Workspace
from afterword.gate import memories
from afterword.gate.checks import check_size
from afterword.gate.gate import WAIT, Gate
from afterword.gate.memories import Draft
from afterword.gate.redaction import redact
from afterword.model import limits
from afterword.model.errors import NotFound, Refused, UsageError
from afterword.model.records import EVENT_KINDS, KINDS, Event
from afterword.model.results import Detail, Receipt
from afterword.model.text import storable
from afterword.vault import frontmatter, notes, sessions
from afterword.vault.checkout import inspect
from afterword.vault.frontmatter import Value


def kind_named(name: str, *, or_event: bool = False) -> str:
    kinds = (*KINDS, *EVENT_KINDS) if or_event else KINDS
    if (kind := name.strip().lower().replace("_", "-").replace(" ", "-")) not in kinds:
        raise UsageError(f"there is no kind {name[:40]!r}. Use one of: {', '.join(kinds)}.")
    return kind


def remember(workspace: Workspace, draft: Draft, paths: Sequence[str], *, everywhere: bool) -> Receipt:
    gate = workspace.home.gate(None if everywhere else workspace.project())
    relative = list(map(inspect(workspace.cwd).relative, paths)) if paths else []
    draft = replace(draft, kind=kind_named(draft.kind), fields={**draft.fields, "paths": relative})
    try:
        return memories.remember(gate, workspace.caller, draft, lambda id: id in gate.scope.heads)
    except Refused as refusal:
        return Receipt(None, "refused", reason=str(refusal))


def _synced(workspace: Workspace) -> list[Gate]:
    gates = workspace.gates()
    for gate in gates:
        try:
            gate.sync()
        except OSError:  # in a read-only sandbox, the journal is what there is
            gate.scope.refresh()
    return gates


def _not_found(id: str) -> NotFound:
    return NotFound(f"there is no {id[:40]!r} in this project. `afterword list` and `search` show ids.")


def owner(workspace: Workspace, id: str) -> Gate:
    if gate := next((gate for gate in _synced(workspace) if id in gate.scope.heads), None):
        return gate
    if _event(workspace, id):
        raise UsageError(f"{id} is a turn of a session, not a memory. `afterword remember` makes one.")
    raise _not_found(id)


def _detail(gate: Gate, id: str) -> Detail | None:
    head = gate.scope.heads.get(id)
    if not head or not (version := gate.scope.version(head.put)):
        return None
    note = gate.scope.note(head.put, version)
    shared = {name: getattr(note, name) for name in Detail.__dataclass_fields__ if hasattr(note, name)}
    path = str(gate.scope.file(version.path)) if head.live else None
    return Detail(**shared, at=note.recorded, path=path, state="live" if head.live else "forgotten")


def _event(workspace: Workspace, id: str) -> Event | None:
    from afterword.api.store import Patience

    capturing.drain(workspace.home, WAIT, float("inf"))
    store = workspace.home.store(workspace.find_project())
    item = store.read(
        lambda index: None if (row := index.row_of(storable(id))) is None else index.item(row), Patience(), []
    )
    if not item or not item.host:
        return None
    events = (event for _, event in sessions.read(store.scopes[0].file(item.source), item.offset))
    return next((event for event in events if event and event.id == id), None)


def show(workspace: Workspace, id: str) -> Detail:
    for gate in _synced(workspace):
        if detail := _detail(gate, id):
            return detail
    if not (event := _event(workspace, id)):
        raise _not_found(id)
    return Detail(
        id=id,
        kind=event.kind,
        text=event.shown,
        author=event.speaker,
        at=event.at,
        session=event.session or None,
        source_id=event.source_id,
        host=event.host,
        branch=event.branch or None,
        paths=event.files,
    )


def listing(workspace: Workspace, kind: str | None, *, forgotten: bool) -> list[Detail]:
    """Newest first."""
    wanted = kind and kind_named(kind)
    heads = [(gate, id, head) for gate in _synced(workspace) for id, head in gate.scope.heads.items()]
    heads.sort(key=lambda found: (found[2].put.at, found[2].put.clock), reverse=True)
    details = (_detail(gate, id) for gate, id, head in heads if head.live != forgotten)
    return [detail for detail in details if detail and (not wanted or detail.kind == wanted)]


def edit(workspace: Workspace, id: str, text: str | None, fields: dict[str, Value]) -> Receipt:
    def change(markdown: str) -> str:
        if text is not None:
            check_size("the memory", text, limits.MEMORY_BYTES)
            markdown = memories.with_text(markdown, text)
        return frontmatter.with_fields(
            markdown, {n: redact(v) if isinstance(v, str) else v for n, v in fields.items()}
        )

    return revise(workspace, id, change)


def revise(workspace: Workspace, id: str, change: Callable[[str], str]) -> Receipt:
    gate = owner(workspace, id)
    if not gate.scope.heads[id].live:
        raise NotFound(f"{id} is forgotten. `afterword forget {id} --undo` brings it back.")
    return memories.revise(gate, workspace.caller, id, change)


def markdown_of(workspace: Workspace, id: str) -> str:
    return memories.as_written(owner(workspace, id), id)


def link(workspace: Workspace, source: str, target: str) -> Receipt:
    if source == target:
        raise UsageError("a memory can't be linked to itself. Give two different ids.")
    show(workspace, target)
    gate = owner(workspace, source)
    if gate is workspace.home.gate(None) and target not in gate.scope.heads:
        raise Refused("scope", f"{source} is global, so it can't point into a project. Swap the two ids.")

    def add(markdown: str) -> str:
        links = notes.parse(markdown, "note").links
        return markdown if target in links else frontmatter.with_fields(markdown, {"links": [*links, target]})

    return revise(workspace, source, add)


def forget(workspace: Workspace, id: str, *, undo: bool) -> Receipt:
    gate = owner(workspace, id)
    return (
        memories.revise(gate, workspace.caller, id, str)
        if undo
        else memories.forget(gate, workspace.caller, id)
    )
