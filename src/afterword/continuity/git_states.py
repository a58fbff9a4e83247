"""What git says has become of an episode's edits. Most people commit from outside the session."""

from collections.abc import Sequence

from afterword.episodes.records import Episode
from afterword.vault import git
from afterword.vault.checkout import Checkout
from afterword.vault.git import Commit

UNCOMMITTED, REVERTED, ABSENT = "uncommitted", "reverted", "its changes are not in this checkout"
_SECONDS = 0.25
"""For each call of git, so that a large repository can't make a hook late."""


def _is_changed(file: str, changed: Sequence[str]) -> bool:
    """Git lists a new folder in place of the files in it."""
    return any(file == each or (each.endswith("/") and file.startswith(each)) for each in changed)


def _state(episode: Episode, changed: Sequence[str], commits: Sequence[Commit], branch: str) -> str:
    """`commits` are in order of time. An empty state leaves the episode's own account to stand."""
    files = set(episode.files)
    since = episode.edited.timestamp() // 1 if episode.edited else 0
    taken = next((each for each in commits if each.at >= since and files & each.files), None)
    hashes = [*episode.commits, *([taken.hash] if taken else [])]
    if any(each.reverts.startswith(hash) for each in commits for hash in hashes):
        return REVERTED
    if episode.state:
        return ""
    if taken:
        return f"committed {taken.hash[:7]}"
    if any(_is_changed(file, changed) for file in files):
        return UNCOMMITTED
    return ABSENT if episode.branch == branch else ""


def of(episodes: Sequence[Episode], checkout: Checkout) -> dict[str, str]:
    """Return the state of each episode that git can speak for, by its id."""
    editing = {each.id: (each, each.edited) for each in episodes if each.edited and each.files}
    if not checkout.git or not editing:
        return {}
    changed = git.changed_files(checkout, _SECONDS)
    commits = git.commits_since(checkout, min(at for _, at in editing.values()), _SECONDS)
    if changed is None or commits is None:
        return {}
    states = {id: _state(each, changed, commits, checkout.branch) for id, (each, _) in editing.items()}
    absent = {id: set(editing[id][0].files) for id, state in states.items() if state == ABSENT}
    ignored = git.ignored(checkout, sorted(set().union(*absent.values())), _SECONDS) if absent else set()
    unseen = {id for id, files in absent.items() if ignored is None or files <= ignored}
    return {id: state for id, state in states.items() if state and id not in unseen}
