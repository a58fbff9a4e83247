import re
import sqlite3
from pathlib import Path


class Tool:
    def __init__(self, store: Path) -> None:
        self.database = sqlite3.connect(store / "fts5.db")

    def add(self, items: list[dict]) -> None:
        with self.database as database:
            database.execute("CREATE VIRTUAL TABLE items USING fts5(id UNINDEXED, text, tokenize=porter)")
            rows = [(item["id"], f"{item.get('speaker', '')}: {item['text']}") for item in items]
            database.executemany("INSERT INTO items VALUES (?, ?)", rows)

    def search(self, query: str, k: int) -> list[str]:
        words = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", query)) or '""'
        sql = "SELECT id FROM items WHERE items MATCH ? ORDER BY rank LIMIT ?"
        return [id for (id,) in self.database.execute(sql, [words, k])]
