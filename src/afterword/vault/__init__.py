"""The files that are the truth: memories, sessions, the journal and its objects."""
