import os
import shutil
from pathlib import Path

from mempalace.palace import get_collection
from mempalace.searcher import search_memories


class Tool:
    def __init__(self, store: Path) -> None:
        self.palace = str(store / "palace")
        model = Path.home() / ".cache/chroma/onnx_models/all-MiniLM-L6-v2/onnx"
        if not model.exists():  # or Chroma would download a copy of its own
            shutil.copytree(os.environ["BENCH_MODEL"], model)

    def add(self, items: list[dict]) -> None:
        collection = get_collection(self.palace)
        for start in range(0, len(items), 500):
            some = items[start : start + 500]
            collection.add(
                ids=[item["id"] for item in some],
                documents=[f"{item.get('speaker', '')}: {item['text']}" for item in some],
                metadatas=[{"wing": "bench", "room": "all", "source_file": item["id"]} for item in some],
            )

    def search(self, query: str, k: int) -> list[str]:
        return [hit["source_path"] for hit in search_memories(query, self.palace, n_results=k)["results"]]
