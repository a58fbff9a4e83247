"""The sentences of a turn that sound like a part of a checkpoint, told by their English wording."""

import re
from collections.abc import Iterator

from afterword.language.subjects import subject
from afterword.model.text import one_line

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
PARTS = tuple(_CUES)
SENTENCE_CHARS = 300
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


def sentences(text: str) -> list[str]:
    """Without code blocks or Markdown's marks."""
    plain = _CODE.sub("\n", text[:20_000]).replace("’", "'").replace("**", "")
    pieces = (piece.strip().lstrip("-*#> ") for piece in _SENTENCE.split(plain))
    return [piece for piece in pieces if piece]


def is_open_question(sentence: str) -> bool:
    return sentence.endswith("?") and not _OFFER.match(sentence)


def cued(text: str) -> Iterator[tuple[str, str]]:
    """Each part that a sentence sounds like, and that sentence with the neighbour that completes it."""
    every = sentences(text)
    for before, sentence, after in zip(["", *every], every, [*every[1:], ""], strict=False):
        if len(sentence) > SENTENCE_CHARS:
            continue
        part = next((name for name, cue in _PATTERNS.items() if cue.search(sentence)), None)
        if not part or (sentence.endswith("?") and part != "questions"):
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
            yield part, one_line(sentence, 2 * SENTENCE_CHARS)
