"""A person's machines, each with a HOME of its own."""

import contextlib
import os
from pathlib import Path
from unittest.mock import patch

from afterword import Memory

from support import Session, cli, files_holding, snapshot_of, stored_events


class Machine:
    def __init__(self, root, work="shop"):
        self.user, self.home, self.work = root, root / ".afterword", root / work
        self.work.mkdir(parents=True)

    @contextlib.contextmanager
    def used(self, folder=None):
        with (
            patch.dict(os.environ, HOME=str(self.user), AFTERWORD_HOME=str(self.home)),
            contextlib.chdir(folder or self.work),
        ):
            yield

    def __getattr__(self, name):
        """Any method of `Memory`, called on this machine."""

        def method(*arguments, **options):
            with self.used(), Memory() as memory:
                return getattr(memory, name)(*arguments, **options)

        return method

    def cli(self, *arguments):
        with self.used():
            return cli(*arguments)

    def sync(self, place, **options):
        with self.used(), Memory() as memory:
            return memory.sync(place, yes=True, **options).exchanges[0]

    def say(self, session, text):
        with self.used():
            Session(session).say(text).fire()

    def memories(self):
        return {each.id: each.text for each in self.list()}

    def turns(self):
        with self.used():
            return [event["text"] for event in stored_events() if event["speaker"] == "user"]

    def holding(self, text):
        return files_holding(text, self.home)


def parcels(folder):
    """The files in a sync folder, oldest first."""
    return sorted(snapshot_of(folder), key=lambda path: Path(path).name)
