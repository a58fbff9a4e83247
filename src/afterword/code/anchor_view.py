"""Memories' anchors in the code, as recall uses them. The graph's modules load only if there are any."""

from collections.abc import Iterable
from functools import cached_property

from afterword.code import anchors
from afterword.code.anchors import GRAPH_FILE, Anchors
from afterword.core.ids import stable_id
from afterword.home.call import Call
from afterword.index.manifest import Card
from afterword.vault.projects import Project


class AnchorView:
    def __init__(self, call: Call, project: Project | None) -> None:
        self._call = call
        self._project = project
        self.root = call.root(project)

    @cached_property
    def _anchors(self) -> dict[str, Anchors]:
        return anchors.load(self._call.home, self._project.id) if self._project else {}

    @property
    def has_graph(self) -> bool:
        return bool(
            self._project and (self._call.home.settings.cache / self._project.id / GRAPH_FILE).exists()
        )

    def is_anchored(self, card: Card) -> bool:
        own = self._anchors.get(card.id)
        return bool(own and own.symbols and own.text == stable_id("", card.text or ""))

    def staleness(self, card: Card) -> str:
        return self.marks([card]).get(card.id, "")

    def marks(self, cards: Iterable[Card]) -> dict[str, str]:
        """The staleness of many, with one look at the graph."""
        known = {card.id: self._anchors[card.id] for card in cards if self.is_anchored(card)}
        if not (self._project and known):
            return {}
        from afterword.code import checkout_graph

        return checkout_graph.staleness(self._call, self._project, known)

    def nearby(self, prompt: str) -> dict[str, str]:
        """The ids of the memories about what a prompt names or its neighbours, each with why."""
        if not (self._project and self._anchors and anchors.names_in(prompt)):
            return {}
        from afterword.code import checkout_graph

        return checkout_graph.nearby(self._call, self._project, prompt, self._anchors)

    def attach(self, id: str | None) -> None:
        card = self._call.home.gate(self._project).manifest.of(id) if id and self.has_graph else None
        if self._project and card and anchors.names_in(card.text or ""):
            from afterword.code import checkout_graph

            checkout_graph.attach(self._call, self._project, card.id)
