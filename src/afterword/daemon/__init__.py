"""Two processes for each home, which keep it open and the embedder loaded. They are never required."""
