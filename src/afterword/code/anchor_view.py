"""Memories' anchors in the code, as recall uses them.

The graph's modules are imported only when there are anchors to check, which keeps hooks quick.
"""

from collections.abc import Iterable
from functools import cached_property

from afterword.code import anchors
from afterword.code.anchors import GRAPH_FILE, Anchors
from afterword.core.ids import stable_id
from afterword.home.call import Call
from afterword.index.cards import Card
from afterword.vault.projects import Project


class AnchorView:
    """One project's anchors, for the length of one call."""

    def __init__(self, call: Call, project: Project | None) -> None:
        self._call = call
        self._project = project
        self.root = call.root(project)

    @cached_property
    def _anchors(self) -> dict[str, Anchors]:
        return anchors.load(self._call.home, self._project.id) if self._project else {}

    @property
    def has_graph(self) -> bool:
        cache = self._call.home.settings.cache
        return bool(self._project and (cache / self._project.id / GRAPH_FILE).exists())

    def is_anchored(self, card: Card) -> bool:
        """Return whether the memory has anchors that were made for its present text."""
        own = self._anchors.get(card.id)
        return bool(own and own.symbols and own.text == stable_id("", card.text or ""))

    def staleness(self, card: Card) -> str:
        """Return why a memory is stale, or an empty string if it is not."""
        return self.staleness_by_id([card]).get(card.id, "")

    def staleness_by_id(self, cards: Iterable[Card]) -> dict[str, str]:
        """Return the staleness of each anchored memory among these, with one look at the graph."""
        known = {card.id: self._anchors[card.id] for card in cards if self.is_anchored(card)}
        if not (self._project and known):
            return {}
        from afterword.code import checkout_graph

        return checkout_graph.staleness(self._call, self._project, known)

    def nearby(self, prompt: str) -> dict[str, str]:
        """Return the memories about the symbols that a prompt names, or their neighbours: a reason by id."""
        if not (self._project and self._anchors and anchors.names_in(prompt)):
            return {}
        from afterword.code import checkout_graph

        return checkout_graph.nearby(self._call, self._project, prompt, self._anchors)

    def attach(self, id: str | None) -> None:
        """Anchor a memory to the symbols that it names, if the project has a graph."""
        card = self._call.home.gate(self._project).manifest.of(id) if id and self.has_graph else None
        if self._project and card and anchors.names_in(card.text or ""):
            from afterword.code import checkout_graph

            checkout_graph.attach(self._call, self._project, card.id)
