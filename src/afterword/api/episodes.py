"""A project's episodes, for the work that is no search."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from afterword.api.home import Home
from afterword.api.workspace import Workspace
from afterword.episodes import boundaries, templates
from afterword.episodes.extraction import Extractor, episodes_in
from afterword.episodes.records import Episode, is_trunk
from afterword.gate.gate import WAIT, Gate
from afterword.model.records import Event
from afterword.vault import sessions

if TYPE_CHECKING:
    from afterword.index.snapshot import Snapshot

_LATEST = 16
_SLICE = 1000


def extractor(home: Home, gate: Gate, wait: float = WAIT, until: float = math.inf) -> Extractor:
    """Return a function from one session's events to its episodes. Only the index knows the templates."""

    def extract(events: Sequence[Event]) -> list[Episode]:
        own: dict[str, str] = {}
        if long := {
            each.text for each in events if boundaries.is_prompt(each) and templates.may_hold(each.text)
        }:
            from afterword.api.store import Patience

            name = sessions.name_of(events[0].host, events[0].session)
            store = home.store(home.projects.named(gate.scope.folder.name))
            store.read(
                lambda index: own.update((text, index.own_words(text, name)) for text in long),
                Patience(wait, until, _SLICE),
                [],
            )
        return list(episodes_in(events, lambda text: own.get(text, text)))

    return extract


def latest(workspace: Workspace, branch: str, wait: float, until: float) -> list[Episode]:
    """Return the project's last episodes and this branch's, newest first, without what was taken back."""
    project = workspace.find_project()
    if not project or not (workspace.gate(project).scope.folder / sessions.FOLDER).exists():
        return []
    from afterword.api.store import Patience
    from afterword.recall.screening import Screen

    store = workspace.store(project)

    def read(index: "Snapshot") -> list[Episode]:
        here = [] if is_trunk(branch) else index.episodes.latest(_LATEST, branch)
        distinct = {each.id: each for each in (*index.episodes.latest(_LATEST), *here)}
        return [*map(Screen(index, store.gates[0].standing()).standing_part, distinct.values())]

    return store.read(read, Patience(wait, until, _SLICE), []) or []
