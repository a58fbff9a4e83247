"""A model says which of the person's corrections mean the same. The wish keeps their own words."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from afterword.core.learned import Learned
from afterword.home.call import Call
from afterword.llm.model import Model
from afterword.llm.seams import Seam
from afterword.playbook import book, wishes
from afterword.playbook.records import Seen, count_sessions, seen
from afterword.playbook.sentences import words_of

_SENT = 300
"""How many of the latest sentences the model is shown."""


class _Member(Struct):
    number: int
    quote: str


class _Answer(Struct):
    groups: list[list[_Member]]


_MERGE = Seam(
    "wishes",
    "One person typed these numbered sentences to a coding agent, in different sessions. "
    "Group the corrections and rules that ask for the same lasting way of working, whatever their words. "
    "Being about the same feature or file is not enough, and a sentence about one task belongs in no group. "
    "Most sentences belong in none. For each member, give its number and quote the words that say the wish.",
    _Answer,
    1500,
)


def _checked(groups: list[list[_Member]], sentences: Sequence[Seen]) -> Iterator[list[Seen]]:
    """Yield each group's members whose quotes are really theirs, if they span sessions and do not clash."""
    free = dict(enumerate(sentences, 1))
    for group in groups:
        sound = {
            each.number: free[each.number]
            for each in group
            if each.number in free and words_of(each.quote)
            if each.quote.casefold() in free[each.number].sighting.text.casefold()
        }
        texts = [each.sighting.text for each in sound.values()]
        if count_sessions(sound.values()) > 1 and not any(
            wishes.is_contrary(a, b) for a in texts for b in texts
        ):
            yield [free.pop(number) for number in sound]


def merge(call: Call, model: Model) -> Learned:
    gate = call.gates()[0]
    observed = book.observed_sessions(call, gate)
    sentences = seen(observed, *wishes.SAID)[-_SENT:]
    while sum(len(each.sighting.text) + 20 for each in sentences) > model.room:
        del sentences[0]
    if count_sessions(sentences) >= wishes.CORRECTED_IN:
        message = {"sentences": {str(number): each.sighting.text for number, each in enumerate(sentences, 1)}}
        sources = {each.sighting.event for each in sentences}
        sources |= {f"session:{observed[each.session].session}" for each in sentences}
        if answer := model.decide(_MERGE, message, sorted(sources)):
            groups = [[each.sighting.name for each in group] for group in _checked(answer.groups, sentences)]
            book.keep_merges(call, gate, groups)
    return Learned()
