"""A checkpoint made from a session's events alone. It only quotes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from afterword.continuity import cues
from afterword.continuity.cues import SENTENCE_CHARS
from afterword.language.subjects import is_about, subject
from afterword.model.records import Event
from afterword.model.text import is_acknowledgement, one_line
from afterword.vault.checkpoints import Checkpoint

_Parts = dict[str, dict[str, str]]
"""For each part of a checkpoint, its lines and the id of the event that each is from."""
_ONLY_A_STATUS = re.compile(r"(?i)exit code:? \d+\s*")
_LINES = 5
_FILES = 20


@dataclass(frozen=True, slots=True)
class Extract:
    checkpoint: Checkpoint
    files: list[str]
    quoted: list[str]
    """The ids of the events that its words come from."""


def _is_pending(line: str, said_in: Event, last_turns: Sequence[Event]) -> bool:
    """A plan is overtaken by time, or by a later answer that speaks of it."""
    if said_in not in last_turns:
        return False
    later = last_turns[last_turns.index(said_in) + 1 :]
    return not any(is_about(turn.text, line) for turn in later if turn.speaker != "user")


def _cued_parts(turns: Sequence[Event]) -> _Parts:
    parts: _Parts = {name: {} for name in cues.PARTS}
    for turn in turns:
        for part, line in cues.cued(turn.text):
            if part in ("failed", "decided") or _is_pending(line, turn, turns[-3:]):
                parts[part][line] = turn.id
    return parts


def _left_failing(events: Sequence[Event]) -> dict[str, str]:
    ran = {event.text: event for event in events if event.tool and not event.files and event.text}
    return {
        one_line(f"`{event.text}` last failed with: {event.error}", SENTENCE_CHARS): event.id
        for event in list(ran.values())[-3:]
        if event.failed and _ONLY_A_STATUS.sub("", event.error)
    }


def _requests(asked: Sequence[Event]) -> list[Event]:
    """The first and the last that have a subject."""
    telling = [event for event in asked if len(subject(event.text[:SENTENCE_CHARS])) >= 2] or asked
    return list({event.id: event for event in (*telling[:1], *telling[-1:])}.values())


def extract(events: Sequence[Event], *, always: bool = False) -> Extract | None:
    """None for a session that changed nothing and settled nothing, such as a question and its answer.

    `always` is for a compaction, after which even a bare request is worth having again.
    """
    main = [event for event in events if not event.agent and not event.derived]
    turns = [event for event in main if not event.tool and not is_acknowledgement(event.text)]
    requests = _requests([event for event in turns if event.speaker == "user"])
    answers = [event for event in turns if event.speaker != "user"]
    files = list(dict.fromkeys(file for event in events if event.is_edit for file in event.files))[-_FILES:]
    parts = _cued_parts(turns)
    parts["blockers"] |= _left_failing(main)
    if not (files or any(parts.values()) or (always and requests)):
        return None
    last = cues.sentences(answers[-1].text) if answers else []
    if last and answers[-1] is turns[-1] and cues.is_open_question(last[-1]):
        parts["questions"][one_line(last[-1], SENTENCE_CHARS)] = answers[-1].id
    kept = {name: tuple(lines)[-_LINES:] for name, lines in parts.items()}
    said = " ".join(line for lines in kept.values() for line in lines)
    checkpoint = Checkpoint(
        task=" Then: ".join(one_line(event.text, SENTENCE_CHARS) for event in requests),
        state=one_line(" ".join(sentence for sentence in last if sentence not in said), 2 * SENTENCE_CHARS),
        decided=kept["decided"],
        failed=kept["failed"],
        blockers=kept["blockers"],
        questions=kept["questions"],
        next=kept["next"][-1] if kept["next"] else "",
    )
    quoted = [event.id for event in (*requests, *answers[-1:])]
    quoted += [parts[name][line] for name, lines in kept.items() for line in lines]
    return Extract(checkpoint, files, list(dict.fromkeys(quoted)))
