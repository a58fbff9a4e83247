"""Importing the notes, transcripts and memories that people already have. A source is only ever read."""
