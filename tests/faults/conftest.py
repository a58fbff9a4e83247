import os

import pytest


@pytest.fixture(autouse=True)
def unflushed(monkeypatch):
    """A process that dies loses nothing that it has written, so flushing would only take time."""
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
