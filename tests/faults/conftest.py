import os

import pytest


@pytest.fixture(autouse=True)
def unflushed(monkeypatch):
    """Skip fsync for speed: a killed process loses nothing that it wrote, flushed or not."""
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
