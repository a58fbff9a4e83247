"""One process for each home that keeps the index and the model warm. It is never required."""
