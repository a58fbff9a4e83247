"""What git says has become of an episode's edits. Most people commit from outside the session."""

from collections.abc import Sequence

from afterword.episodes.records import Episode
from afterword.vault import git
from afterword.vault.checkout import Checkout
from afterword.vault.git import Commit

UNCOMMITTED, REVERTED, ABSENT = "uncommitted", "reverted", "its changes are not in this checkout"
_GIT_SECONDS = 0.25
"""The time for each run of git, so that a large repository can't make a hook late."""


def _is_changed(file: str, changed: Sequence[str]) -> bool:
    """Return whether a file is among the changed paths. Git lists a new folder in place of its files."""
    return any(file == each or (each.endswith("/") and file.startswith(each)) for each in changed)


def _commits_after(episode: Episode, commits: Sequence[Commit]) -> list[Commit]:
    return [each for each in commits if episode.edited and each.at >= int(episode.edited.timestamp())]


def _never_committed(episode: Episode, commits: Sequence[Commit]) -> set[str]:
    return set(episode.files).difference(*(each.files for each in _commits_after(episode, commits)))


def _state(episode: Episode, changed: Sequence[str], commits: Sequence[Commit], branch: str) -> str:
    """Return what git says of an episode's edits, or "" to let the episode's own account stand.

    `commits` must be in order of time.
    """
    files = set(episode.files)
    taken = next((each for each in _commits_after(episode, commits) if files & each.files), None)
    hashes = [*episode.commits, *([taken.hash] if taken else [])]
    if any(each.reverts.startswith(hash) for each in commits for hash in hashes):
        return REVERTED
    if episode.state:
        return ""
    if any(_is_changed(file, changed) for file in _never_committed(episode, commits)):
        return UNCOMMITTED
    if taken:
        return f"committed {taken.hash[:7]}"
    return ABSENT if episode.branch == branch else ""


def _may_be_committed_elsewhere(episode: Episode, changed: Sequence[str], checkout: Checkout) -> bool:
    """Return whether the episode's own git branch has committed the files that seem uncommitted here.

    The answer is also True if git can't say.
    """
    if not episode.edited or episode.branch in ("", checkout.branch):
        return False
    theirs = git.commits_since(checkout, episode.edited, f"refs/heads/{episode.branch}", _GIT_SECONDS)
    return theirs is None or not any(_is_changed(file, changed) for file in _never_committed(episode, theirs))


def of(episodes: Sequence[Episode], checkout: Checkout) -> dict[str, str]:
    """Return the state of each episode that git can speak for, by its id."""
    editing = [each for each in episodes if each.edited and each.files]
    if not checkout.git or not editing:
        return {}
    since = min(each.edited for each in editing if each.edited)
    changed = git.changed_files(checkout, _GIT_SECONDS)
    commits = git.commits_since(checkout, since, "HEAD", _GIT_SECONDS)
    if changed is None or commits is None:
        return {}
    states = [(each, _state(each, changed, commits, checkout.branch)) for each in editing]
    gone = sorted({file for each, state in states if state == ABSENT for file in each.files})
    ignored = git.ignored(checkout, gone, _GIT_SECONDS) if gone else set()

    def holds(episode: Episode, state: str) -> bool:
        if state == ABSENT:
            return ignored is not None and not ignored.issuperset(episode.files)
        if state == UNCOMMITTED:
            return not _may_be_committed_elsewhere(episode, changed, checkout)
        return bool(state)

    return {each.id: state for each, state in states if holds(each, state)}
