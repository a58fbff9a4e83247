"""`Memory`, the public face of Afterword in Python."""

import builtins
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Literal, Self

from afterword.api import importing, memories, pausing, projects
from afterword.api.home import Home
from afterword.api.workspace import Workspace
from afterword.gate.memories import Draft
from afterword.model import limits
from afterword.model.errors import AfterwordError, UsageError, describe
from afterword.model.records import Caller
from afterword.model.results import (
    Coverage,
    Detail,
    Diagnosis,
    Evaluation,
    Imported,
    Pack,
    Progress,
    ProjectInfo,
    Receipt,
    Results,
    Status,
    no_progress,
)
from afterword.model.settings import load_settings
from afterword.model.times import parse_time
from afterword.vault.frontmatter import Value
from afterword.vault.projects import check_name

Place = str | os.PathLike[str]
Time = str | datetime


def open_workspace(
    channel: str, project: str | None, home: Place | None = None, *, terminal: bool = False
) -> Workspace:
    env = dict(os.environ)
    settings = load_settings(env, os.fspath(home) if home else None)
    named = settings.project if project is None else check_name(project)
    return Workspace(Home(settings, env), Caller.of(channel, env, terminal=terminal), os.getcwd(), named)


def _many(values: str | Sequence[str]) -> list[str]:
    return [values] if isinstance(values, str) else list(values)


class Memory:
    """One project's memory, with the global memories. Threads may share it.

    With no `project`, it is that of the current folder. Any failure is an `AfterwordError`.
    """

    def __init__(self, project: str | None = None, *, home: Place | None = None) -> None:
        try:
            self._adopt(open_workspace("python", project, home))
        except OSError as error:
            raise AfterwordError(describe(error)) from error

    def _adopt(self, workspace: Workspace) -> None:
        self._workspace, self._lock = workspace, threading.RLock()

    @classmethod
    def _of(cls, workspace: Workspace) -> Self:
        """For our own surfaces, which know who is calling."""
        memory = cls.__new__(cls)
        memory._adopt(workspace)
        return memory

    @contextmanager
    def _use(self, *, yes: bool = False) -> Iterator[Workspace]:
        with self._lock:
            try:
                yield self._workspace.agreed(yes)
            except UnicodeEncodeError as error:
                raise UsageError(f"{error.object[:80]!r} is not valid Unicode. Give it as UTF-8.") from None
            except OSError as error:
                raise AfterwordError(describe(error)) from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._use() as workspace:
            workspace.home.close()

    def remember(
        self,
        text: str,
        *,
        kind: str = "note",
        title: str = "",
        everywhere: bool = False,
        pin: bool = False,
        paths: Sequence[str] = (),
        tags: Sequence[str] = (),
    ) -> Receipt:
        """Store a memory; with `everywhere`, for all projects. A refusal is a receipt's `status`."""
        with self._use() as workspace:
            draft = Draft(text, kind, title, {"pinned": pin, "tags": _many(tags)})
            return memories.remember(workspace, draft, _many(paths), everywhere=everywhere)

    def search(
        self,
        query: str,
        k: int = 10,
        *,
        group_by: Literal["session"] | None = None,
        kind: str | Sequence[str] = (),
        since: Time | None = None,
        until: Time | None = None,
        explain: bool = False,
    ) -> Results:
        """The `k` memories and turns that fit best, each by its best passage."""
        from afterword.api.searching import Reading
        from afterword.recall.retrieval import Search

        if not 1 <= k <= limits.HITS:
            raise UsageError(f"k can't be {k}. Ask for 1 to {limits.HITS:,} hits.")
        if group_by not in (None, "session"):
            raise UsageError(f"hits can't be grouped by {group_by!r}. Use 'session'.")
        kinds = [memories.kind_named(name, or_event=True) for name in _many(kind or ())]
        span = parse_time(since) if since else None, parse_time(until, end_of_day=True) if until else None
        with self._use() as workspace:
            reading = Reading(workspace)
            results = reading.search(query, Search(k, bool(group_by), kinds, *span, explain))
            reading.record("search")
            return results

    def recall(self, prompt: str, *, budget: int | None = None) -> Pack:
        """What the prompt hook would hand to a session, within `budget` tokens. Often it is nothing."""
        from afterword.api.searching import Reading
        from afterword.recall.retrieval import Audience

        if budget is not None and budget < 0:
            raise UsageError(f"the budget can't be {budget}. Give a number of tokens.")
        with self._use() as workspace:
            settings, reading = workspace.home.settings, Reading(workspace)
            tokens = settings.pack_tokens if budget is None else budget
            pack = reading.recall(prompt, Audience(settings.pack_items, tokens, workspace.caller.session))
            reading.record("recall", pack.text)
            return pack

    def evaluate(self, questions: Place, *, progress: Progress = no_progress) -> Evaluation:
        """Score `search` and `recall` on JSON Lines with `query`, and `relevant` or `relevant_sessions`."""
        from afterword.api import evaluating

        with self._use() as workspace:
            return evaluating.evaluate(workspace, Path(questions), progress)

    def show(self, id: str) -> Detail:
        with self._use() as workspace:
            return memories.show(workspace, id)

    def list(self, *, kind: str | None = None, forgotten: bool = False) -> list[Detail]:
        """The memories, newest first."""
        with self._use() as workspace:
            return memories.listing(workspace, kind, forgotten=forgotten)

    def edit(
        self,
        id: str,
        text: str | None = None,
        *,
        kind: str | None = None,
        title: str | None = None,
        pin: bool | None = None,
    ) -> Receipt:
        """Change what is given, and leave the rest of the file as it is."""
        fields: dict[str, Value] = {"kind": kind and memories.kind_named(kind), "title": title, "pinned": pin}
        with self._use() as workspace:
            return memories.edit(workspace, id, text, {n: v for n, v in fields.items() if v is not None})

    def link(self, source: str, target: str) -> Receipt:
        """Point from a memory to another, or to a turn."""
        with self._use() as workspace:
            return memories.link(workspace, source, target)

    def forget(self, id: str, *, undo: bool = False) -> Receipt:
        """Take a memory out of search and recall; `undo` brings it back."""
        with self._use() as workspace:
            return memories.forget(workspace, id, undo=undo)

    def import_events(
        self, *paths: Place, dry_run: bool = False, progress: Progress = no_progress
    ) -> Imported:
        return self._import("events", paths, dry_run, progress)

    def import_transcripts(
        self, *paths: Place, dry_run: bool = False, progress: Progress = no_progress
    ) -> Imported:
        """With no paths, the history of every host on this machine."""
        return self._import("transcripts", paths, dry_run, progress)

    def import_markdown(
        self, *paths: Place, link: bool = False, dry_run: bool = False, progress: Progress = no_progress
    ) -> Imported:
        """Copy notes in or, with `link`, follow their folders in place."""
        if not link:
            return self._import("markdown", paths, dry_run, progress)
        with self._use() as workspace:
            return importing.link_folders(workspace, [*map(Path, paths)], dry_run=dry_run)

    def _import(self, sort: str, paths: Sequence[Place], dry_run: bool, progress: Progress) -> Imported:
        with self._use() as workspace:
            return importing.run(workspace, sort, [*map(Path, paths)], progress, dry_run=dry_run)

    def index(
        self,
        *,
        rebuild: bool = False,
        missing: Literal["forget", "restore"] | None = None,
        progress: Progress = no_progress,
    ) -> Coverage:
        """Return when all is indexed, vectors too. It downloads the embedding model if need be.

        `missing` says what to do about memories whose files have vanished all at once.
        """
        from afterword.api import indexing

        if missing not in (None, "forget", "restore"):
            raise UsageError(f"missing can't be {missing!r}. Use 'forget' or 'restore'.")
        with self._use() as workspace:
            home, project = workspace.home, workspace.find_project()
            if missing:
                indexing.settle_missing(home, project, workspace.caller, missing)
            indexing.index_text(home, project, progress, rebuild=rebuild)
            warnings = indexing.fetch_model(home, lambda news: progress(news, 0, 0))
            warnings += indexing.index_vectors(home, project, progress)
            return indexing.coverage(home, project, warnings)

    def status(self) -> Status:
        from afterword.api import health

        with self._use() as workspace:
            return health.status(workspace)

    def doctor(self) -> Diagnosis:
        """Check the whole home."""
        from afterword.api import health

        with self._use() as workspace:
            return health.doctor(workspace.home)

    def stop_daemon(self) -> bool:
        """Whether one was running. The next hook starts another."""
        from afterword import wire
        from afterword.api import health

        with self._use() as workspace:
            return health.daemon_id(workspace.home, wire.STOP) is not None

    def pause(
        self,
        where: Literal["session", "folder", "everywhere"] | None = None,
        *,
        session: str = "",
        off: bool = False,
    ) -> builtins.list[str]:
        """Stop capture and recall or, with `off`, resume them. Returns the pauses in force here."""
        with self._use() as workspace:
            return pausing.pause(workspace, where, session, off=off)

    def projects(self) -> builtins.list[ProjectInfo]:
        with self._use() as workspace:
            return projects.listing(workspace)

    def rename_project(self, old: str, new: str) -> ProjectInfo:
        with self._use() as workspace:
            return projects.rename(workspace, old, new)

    def merge_projects(self, source: str, target: str) -> ProjectInfo:
        """Move all of `source` into `target`, which then answers to both names."""
        with self._use() as workspace:
            return projects.merge(workspace, source, target)

    def allow_project(self, *, yes: bool = False) -> ProjectInfo:
        """Let this repository use the project that its `.afterword.toml` names, though it is another's."""
        with self._use(yes=yes) as workspace:
            return projects.allow(workspace)

    def unlink_folder(self, folder: Place) -> ProjectInfo:
        """Stop following a linked folder."""
        with self._use() as workspace:
            return projects.unlink(workspace, Path(folder))
