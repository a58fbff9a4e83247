"""Finding the commits that took an episode's edits to a file, and what has become of their lines.

An event names a commit only if the agent made it, and a rebase or an amend changes that hash. So an edit is
otherwise taken to be in the person's first commit of the file after it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from afterword.continuity.git_states import ABSENT, REVERTED, UNCOMMITTED
from afterword.episodes.records import Change
from afterword.home.call import Call
from afterword.vault import git
from afterword.vault.git import FileCommit

REWRITTEN = "its lines have been rewritten since"
_ELSEWHERE = "its commit is not in this checkout"
_LONGEST_SECONDS = 20
_COMMITTED_WITHIN = 7 * 86400
"""An edit that nobody committed within this many seconds is not taken to be in a later commit."""
_SLACK_SECONDS = 120
_LEAST_TITLE_CHARS = 15


@dataclass(frozen=True, slots=True)
class Tracked:
    """What git knows of a file. It has no lines or commits if git does not track it."""

    lines: Sequence[str]
    """The hash of the commit that wrote each line, or "" for an uncommitted line."""
    commits: Sequence[FileCommit]
    """The commits that changed the file, oldest first."""
    person: set[str]
    """The names and addresses under which the person commits, if git has been given any."""


@dataclass(frozen=True, slots=True)
class Fate:
    """What became of an episode's edits to a file."""

    state: str = ""
    """What git says, in a few words, or "" if it can't say."""
    may_hold: bool = False
    """Whether the lines are still there, or git has never seen the file and so can't deny it."""
    commits: Sequence[FileCommit] = ()


def seconds_left(call: Call) -> float:
    """Return how long the next run of git may take."""
    return max(0, min(call.deadline.left, _LONGEST_SECONDS))


def ask_git(call: Call, file: str, since: int = 0) -> Tracked | None:
    """Return what git knows of a file, or None if it can't say in time. `since` leaves out older commits."""
    checkout = call.checkout
    person = git.identity(checkout, seconds_left(call))
    if (lines := git.blame(checkout, file, seconds_left(call))) is None:
        return None
    commits = git.file_log(checkout, file, "HEAD", seconds_left(call), since)
    if commits == [] and any(lines) and not since:
        former = git.name_in_head(checkout, file, seconds_left(call))
        commits = git.file_log(checkout, former, "HEAD", seconds_left(call))
    return None if commits is None else Tracked(lines, commits, person)


def is_named(change: Change, commit: FileCommit) -> bool:
    """Return whether the episode itself shows that it made the commit: by its hash, or by its subject."""
    title = change.episode.title.whole.lower()
    has_title = len(title) >= _LEAST_TITLE_CHARS and title in commit.message.lower()
    is_copy = has_title and not commit.reverts and change.episode.state == "committed"
    return is_copy or commit.hash.startswith(change.episode.commits)


def _first_after(edited: int, commits: Sequence[FileCommit]) -> tuple[int, FileCommit] | None:
    """Return the first commit that was made or amended after an edit, and when that was.

    A rebase gives many commits the same time. Only the last of them can have been amended.
    """
    made = [(each.authored, 0, n) for n, each in enumerate(commits) if each.authored >= edited]
    amended = [(each.committed, 1, -n) for n, each in enumerate(commits) if each.committed >= edited]
    if not (first := min([*made, *amended], default=None)):
        return None
    return first[0], commits[abs(first[2])]


def _taking(change: Change, commits: Sequence[FileCommit], person: set[str]) -> list[FileCommit]:
    """Return the commits that took the edits, oldest first."""
    episode = change.episode
    since = [each for each in commits if change.file in each.paths and each.committed >= change.times[0]]
    own = [each for each in since if not person or person & {each.author.lower(), each.email.lower()}]
    latest = change.times[-1] + _COMMITTED_WITHIN
    if episode.state == "committed" and episode.ended:
        latest = int(episode.ended.timestamp()) + _SLACK_SECONDS
    firsts = filter(None, (_first_after(edited, own) for edited in change.times))
    taken = {commit for at, commit in firsts if at <= latest}
    taken |= {each for each in since if each.hash.startswith(episode.commits)}
    return [each for each in since if each in taken] or [each for each in since if is_named(change, each)][:1]


def _commits_of(call: Call, change: Change, tracked: Tracked) -> list[FileCommit] | Fate:
    """Return this checkout's commits that took the edits, or their fate if it is settled elsewhere."""
    here, branch = _taking(change, tracked.commits, tracked.person), change.episode.branch
    if branch in ("", "HEAD", call.checkout.branch) or any(is_named(change, each) for each in here):
        return here
    ref = f"refs/heads/{branch}"
    if (log := git.file_log(call.checkout, change.file, ref, seconds_left(call), change.times[0])) is None:
        return Fate()
    if not (theirs := _taking(change, log, tracked.person)):
        return here
    made = {(each.authored, each.email) for each in theirs}
    subjects = [each.message.partition("\n")[0] for each in theirs]
    copies = [each for each in tracked.commits if (each.authored, each.email) in made]
    squashed = [each for each in here if any(subject in each.message for subject in subjects)]
    return copies or squashed or Fate(_ELSEWHERE)


def _is_reverted(commit: FileCommit, commits: Sequence[FileCommit]) -> bool:
    return any(
        commit.hash.startswith(tuple(each.reverts)) and not _is_reverted(each, commits) for each in commits
    )


def fate_of(call: Call, change: Change, tracked: Tracked) -> Fate:
    """Return what became of an episode's edits to a file."""
    if change.episode.state == "undone":
        return Fate()
    if isinstance(commits := _commits_of(call, change, tracked), Fate):
        return commits
    if not commits:
        if any(each.committed >= change.times[0] for each in tracked.commits):
            return Fate()
        if not tracked.lines:
            return Fate(may_hold=(call.checkout.root / change.file).is_file())
        if "" in tracked.lines and change.episode.state != "committed":
            return Fate(UNCOMMITTED, may_hold=True)
        return Fate(ABSENT)
    state, hashes = f"committed {commits[-1].hash[:7]}", {each.hash for each in commits}
    if all(_is_reverted(each, tracked.commits) for each in commits):
        return Fate(f"{state}, then {REVERTED}", commits=commits)
    if not tracked.lines:
        return Fate(state, commits=commits)
    if 2 * sum(hash in hashes for hash in tracked.lines) >= max(each.added for each in commits):
        return Fate(state, may_hold=True, commits=commits)
    # Git blames the lines of a revert that was itself reverted on the last of the three commits.
    is_restored = any(hashes.intersection(each.reverts) for each in tracked.commits)
    return Fate(state if is_restored else f"{state}; {REWRITTEN}", commits=commits)
