"""Drawing lessons, summaries, claims and skills from what is stored."""
