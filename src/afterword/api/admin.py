"""Bringing things in, taking them out, and keeping a home running."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from afterword.admin import projects
from afterword.api.handle import Handle, PathName
from afterword.capture import intake
from afterword.core.errors import UsageError
from afterword.core.reports import Archive, Replay, Source
from afterword.core.results import Coverage, Diagnosis, Imported, Progress, ProjectInfo, Status, no_progress
from afterword.home import pauses
from afterword.importers import imports


class AdminMethods(Handle):
    def import_events(
        self, *paths: PathName, dry_run: bool = False, progress: Progress = no_progress
    ) -> Imported:
        return self.import_from("events", *paths, dry_run=dry_run, progress=progress)

    def import_transcripts(
        self, *paths: PathName, dry_run: bool = False, progress: Progress = no_progress
    ) -> Imported:
        """With no paths, the history of every host on this machine."""
        return self.import_from("transcripts", *paths, dry_run=dry_run, progress=progress)

    def import_markdown(
        self, *paths: PathName, link: bool = False, dry_run: bool = False, progress: Progress = no_progress
    ) -> Imported:
        """Copy notes in or, with `link`, follow their folders in place."""
        if not link:
            return self.import_from("markdown", *paths, dry_run=dry_run, progress=progress)
        with self._use() as call:
            return imports.link_folders(call, [*map(Path, paths)], dry_run=dry_run)

    def import_from(
        self,
        importer: str,
        *paths: PathName,
        projects: Mapping[str, str] | None = None,
        dry_run: bool = False,
        progress: Progress = no_progress,
    ) -> Imported:
        """Move in from another tool; with no paths, from its usual place.

        `projects` maps its names to ours.
        """
        with self.at(None)._use() as call:
            return imports.run(call, importer, [*map(Path, paths)], progress, dry_run=dry_run, names=projects)

    def replay(self, *paths: PathName, progress: Progress = no_progress) -> Replay:
        """What the hooks would have handed to these transcripts' sessions; with no paths, to this project's.

        It works in a throwaway home, and changes nothing in this one.
        """
        from afterword.admin import replay

        with self._use() as call:
            return replay.run(call, [*map(Path, paths)], progress)

    def sources(self) -> list[Source]:
        """What there is on this machine to import."""
        with self._use() as call:
            return imports.sources(call)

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
        from afterword.home import index_upkeep

        if missing not in (None, "forget", "restore"):
            raise UsageError(f"missing can't be {missing!r}. Use 'forget' or 'restore'.")
        with self._use() as call:
            home, project = call.home, call.find_project()
            if missing:
                index_upkeep.settle_missing(home, project, call.caller, missing)
            intake.drain(call)
            index_upkeep.index_text(home, project, progress, rebuild=rebuild)
            warnings = index_upkeep.fetch_model(home, lambda news: progress(news, 0, 0))
            warnings += index_upkeep.index_vectors(home, project, progress)
            return index_upkeep.coverage(home, project, warnings)

    def status(self) -> Status:
        from afterword.admin import health

        with self._use() as call:
            return health.status(call)

    def doctor(self, *, fix: bool = False) -> Diagnosis:
        """Check the whole home. `fix` mends what can be mended with nothing lost."""
        from afterword.admin import doctor

        with self._use() as call:
            return doctor.doctor(call, fix=fix)

    def stop_daemon(self) -> bool:
        """Whether one was running. The next hook starts another."""
        from afterword import wire
        from afterword.admin import health

        with self._use() as call:
            return health.daemon_id(call.home, wire.STOP) is not None

    def pause(
        self,
        where: Literal["session", "folder", "everywhere"] | None = None,
        *,
        session: str = "",
        off: bool = False,
    ) -> list[str]:
        """Stop capture and recall or, with `off`, resume them. Returns the pauses in force here."""
        with self._use() as call:
            return pauses.change(call, where, session, off=off)

    def projects(self) -> list[ProjectInfo]:
        with self._use() as call:
            return projects.listing(call)

    def rename_project(self, old: str, new: str) -> ProjectInfo:
        with self._use() as call:
            return projects.rename(call, old, new)

    def merge_projects(self, source: str, target: str) -> ProjectInfo:
        """Move all of `source` into `target`, which then answers to both names."""
        with self._use() as call:
            return projects.merge(call, source, target)

    def use_project(self, name: str, *, yes: bool = False) -> ProjectInfo:
        """Make a project this folder's, merging into it what the folder has so far."""
        with self._use(yes=yes) as call:
            return projects.use(call, name)

    def allow_project(self, *, yes: bool = False) -> ProjectInfo:
        """Let this repository use the project that its `.afterword.toml` names, though it is another's."""
        with self._use(yes=yes) as call:
            return projects.allow(call)

    def unlink_folder(self, folder: PathName) -> ProjectInfo:
        """Stop following a linked folder."""
        with self._use() as call:
            return projects.unlink(call, Path(folder))

    def backup(self, file: PathName) -> Archive:
        """Write the whole home, but for its cache, to a new zip file."""
        from afterword.admin import archives

        with self._use() as call:
            return archives.backup(call, Path(file))

    def restore(self, file: PathName, *, dry_run: bool = False, yes: bool = False) -> Archive:
        """Add a backup to this home. Later changes stand, and what was erased here stays erased."""
        from afterword.admin import archives

        with self._use(yes=yes) as call:
            return archives.restore(call, Path(file), dry_run=dry_run)

    def export(self, folder: PathName, *, everywhere: bool = False) -> Archive:
        """Write this project, or the global memories, as Markdown and JSON Lines that can be imported."""
        from afterword.admin import archives

        with self._use() as call:
            return archives.export(call, Path(folder), everywhere=everywhere)
