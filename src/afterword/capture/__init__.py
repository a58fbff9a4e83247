"""Following hosts' transcripts, and storing what they gain as events."""
