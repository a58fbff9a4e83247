"""Coding agents: reading their transcripts, and wiring Afterword into their settings."""
