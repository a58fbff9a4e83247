"""`Memory`'s methods that import, index, check, pause and back up a home, and that manage its projects."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from afterword import wire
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
        """Import events from JSON Lines files, and return how many were imported and skipped."""
        return self.import_from("events", *paths, dry_run=dry_run, progress=progress)

    def import_transcripts(
        self, *paths: PathName, dry_run: bool = False, progress: Progress = no_progress
    ) -> Imported:
        """Import hosts' transcripts, and return how many events were imported and skipped.

        With no paths, it imports the history of every host on this machine.
        """
        return self.import_from("transcripts", *paths, dry_run=dry_run, progress=progress)

    def import_markdown(
        self, *paths: PathName, link: bool = False, dry_run: bool = False, progress: Progress = no_progress
    ) -> Imported:
        """Copy Markdown files in as memories, and return how many were imported and skipped.

        With `link`, the folders are followed in place, and nothing is copied.
        """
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
        """Run the named importer, and return how many items were imported and skipped.

        With no paths, the importer reads the other tool's usual place. `projects` maps that tool's project
        names to Afterword's.
        """
        with self.at(None)._use() as call:
            return imports.run(call, importer, [*map(Path, paths)], progress, dry_run=dry_run, names=projects)

    def replay(self, *paths: PathName, progress: Progress = no_progress) -> Replay:
        """Return what the hooks would have handed to the sessions in these transcripts.

        With no paths, it replays this project's transcripts. It works in a throwaway home, and changes
        nothing in this one.
        """
        from afterword.admin import replay

        with self._use() as call:
            return replay.run(call, [*map(Path, paths)], progress)

    def sources(self) -> list[Source]:
        """Return the files and folders on this machine that can be imported, each with its importer."""
        with self._use() as call:
            return imports.sources(call)

    def index(
        self,
        *,
        rebuild: bool = False,
        missing: Literal["forget", "restore"] | None = None,
        progress: Progress = no_progress,
    ) -> Coverage:
        """Index everything, including vectors, and return how much of the project is searchable.

        It downloads the chosen models if need be. `missing` says what to do about memories whose files have
        vanished all at once.
        """
        from afterword.home import index_upkeep, second_opinion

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
            warnings += second_opinion.fetch_model(home, lambda news: progress(news, 0, 0))
            warnings += second_opinion.judge_new(home, project, progress)
            return index_upkeep.coverage(home, project, warnings)

    def status(self) -> Status:
        """Return what is stored for this project, and the state of the daemon, the hosts and the jobs."""
        from afterword.admin import health

        with self._use() as call:
            return health.status(call)

    def doctor(self, *, fix: bool = False, mask: bool = False, yes: bool = False) -> Diagnosis:
        """Check the whole home, and return the problems found.

        With `fix`, it also mends whatever can be mended without losing anything. With `mask`, it masks the
        secrets that it finds for good, which only a person may do.
        """
        from afterword.admin import doctor

        with self._use(yes=yes) as call:
            return doctor.doctor(call, fix=fix, mask=mask)

    def stop_daemon(self) -> bool:
        """Stop the daemon, and return whether one was running. The next hook starts another."""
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
        """Stop capture and recall or, with `off`, resume them. Return the pauses now in force here."""
        with self._use() as call:
            return pauses.change(call, where, session, off=off)

    def projects(self) -> list[ProjectInfo]:
        """Return every project in the home."""
        with self._use() as call:
            return projects.listing(call)

    def rename_project(self, old: str, new: str) -> ProjectInfo:
        """Rename a project, and return it. The old name keeps working."""
        with self._use() as call:
            return projects.rename(call, old, new)

    def merge_projects(self, source: str, target: str) -> ProjectInfo:
        """Move everything in `source` into `target`, and return `target`, which now has both names."""
        with self._use() as call:
            return projects.merge(call, source, target)

    def use_project(self, name: str, *, yes: bool = False) -> ProjectInfo:
        """Tie this folder to the named project, and return that project.

        Whatever is stored for the folder so far is merged into the project.
        """
        with self._use(yes=yes) as call:
            return projects.use(call, name)

    def allow_project(self, *, yes: bool = False) -> ProjectInfo:
        """Let this repository use the project that its `.afterword.toml` names, and return that project.

        This is needed when the project belongs to another repository.
        """
        with self._use(yes=yes) as call:
            return projects.allow(call)

    def unlink_folder(self, folder: PathName) -> ProjectInfo:
        """Stop following a folder that `import_markdown(link=True)` added, and return the project."""
        with self._use() as call:
            return projects.unlink(call, Path(folder))

    def backup(self, file: PathName | None = None) -> Archive:
        """Write the whole home, except its cache and keys, to a new zip file. Return what the file holds.

        With no `file`, it goes into `~/afterword-backups`.
        """
        from afterword.admin import archives

        with self._use() as call:
            return archives.backup(call, Path(file) if file else None)

    def restore(self, file: PathName, *, dry_run: bool = False, yes: bool = False) -> Archive:
        """Add a backup's contents to this home, and return what the backup holds.

        Changes made since the backup are kept, and what was erased here stays erased.
        """
        from afterword.admin import archives

        with self._use(yes=yes) as call:
            return archives.restore(call, Path(file), dry_run=dry_run)

    def export(self, folder: PathName | None = None, *, everywhere: bool = False) -> Archive:
        """Write this project to a new folder as Markdown and JSON Lines, and return what was written.

        The files can be imported again. With `everywhere`, it writes the global memories instead. With no
        `folder`, it goes into `~/afterword-backups`.
        """
        from afterword.admin import archives

        with self._use() as call:
            return archives.export(call, Path(folder) if folder else None, everywhere=everywhere)
