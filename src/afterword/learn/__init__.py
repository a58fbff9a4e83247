"""Drawing summaries, claims and skills from what is stored."""
