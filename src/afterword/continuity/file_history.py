"""The episodes behind a file, or behind one of its lines, as `why` gives them."""

import os
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime

from msgspec.structs import replace

from afterword.capture import intake
from afterword.continuity import file_commits
from afterword.continuity.file_commits import Fate, Tracked
from afterword.continuity.git_states import UNCOMMITTED
from afterword.core.errors import NotFound, UsageError
from afterword.core.results import Hit
from afterword.core.text import one_line
from afterword.episodes import reasons, stories
from afterword.episodes.quote_picker import worth
from afterword.episodes.records import Change
from afterword.gate.redaction import redact
from afterword.home.call import Call
from afterword.memories import episodes
from afterword.vault import git
from afterword.vault.git import FileCommit

_PLACE = re.compile(r"(.+):([0-9]{1,9})", re.S)
_READ_EPISODES = 500
_SHOWN_FOR_FILE, _SHOWN_FOR_LINE = 6, 3
_STORY_TOKENS = 260
_MESSAGE_CHARS = 1500
_OWN_MESSAGE = "no episode on record made this commit, so this is its own message"
_BY_TIME = "matched to the commit by the time of its edits"


@dataclass(frozen=True, slots=True)
class History:
    hits: list[Hit]
    warnings: list[str] = field(default_factory=list)
    left_out: int = 0
    """How many more episodes there are."""


def place_named(call: Call, given: str) -> tuple[str, int]:
    """Return the file and the line that `FILE:LINE` names. The line is 0 for a file, whatever its name."""
    is_file = any(os.path.lexists(os.path.join(folder, given)) for folder in (call.cwd, call.checkout.root))
    if is_file or not (found := _PLACE.fullmatch(given)):
        return given, 0
    if not int(found[2]):
        raise UsageError("lines are counted from 1.")
    return found[1], int(found[2])


def _path(call: Call, file: str) -> str:
    return call.checkout.relative(file, call.cwd).removeprefix("./")


def _ask_git(call: Call, path: str) -> Tracked | None:
    """Return what git knows of a file, or None if git can't say or this is another project's checkout."""
    is_here = call.checkout.git and call.root(call.find_project())
    return file_commits.ask_git(call, path) if is_here else None


def _changes(call: Call, path: str, tracked: Tracked | None) -> list[Change]:
    """Return the changes to a file, newest first, with those from before it was renamed."""
    intake.drain(call)
    found = episodes.changing(call, path, _READ_EPISODES)
    commits = tracked.commits if tracked else ()
    former = {name: each.committed for each in commits for name in each.paths if name != path}
    for name, until in former.items():  # another file may have taken the name since
        found += [each for each in episodes.changing(call, name, _READ_EPISODES) if each.times[0] <= until]
    return sorted(found, key=lambda change: change.times[-1], reverse=True)


def _hit(change: Change, fate: Fate) -> Hit:
    """Return an episode's reason for a change or, if it gave none, how it ended."""
    episode = reasons.narrowed(change)
    if lead := reasons.best(change.episode, change.file):
        return stories.as_hit(episode, stories.around(episode, lead, worth, _STORY_TOKENS), fate.state)
    if story := stories.ending(episode, _STORY_TOKENS):
        return stories.as_hit(episode, story, fate.state)
    return stories.as_line(episode, fate.state)


def _of_file(call: Call, path: str, tracked: Tracked | None, warnings: list[str]) -> History:
    """Return the episodes that give a reason. If there are many, those about this very file are kept."""
    changes = _changes(call, path, tracked)
    leads = {each.episode.id: (each, reasons.best(each.episode, each.file)) for each in changes[::-1]}
    ranked = sorted(
        ((reasons.is_about(each.episode, lead, each.file), each) for each, lead in leads.values() if lead),
        key=lambda pair: (pair[0], pair[1].times[-1]),
    )
    kept = [each for _, each in ranked[-_SHOWN_FOR_FILE:]]
    hits = [
        _hit(each, file_commits.fate_of(call, each, tracked) if tracked else Fate())
        for each in changes
        if each in kept
    ]
    if left_out := len(ranked) - len(kept):
        warnings = [*warnings, f"{left_out} more of its episodes did not fit. Use `search` with `--file`."]
    return History(hits, warnings, left_out)


def of_file(call: Call, file: str) -> History:
    """Return the episodes that changed a file and give a reason, newest first."""
    path = _path(call, file)
    return _of_file(call, path, _ask_git(call, path), [])


def _message_of(commit: FileCommit, caveat: str) -> Hit:
    return Hit(
        id=commit.hash[:12],
        kind="commit",
        text=redact(commit.message)[:_MESSAGE_CHARS],
        author=one_line(commit.author, 60),
        at=datetime.fromtimestamp(commit.authored, UTC),
        caveat=caveat,
        score=1,
    )


def _of_uncommitted_line(fates: list[tuple[Change, Fate]], line: int) -> History:
    hits = [_hit(change, fate) for change, fate in fates if fate.state == UNCOMMITTED][:_SHOWN_FOR_LINE]
    rest = "so any edit since the file's last commit may have written it" if hits else "and has no episode"
    return History(hits, [f"line {line} is not committed yet, {rest}."])


def _of_commit(call: Call, fates: list[tuple[Change, Fate]], hash: str) -> History:
    hits = []
    for change, fate in fates:
        if commit := next((each for each in fate.commits if each.hash == hash), None):
            caveat = "" if file_commits.is_named(change, commit) else _BY_TIME
            hits.append(replace(_hit(change, Fate(f"committed {hash[:7]}")), caveat=caveat))
    shown = hits[:_SHOWN_FOR_LINE]
    if not any(hit.text for hit in shown):
        if not (commit := git.commit_named(call.checkout, hash, file_commits.seconds_left(call))):
            return History(shown, [f"git could not read the line's commit, {hash[:7]}."])
        shown.append(_message_of(commit, "the commit's own message" if hits else _OWN_MESSAGE))
    several = [f"{len(hits)} episodes went into that commit, and any of them may have written the line."]
    return History(shown, several if len(hits) > 1 else [], max(0, len(hits) - _SHOWN_FOR_LINE))


def of_line(call: Call, file: str, line: int) -> History:
    """Return the episodes behind the commit that wrote a line or, if there is none, the commit's message."""
    path = _path(call, file)
    tracked = _ask_git(call, path)
    if tracked and not (call.checkout.root / path).is_file():
        raise NotFound(f"there is no file {one_line(path, 200)}. Check the path, or leave out the line.")
    if not tracked or not tracked.lines:
        cause = "git has no lines of this file" if tracked else "git can't be asked here"
        warning = f"{cause}, so line {line} can't be traced. This answer is for the whole file."
        return _of_file(call, path, tracked, [warning])
    if line > len(tracked.lines):
        raise NotFound(f"{one_line(path, 200)} ends at line {len(tracked.lines)}. Give a line up to that.")
    fates = [(each, file_commits.fate_of(call, each, tracked)) for each in _changes(call, path, tracked)]
    hash = tracked.lines[line - 1]
    return _of_commit(call, fates, hash) if hash else _of_uncommitted_line(fates, line)
