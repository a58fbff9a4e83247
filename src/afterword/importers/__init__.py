"""Bringing in what people already have. A source is only ever read."""
