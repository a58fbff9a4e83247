"""The passages of an episode that say why one file is as it is."""

import re
from pathlib import PurePosixPath

from msgspec.structs import replace

from afterword.episodes import prose, speech, stories
from afterword.episodes.quote_picker import worth
from afterword.episodes.records import ANSWER, PERSON, Change, Episode, Quote

_BINDS = re.compile(
    r"""(?ix)\b(?: because|root\ cause|caused\ by|due\ to|turn(?:s|ed)\ out
    |otherwise,?\ (?:\w+\ ){1,4}(?:would|will)
    |the\ (?:\w+\ )?(?:problem|issue|bug|reason|culprit)(?:\ (?:is|was)|:)
    |deliberately|intentionally|on\ purpose|would\ (?:break|fail|leak|hang|lose|deadlock) )\b"""
)
"""Matches a cause, a constraint or a rejected alternative. "Now uses X instead of Y" only tells a change."""
_COMPANION = re.compile(r"(?i)(?:^|[/._-])(?:tests?|specs?|testdata)[/._-]|\.(?:md|rst|txt|lock|sum)$")
"""Matches the tests, documents and lock files that change along with the code that a reason is about."""
_CHORE = re.compile(
    r"(?i)\b(?:tests?|tested|lint\w*|CI|merge|rebase|compile|my guess|I (?:couldn't|didn't))\b"
)
"""Matches a reason that is about how the work went, and not about the code."""
_WRITTEN_UP = (ANSWER, PERSON, "commit", "pull-request")


def _changed_for(episode: Episode, quote: Quote) -> set[str]:
    """Return the files whose changes a quote tells of: its own exchange's, or else the last ones changed."""
    rounds = episode.rounds[: quote.turn + 1]
    if quote.source == "pull-request":
        return {file for each in rounds for file in each.files}
    if quote.source == "commit" and not rounds[-1].files:
        commits = [q.turn for q in episode.quotes if q.source == "commit" and q.turn < quote.turn]
        return {file for each in rounds[max(commits, default=-1) + 1 :] for file in each.files}
    return set(rounds[-1].files)


def _names(text: str, file: str) -> bool:
    return bool(re.search(rf"(?<![\w.-]){re.escape(PurePosixPath(file).name)}(?!\w|\.\w)", text))


def is_about(episode: Episode, quote: Quote, file: str) -> bool:
    """Return whether a quote is about this file: it was the only one changed, or is the only one named."""
    changed = _changed_for(episode, quote) & episode.edits.keys()
    rivals = {each for each in episode.edits if each != file and not _COMPANION.search(each)}
    named = {each for each in episode.edits if _names(quote.text, each)}
    if named & rivals:
        return False
    if file in named:
        return file in changed or quote.source == PERSON
    return changed == {file} or (file in changed and not changed & rivals and not _COMPANION.search(file))


def _gives_reason(quote: Quote) -> bool:
    return not quote.proposes and (quote.explains or quote.lasts or bool(_BINDS.search(quote.text)))


def best(episode: Episode, file: str) -> Quote | None:
    """Return the passage that best says why the episode changed the file, if any gives a reason."""
    given = filter(_gives_reason, stories.results(episode)[::-1])
    return max(given, key=lambda quote: (is_about(episode, quote, file), worth(quote)), default=None)


def binding(episode: Episode, file: str) -> list[Quote]:
    """Return the passages about this very file that give a cause, a constraint or a rejected alternative."""
    return [
        quote
        for quote in stories.results(episode)
        if quote.source in _WRITTEN_UP
        and not quote.proposes
        and (_BINDS.search(quote.text) or (quote.lasts and speech.sets_rule(quote.text)))
        and not _CHORE.search(stated_in(quote))
        and is_about(episode, quote, file)
    ]


def stated_in(quote: Quote) -> str:
    """Return the sentences of a quote that state its reason."""
    return " ".join(filter(_BINDS.search, prose.sentences(quote.text))) or quote.text


def narrowed(change: Change) -> Episode:
    """Return a change's episode with that file first, so that its label names the file."""
    edits = change.episode.edits
    return replace(change.episode, edits={change.file: edits[change.file]} | edits)
