import gc
import os
import tempfile
from functools import cache
from pathlib import Path

import pytest

from afterword import AfterwordError, Memory
from afterword.core.settings import Settings
from afterword.index import embedder
from afterword.index.models import Model

from rig.hosts import approve_codex_hooks
from scripted import Scripted
from support import BIN, ROOT, Session, cli, make_repository, stop_daemon

MODELS = ROOT / ".dev" / "models"


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="count a skipped test as a failure")


def pytest_collection_finish():
    gc.freeze()  # Every erasure collects garbage, and would go through all the collected tests each time.


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"skipped: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def models():
    """The real embedding model, downloaded once into the checkout."""
    settings, env = Settings(home=""), {"HF_HUB_CACHE": str(MODELS)}
    try:
        if not embedder.find(settings, env):
            embedder.download(settings.embedder, env)
    except AfterwordError as error:
        pytest.skip(str(error))
    return MODELS


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every test has a HOME of its own, and an environment built from nothing."""
    for name in list(os.environ):
        if not name.startswith(("PYTEST", "SYSTEMROOT")):
            monkeypatch.delenv(name)
    user = tmp_path / "user"
    (user / "shop").mkdir(parents=True)
    (tmp_path / "tmp").mkdir()
    environment = {
        "HOME": user,
        "TMPDIR": tmp_path / "tmp",
        "PATH": os.pathsep.join([str(BIN), os.defpath, "/usr/local/bin"]),
        "AFTERWORD_HOME": user / ".afterword",
        "AFTERWORD_EMBEDDER": "off",
        "AFTERWORD_DAEMON": "off",
        "AFTERWORD_HOOK_SECONDS": 60,  # so that no test depends on the machine's speed
    }
    for name, value in environment.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setattr(tempfile, "tempdir", None)
    monkeypatch.chdir(user / "shop")
    return user / ".afterword"


_load, _load_once = Model.load, cache(Model.load)


@pytest.fixture
def vectors(models, monkeypatch):
    """Turn the real embedder on. Loading it takes longer than most tests, so they share it."""

    def load(model):
        return (_load_once if model.weights.is_relative_to(models) else _load)(model)

    monkeypatch.setattr(Model, "load", load)
    monkeypatch.delenv("AFTERWORD_EMBEDDER")
    monkeypatch.setenv("HF_HUB_CACHE", str(models))


@pytest.fixture(params=["text", "hybrid"])
def either_ranker(request, models):
    if request.param == "hybrid":
        request.getfixturevalue("vectors")


@pytest.fixture
def memory():
    with Memory() as opened:
        yield opened


@pytest.fixture
def large(monkeypatch):
    """Make every scope count as large, and be packed after each change. Return the jobs that hooks start."""
    monkeypatch.setattr("afterword.gate.survey.LARGE", 1)
    monkeypatch.setattr("afterword.index.manifest._PACK_AFTER", 0)
    monkeypatch.setattr("afterword.index.manifest._SETTLED_NS", 0)
    started = []
    monkeypatch.setattr("afterword.home.background.start", lambda call, *job: started.append(job))
    return started


@pytest.fixture
def repository():
    return make_repository(Path.cwd(), "git@example.com:acme/shop.git")


@pytest.fixture
def session():
    return Session("first")


@pytest.fixture
def daemon(monkeypatch):
    """Let hooks start a daemon, and stop it after the test."""
    monkeypatch.delenv("AFTERWORD_DAEMON")
    yield
    stop_daemon()


@pytest.fixture
def model(monkeypatch):
    with Scripted() as server:
        monkeypatch.setenv("AFTERWORD_MODEL_URL", server.url)
        monkeypatch.setenv("AFTERWORD_MODEL", "scripted")
        server.answers.setdefault("result", {"quotes": [], "result": ""})
        yield server
        server.shutdown()


@pytest.fixture
def wired(vectors, daemon, repository):
    assert cli("setup", "claude-code", "codex", "--yes").status == 0
    approve_codex_hooks()
