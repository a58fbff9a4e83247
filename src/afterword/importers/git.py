"""Importing a repository's commit messages as events."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from afterword.core.errors import BadInput
from afterword.core.records import Event
from afterword.core.times import parse_time
from afterword.importers import foreign
from afterword.importers.request import ImportRequest
from afterword.vault.checkout import inspect
from afterword.vault.git import run_git

NAME = "git"
_FORMAT = "--format=%H%n%aI%n%an%n%B"


def find(env: Mapping[str, str], cwd: str) -> list[Path]:
    return [checkout.root] if (checkout := inspect(cwd)).git else []


def _commits(root: Path) -> Iterator[Event]:
    here = "-C", str(root), "-c", "log.showSignature=false"
    listed = run_git(*here, "log", "-z", "--no-merges", "--reverse", "--encoding=UTF-8", _FORMAT, seconds=600)
    if not listed:
        raise BadInput(
            f"git gives no history for {root}. Check that git is installed, and that it has a commit."
        )
    for record in filter(None, listed.split("\0")):
        commit, at, author, message = record.split("\n", 3)
        if text := message.strip():
            yield Event(host=NAME, session="", at=parse_time(at), speaker=author, text=text, source_id=commit)


def run(request: ImportRequest) -> None:
    for path in request.paths:
        if not (checkout := inspect(path)).git:
            raise BadInput(f"{path} is not in a git repository. Check the path.")
        commits, name = list(_commits(checkout.root)), checkout.root.name
        if gate := request.gate_named(name) if name in request.names else request.gate(checkout):
            foreign.keep_events(request, path, gate, commits)
