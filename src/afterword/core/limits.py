"""Stated limits on input. docs/settings.md lists them."""

MEMORY_BYTES = 1_000_000
EVENT_BYTES = 1_000_000
FIELD_CHARS = 500
QUERY_CHARS = 100_000
AROUND = 50
"""The most events that can be asked for on each side of a turn."""
HITS = 10_000
LINE_BYTES = 64_000_000
SETTINGS_BYTES = 64_000_000
JSON5_CHARS = 2_000_000
DEPTH = 50
"""How deeply parsed input may nest."""
FORM_BYTES = 10_000_000
OBSERVATIONS = 1000
CLAIMS = 100
USUAL_ROWS = 1000
"""How many rows a SQL query returns by default. `ROWS` is the most that can be asked for."""
ROWS = 100_000
RESULT_CHARS = 50_000_000
"""The largest result of a SQL query."""
SHORTEST_SHARED = 16
"""The fewest letters that a value needs for a writer's tombstone on it to be shared with a team.

A tombstone on fewer, such as one common word, could take away much that the team has shared.
"""
REPAIR_LINES = 8
REPAIR_CHARS = 600
