import json
from pathlib import Path

from afterword import Memory


class Tool:
    def __init__(self, store: Path) -> None:
        self.store, self.memory = store, Memory("bench", home=store / "home")

    def add(self, items: list[dict]) -> None:
        (self.store / "items.jsonl").write_text("".join(json.dumps(item) + "\n" for item in items))
        self.memory.import_events(self.store / "items.jsonl")
        self.memory.index()

    def search(self, query: str, k: int) -> list[str | None]:
        return [hit.source_id for hit in self.memory.search(query, k).hits]
