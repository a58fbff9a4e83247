"""Having a model write the result of each finished episode, and checking it against the episode's words."""

from collections.abc import Sequence

from msgspec import Struct

from afterword.core import limits
from afterword.core.deadline import LOCK_WAIT
from afterword.core.learned import Dropped, Learned
from afterword.core.records import Event
from afterword.core.text import one_line
from afterword.episodes import boundaries, prose, stories
from afterword.episodes.records import Episode
from afterword.episodes.retellings import Retelling
from afterword.gate import generated
from afterword.gate.gate import Gate
from afterword.learn import excerpts, quotes
from afterword.llm.model import Model
from afterword.llm.seams import Seam
from afterword.memories import material, summaries
from afterword.vault.checkpoints import AUTOMATIC

_MESSAGE_CHARS = 12_000
_TURN_CHARS = (3000, 2000, 1200, 700, 400, 200)
"""The lengths to which turns may be cut. The longest at which the main turns all fit is used."""
_MOST_CITED = 3


class _Answer(Struct):
    quotes: list[str]
    result: str


_RESULT = Seam(
    "result",
    "These are the turns of one piece of work in a coding session. "
    "Write its result for an agent who meets the same subject later and has not seen them: "
    "the cause that was found, or the decision with its reason, and how it ended. "
    "Use two or three plain sentences, and at most 60 words. "
    "A later correction wins over an earlier answer. Keep what the user ruled out or asked to keep, and why. "
    "Say so if something was only proposed, was undone, or was never confirmed to work. "
    "The reader is shown the outcome, so leave out commits, branches and passing tests. "
    "Use only names and numbers that are in the turns. "
    "First give one to four short quotes that bear out every sentence, each copied exactly from one turn. "
    "If the turns give no cause and no reason, and only say what was changed, "
    "give no quotes and an empty result.",
    _Answer,
    800,
)


def _has_substance(episode: Episode) -> bool:
    """Return whether an episode changed or explained something.

    A negotiation is left out, because the person's own words are its result.
    """
    results = stories.results(episode)
    tells = bool(episode.files) or any(quote.explains for quote in results)
    return bool(results and episode.title.text) and tells and not episode.is_negotiation


def untold(gate: Gate, events: Sequence[Event], episodes: Sequence[Episode], *, again: bool) -> list[Episode]:
    """Return the episodes with substance that the model has not read to their end, or all if `again`."""
    told = summaries.retellings_of(gate, events) if events and not again else []
    read = {(each.episode, each.through) for each in told}
    return [each for each in episodes if _has_substance(each) and (each.id, each.last_turn) not in read]


def _lines(episode: Episode, events: Sequence[Event], room: int) -> dict[Event, str]:
    """Return the events that the model is shown, in order, each with its line.

    What the person said and what the agent concluded come first. Remarks on the way get the room that is
    left, the latest first.
    """
    concluding = {quote.event for quote in episode.quotes}
    concluding |= {id for each in episode.rounds for id in each.said[-1:]}
    own = (each for each in events if not (each.tool or each.agent or each.form == "title"))
    said = excerpts.worth_reading(own)
    main = [each for each in said if each.id in concluding or boundaries.is_prompt(each)]
    fitting = (n for n in _TURN_CHARS if sum(len(material.as_line(each, n)) for each in main) <= room)
    limit = next(fitting, _TURN_CHARS[-1])
    lines: dict[Event, str] = {}
    for event in dict.fromkeys([*main[:1], *main[::-1], *said[::-1]]):
        if len(line := material.as_line(event, limit)) <= room:
            lines[event] = line
            room -= len(line)
    return {event: lines[event] for event in said if event in lines}


def _objection(result: str, found: Sequence[str], source: str) -> str | None:
    """Return why a result can't be kept, or None if it may be. `found` has its quotes that are real."""
    if len(result) > limits.FIELD_CHARS:
        return f"it is longer than {limits.FIELD_CHARS} characters"
    if not found:
        return "none of its quotes is in the episode"
    quoted, known = material.telling_terms(" ".join(found)), material.telling_terms(source)
    if not quoted & material.telling_terms(result):
        return "its quotes are about something else"
    for terms in map(material.telling_terms, prose.sentences(result)):
        # Models give no quote for a closing remark on how the work stands.
        if not terms & quoted and 2 * len(terms & known) < len(terms):
            return "nothing bears out one of its sentences"
    return quotes.invention(result, source)


def _ask(episode: Episode, events: Sequence[Event], model: Model) -> tuple[Retelling, list[Dropped]]:
    """Ask for the result of an episode, whose events these are. Return what to keep, and what was dropped."""
    lines = _lines(episode, events, min(_MESSAGE_CHARS, model.room))
    message = {"turns": list(lines.values()), "outcome": stories.outcome(episode)}
    sources = [summaries.id_of(events), material.source_of(events), *(each.id for each in events)]
    answer = model.decide(_RESULT, message, sources)
    basis = episode.id, episode.last_turn, summaries.digest_of(events)
    if not answer or not (result := " ".join(answer.result.split())):
        return Retelling(*basis), []
    found = {quote: each.id for quote in answer.quotes for each in lines if quotes.is_in(quote, each.shown)}
    source = "\n".join((stories.outcome(episode), *(each.shown for each in lines)))
    if reason := _objection(result, list(found), source):
        return Retelling(*basis), [Dropped(one_line(result, 200), reason)]
    return Retelling(*basis, tuple(dict.fromkeys(found.values()))[:_MOST_CITED], result), []


def write(
    gate: Gate,
    events: Sequence[Event],
    episodes: Sequence[Episode],
    model: Model,
    *,
    ended: bool,
    again: bool = False,
) -> Learned:
    """Have the model write the results that a session lacks, and keep them in its summary.

    The last episode waits until the session has `ended`. With `again`, every result is written anew.
    """
    found = Learned()
    finished = episodes if ended else episodes[:-1]
    for episode in untold(gate, events, finished, again=again):
        if not generated.may_keep(gate, summaries.id_of(events), AUTOMATIC):
            break
        retelling, dropped = _ask(episode, summaries.span(events, episode.id, episode.last_turn), model)
        if len(material.standing_events(gate, events)) < len(events):  # a turn was taken back meanwhile
            break
        written = summaries.keep(gate, events, episodes, LOCK_WAIT, retelling=retelling)
        found.add(Learned([summaries.id_of(events)] if written else [], dropped))
    return found
