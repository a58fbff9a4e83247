"""One process for each home, which keeps the index and the embedder loaded. It is never required."""
