import os

import pytest

from machines import Machine


@pytest.fixture(autouse=True)
def unflushed(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)


@pytest.fixture
def laptop(tmp_path):
    return Machine(tmp_path / "laptop")


@pytest.fixture
def desk(tmp_path):
    return Machine(tmp_path / "desk")


@pytest.fixture
def spare(tmp_path):
    return Machine(tmp_path / "spare")


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "shared"


@pytest.fixture
def meet(folder, laptop, desk):
    """Sync the laptop and the desk until each has all of the other's changes."""

    def meet():
        return [machine.sync(folder) for machine in (laptop, desk, laptop, desk)]

    return meet
