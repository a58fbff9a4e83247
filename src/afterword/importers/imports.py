"""Imports, and linked folders."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import Struct

from afterword.continuity import checkpoint_writes
from afterword.core import files, inputs
from afterword.core.deadline import LOCK_WAIT
from afterword.core.errors import AfterwordError, NotFound, Refused, UsageError
from afterword.core.ids import stable_id
from afterword.core.reports import Source
from afterword.core.results import Imported, Progress, no_progress
from afterword.gate.gate import Gate
from afterword.home import background, pauses
from afterword.home.call import Call
from afterword.home.home import Home
from afterword.importers.request import ImportRequest
from afterword.learn import lessons
from afterword.memories import material
from afterword.vault import notes, sessions
from afterword.vault.checkout import Checkout
from afterword.vault.notes import slug
from afterword.vault.projects import Identity, Project, check_name, fold

_STORES = ("claude-mem", "logos", "vaultmind", "ai-memory", "basic-memory")
_CHECKPOINTED = 50
"""Of each project's imported sessions, only the latest get a checkpoint."""


class Repeated(Struct, frozen=True):
    """An import of another tool's store, as it was last asked for."""

    importer: str
    paths: list[str]
    cwd: str
    project: str = ""
    names: dict[str, str] = {}

    @property
    def name(self) -> str:
        return f"{self.importer}-{stable_id('', *self.paths)[:4]}"

    def last_change(self) -> float:
        """Return when a file of it last changed. A database that is in use changes in its write-ahead log."""
        found = (
            inputs.walk(each, ("",)) if os.path.isdir(each) else (each, f"{each}-wal") for each in self.paths
        )
        return max(
            (os.path.getmtime(file) for some in found for file in some if os.path.exists(file)), default=0
        )


def followed(call: Call) -> list[Repeated]:
    """What the `import` switch keeps up with: each store that was imported before, and claude-mem's."""
    known = files.read_record(call.home.path("imports"), list[Repeated]) or []
    if all(each.importer != "claude-mem" for each in known) and (paths := _find(call, "claude-mem")):
        known.append(Repeated("claude-mem", [*map(str, paths)], call.cwd))
    return known


def _follow(call: Call, new: Repeated) -> None:
    path = call.home.path("imports")
    known = files.read_record(path, list[Repeated]) or []
    files.write_record(path, [*(each for each in known if each.name != new.name), new])


def _find(call: Call, importer: str) -> list[Path]:
    from afterword.importers.table import importer_of

    find = importer_of(importer).find
    return find(call.home.env, call.cwd) if find else []


def sources(call: Call) -> list[Source]:
    from afterword.importers.table import importer_names

    found = []
    for importer in importer_names():
        with suppress(AfterwordError, OSError):  # importing it says what is wrong
            found += [Source(importer, files.printable(path)) for path in _find(call, importer)]
    return found


@dataclass(frozen=True, slots=True)
class _Targets:
    """Which project each thing goes to."""

    call: Call
    names: dict[str, str]
    """It learns where each name went, so that a repeat from another folder goes there too."""
    dry_run: bool
    report: Imported

    def _gate(self, project: Project | None, name: str) -> Gate:
        home = self.call.home
        if not project:  # a dry run makes none, so it compares with one that is empty
            project = Project(home.settings.cache / "absent" / name, Identity(stable_id("p", name)))
        if project.name not in self.report.projects:
            self.report.projects.append(project.name)
        home.gate(project).refresh()
        return home.gate(project)

    def of_checkout(self, checkout: Checkout | None) -> Gate:
        call, checkout = self.call, checkout or self.call.checkout
        if call.named:
            return self._gate(call.find_project() if self.dry_run else call.project(), call.named)
        return self._gate(
            call.home.projects.resolve("", checkout, create=not self.dry_run), checkout.root.name
        )

    def of_name(self, name: str | None) -> Gate | None:
        """Other tools know a project only by its folder's name."""
        call, key = self.call, name or ("global" if name is None else ".")
        projects, mapped = call.home.projects, self.names.get(key)
        if mapped == "":
            return None
        if mapped is None and name is None:
            return call.home.gate(None)
        if not mapped and (call.named or fold(name or "") in ("", fold(call.checkout.root.name))):
            gate = self.of_checkout(None)
        else:
            ours = mapped or self._only_one_called(key)
            gate = self._gate(
                projects.named(ours) if self.dry_run else projects.resolve(ours, None, create=True), ours
            )
        self.names[key] = gate.scope.folder.name
        return gate

    def _only_one_called(self, name: str) -> str:
        projects = self.call.home.projects.all()
        alike = [
            p.name for p in projects if fold(name) in (fold(Path(each).name) for each in p.identity.folders)
        ]
        if len(alike) > 1:
            raise UsageError(
                f"{name!r} could be {' or '.join(alike)}. Say which, with --map {name}={alike[0]}."
            )
        return alike[0] if alike else slug(name)


def run(
    call: Call,
    importer: str,
    paths: Sequence[Path],
    progress: Progress,
    *,
    dry_run: bool,
    names: Mapping[str, str] | None = None,
) -> Imported:
    """`names` maps another tool's project names to ours, or to nothing to leave one out."""
    from afterword.importers.table import importer_of

    home, report, names = call.home, Imported(), dict(names or {})
    chosen = importer_of(importer)
    for name in filter(None, names.values()):
        check_name(name)
    if not (paths := paths or _find(call, importer)) and importer != "transcripts":
        error = NotFound if chosen.find else UsageError
        raise error(f"`import {importer}` finds nothing here. Name the file or folder to import.")
    if missing := next((path for path in paths if not path.exists()), None):
        raise NotFound(f"there is no file or folder {missing}. Check the path.")
    caller, paused = replace(call.caller, channel="import"), pauses.load(home)
    places = [files.printable(path.absolute()) for path in paths]
    for earlier in followed(call) if not call.named else ():
        if (earlier.importer, earlier.paths, earlier.project) == (importer, places, ""):
            names = earlier.names | names
    to = _Targets(call, names, dry_run, report)
    job = ImportRequest(
        paths=paths,
        gate=to.of_checkout,
        named=to.of_name,
        mapped=names,
        caller=caller,
        pauses=paused,
        progress=progress,
        dry_run=dry_run,
        env=home.env,
        cwd=call.cwd,
        is_stored=lambda name: any((each.folder / name).exists() for each in home.projects.all()),
        report=report,
    )
    chosen.run(job)
    if not dry_run:
        report.operation = job.batch if report.imported else None
        if call.switches.is_on("checkpoint"):
            _checkpoint_latest(home, job)
        if call.switches.is_on("lessons"):
            _draw_lessons(job)
        if importer in _STORES:
            _follow(call, Repeated(importer, places, files.printable(call.cwd), call.named, names))
    return report


def _checkpoint_latest(home: Home, job: ImportRequest) -> None:
    from afterword.home import index_upkeep
    from afterword.memories import episodes

    for name in job.report.projects if job.sessions else ():
        index_upkeep.index_text(home, home.projects.require(name), job.progress)
    counts = Counter[str]()
    for _, checkout, host, session in sorted(job.sessions, key=lambda each: -each[0]):
        gate = job.gate(checkout)
        if counts[gate.scope.id] < _CHECKPOINTED:
            with suppress(Refused):
                extract = episodes.extractor(home, gate)
                counts[gate.scope.id] += checkpoint_writes.save_automatic(
                    gate, host, session, extract, LOCK_WAIT, job.batch
                )


def _draw_lessons(job: ImportRequest) -> None:
    for checkout, host, session in {each[1:] for each in job.sessions}:
        gate = job.gate(checkout)
        lessons.keep(
            gate,
            material.events_of(gate, gate.scope.file(sessions.name_of(host, session))),
            LOCK_WAIT,
            job.batch,
        )


def link_folders(call: Call, paths: Sequence[Path], *, dry_run: bool) -> Imported:
    home, folders = call.home, [path.resolve() for path in paths]
    vault = home.vault.root.resolve()
    if not folders:
        raise UsageError("there is nothing to link. Name a folder.")
    for folder in folders:
        if not folder.is_dir():
            raise NotFound(f"{folder} is not a folder, and only folders can be linked. Check the path.")
        if files.printable(folder) != str(folder):
            raise UsageError(f"the name of {files.printable(folder)} is not UTF-8. Rename it.")
        if folder.is_relative_to(vault) or vault.is_relative_to(folder):
            raise UsageError(f"{folder} overlaps the vault, so projects would mix. Link another folder.")
    total = len({file for folder in folders for file in inputs.walk(folder, notes.SUFFIXES)})
    if dry_run:
        return Imported(total)
    project = call.project()
    gate = home.gate(project)
    gate.sync()
    before = len(gate.scope.journal.entries)
    project = home.projects.extend(project, Identity("", linked=tuple(map(str, folders))))
    home.gate(project).sync()
    new = sum(entry.op == "put" for entry in gate.scope.journal.entries[before:])
    problems = [p for p in gate.edits.problems if any(map(Path(p.source).is_relative_to, folders))]
    return Imported(new, total - new, problems, [project.name])


def make_searchable(call: Call, report: Imported, progress: Progress) -> None:
    """Index the text now, and leave the vectors to the background."""
    from afterword.home import index_upkeep

    home = call.home
    for project in map(home.projects.require, report.projects if report.imported or report.revised else ()):
        index_upkeep.index_text(home, project, progress)
        if home.embedder():
            background.request_index(call, project)
    background.start_indexer(call)


def repeat(call: Call, name: str) -> int:
    """Import one of the `followed` sources again, and return how many items were new."""
    source = next(each for each in followed(call) if each.name == name)
    call = replace(call, cwd=source.cwd, named=source.project)
    report = run(
        call, source.importer, [*map(Path, source.paths)], no_progress, dry_run=False, names=source.names
    )
    make_searchable(call, report, no_progress)
    if problems := report.problems:
        raise AfterwordError(f"{report.imported} imported, and {len(problems)} not: {problems[0]}")
    return report.imported
