import os
from pathlib import Path

from fastembed import SparseTextEmbedding, TextEmbedding
from mem0 import Memory
from mem0.embeddings import fastembed

MODEL = "sentence-transformers/all-MiniLM-L6-v2"


class Tool:
    def __init__(self, store: Path) -> None:
        folder = os.environ["BENCH_MODEL"]
        fastembed.TextEmbedding = lambda model_name: TextEmbedding(model_name, specific_model_path=folder)
        qdrant = {"path": str(store / "qdrant"), "on_disk": True, "embedding_model_dims": 384}
        self.memory = Memory.from_config(
            {
                "embedder": {"provider": "fastembed", "config": {"model": MODEL}},
                "vector_store": {"provider": "qdrant", "config": qdrant},
                "llm": {"provider": "openai", "config": {"api_key": "never used"}},
                "history_db_path": str(store / "history.db"),
            }
        )
        # Its BM25 part would download nothing but a list of stop words, and is silently off if that fails.
        self.memory.vector_store._bm25_encoder = SparseTextEmbedding(
            "Qdrant/bm25", specific_model_path=folder, stopwords=set(os.environ["BENCH_STOP_WORDS"].split())
        )

    def add(self, items: list[dict]) -> None:
        for item in items:
            text = f"{item.get('speaker', '')}: {item['text']}"
            self.memory.add(text, user_id="bench", metadata={"item": item["id"]}, infer=False)

    def search(self, query: str, k: int) -> list[str]:
        found = self.memory.search(query, top_k=k, filters={"user_id": "bench"})
        return [hit["metadata"]["item"] for hit in found["results"]]
