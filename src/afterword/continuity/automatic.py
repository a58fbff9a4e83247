"""A checkpoint made from a session's events alone. It only quotes, choosing sentences by their wording."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from afterword.continuity.dead_ends import is_about, subject
from afterword.model.records import Event
from afterword.model.text import is_acknowledgement, one_line
from afterword.vault.checkpoints import Checkpoint

_CUES = {
    "questions": r"\bopen\ question\b|\bstill\ (?:unclear|undecided)\b|(?:n't|\bnot)\ (?:yet\ )?decided\b",
    "failed": r"""(?:\bdid|^\w+ing\b.*\b(?:does|wo))(?:n't|\ not)\ (?:work|help|fix)|\bdead\ end|\bruled\ out
        |\bno\ luck|\bmade\ (?:no\ difference|it\ worse|things\ worse)|\b(?:gave|giving)\ up\ on
        |\b(?:i|we)\ (?:\w+\ )?(?:tried|attempted)\b|^tried\b
        |\b(?:reverted|backed\ out|rolled\ back)\b.*\b(?:because|since|as)\b""",
    "decided": r"""\b(?:decided|settled\ on|agreed\ (?:to|on|that)|chose|opted\ (?:for|to))\b|^decision:
        |\b(?:we're|we\ are|i'm|let's|we'll|we\ will)\ (?:go|going|stick|sticking)\ with\b""",
    "blockers": r"""\bblocked\ (?:on|by|until)\b|^blocker\b|\bwaiting\ (?:on|for)\ (?!you\b)
        |\bcan't\ (?:continue|proceed)\b""",
    "next": r"""\bnext\ steps?(?::|$|\ (?:is|are|will|would)\b)|^next\b|\b(?:still|left)\ to\ do\b
        |\bstill\ needs?\ to\b|^todo\b|^remaining\b|\bwhat\ remains\b|^tomorrow\b""",
}
_PATTERNS = {name: re.compile(cue, re.I | re.X) for name, cue in _CUES.items()}
_ONLY_AN_ATTEMPT = re.compile(
    r"(?i)\b(?:tried|attempted)\b(?!.*\b(?:but|no|not|fail\w*|still|worse)\b|.*n't)"
)
_WENT_BADLY = re.compile(r"(?i)\b(?:no|not|fail\w*|still|worse|broke|slower)\b|n't")
_POINTS_BACK = re.compile(r"(?i)^(?:but )?(?:that|this|it)\b")
_OFFER = re.compile(
    r"(?i)^(?:would you like|do you want|want me to|shall i|should i|is there anything|anything else)"
)
_SENTENCE = re.compile(r"(?<=[.!?])\s+(?=[A-Z`])|\n+")
_CODE = re.compile(r"```.*?(?:```|\Z)", re.S)
_ONLY_A_STATUS = re.compile(r"(?i)exit code:? \d+\s*")
_LINE = 300
_LINES = 5
_FILES = 20


@dataclass(slots=True)
class Digest:
    checkpoint: Checkpoint
    files: list[str] = field(default_factory=list)
    quoted: list[str] = field(default_factory=list)
    """The ids of the events that its words come from."""


def _sentences(text: str) -> list[str]:
    plain = _CODE.sub("\n", text[:20_000]).replace("’", "'").replace("**", "")
    return [line for piece in _SENTENCE.split(plain) if (line := piece.strip().lstrip("-*#> "))]


def _cued(event: Event) -> Iterator[tuple[str, str]]:
    """Each sentence that sounds like a part of a checkpoint, with the neighbour that completes it."""
    sentences = _sentences(event.text)
    for before, sentence, after in zip(["", *sentences], sentences, [*sentences[1:], ""], strict=False):
        part = next((name for name, cue in _PATTERNS.items() if cue.search(sentence[:_LINE])), None)
        if not part or len(sentence) > _LINE or (sentence.endswith("?") and part != "questions"):
            continue
        if part == "failed" and _ONLY_AN_ATTEMPT.search(sentence):
            if not _WENT_BADLY.search(after):
                continue
            sentence = f"{sentence} {after}"
        elif _POINTS_BACK.match(sentence):
            sentence = f"{before} {sentence}".strip()
        elif sentence.endswith(":") or len(sentence) < 15:
            sentence = f"{sentence} {after}"
        if len(subject(sentence)) >= 2:
            yield part, one_line(sentence, 2 * _LINE)


def _is_pending(line: str, said_in: Event, last_turns: Sequence[Event]) -> bool:
    """A plan is overtaken by time, or by a later answer that speaks of it."""
    later = last_turns[last_turns.index(said_in) + 1 :] if said_in in last_turns else None
    return later is not None and not any(
        is_about(turn.text, line) for turn in later if turn.speaker != "user"
    )


def digest(events: Sequence[Event], *, always: bool = False) -> Digest | None:
    """None for a session that changed nothing and settled nothing, such as a question and its answer.

    `always` is for a compaction, after which even a bare request is worth having again.
    """
    main = [event for event in events if not event.agent and not event.derived]
    turns = [event for event in main if not event.tool and not is_acknowledgement(event.text)]
    asked = [event for event in turns if event.speaker == "user"]
    answered = [event for event in turns if event.speaker != "user"]
    edits = (event for event in events if event.is_edit)
    files = list(dict.fromkeys(file for event in edits for file in event.files))[-_FILES:]
    parts: dict[str, dict[str, str]] = {name: {} for name in _CUES}
    for event in turns:
        for part, line in _cued(event):
            if part in ("failed", "decided") or _is_pending(line, event, turns[-3:]):
                parts[part][line] = event.id
    ran = {event.text: event for event in main if event.tool and not event.files and event.text}
    broken = [
        event for event in list(ran.values())[-3:] if event.failed and _ONLY_A_STATUS.sub("", event.error)
    ]
    if not (files or broken or any(parts.values()) or (always and asked)):
        return None
    for event in broken:
        parts["blockers"][one_line(f"`{event.text}` last failed with: {event.error}", _LINE)] = event.id
    last = _sentences(answered[-1].text) if answered else []
    if last and last[-1].endswith("?") and answered[-1] is turns[-1] and not _OFFER.match(last[-1]):
        parts["questions"][one_line(last[-1], _LINE)] = answered[-1].id
    kept = {name: tuple(lines)[-_LINES:] for name, lines in parts.items()}
    said = " ".join(line for lines in kept.values() for line in lines)
    requests = [event for event in asked if len(subject(event.text[:_LINE])) >= 2] or asked
    requests = list({event.id: event for event in (*requests[:1], *requests[-1:])}.values())
    checkpoint = Checkpoint(
        task=" Then: ".join(one_line(event.text, _LINE) for event in requests),
        state=one_line(" ".join(sentence for sentence in last if sentence not in said), 2 * _LINE),
        decided=kept["decided"],
        failed=kept["failed"],
        blockers=kept["blockers"],
        questions=kept["questions"],
        next="".join(kept["next"][-1:]),
    )
    cited = [parts[name][line] for name, lines in kept.items() for line in lines]
    return Digest(
        checkpoint, files, list(dict.fromkeys([*(e.id for e in (*requests, *answered[-1:])), *cited]))
    )
