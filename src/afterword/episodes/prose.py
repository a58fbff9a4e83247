"""The cutting of an agent's text into passages of prose, without narration, pleasantries or long code."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from afterword.core.text import one_line
from afterword.language.subjects import subject

SIZE = 700
"""About the most characters that a passage has."""
_READ_CHARS = 12_000
_INLINE_CODE_CHARS = 140
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.)(?<!\b\d\.)\s+|(?<=[。！？])")
_LINK = re.compile(r"!?\[([^\[\]\n]{1,200})\]\([^()\s]{1,500}\)")
_LONG_PATH = re.compile(r"(?<![\w./:-])/(?:[\w.@-]{1,80}/){3,20}([\w.@-]{1,80}/[\w.@-]+)")
_CODE = re.compile(r"`[^`\n]*`|(?<!\S)[\w.-]{1,80}/[\w./-]+")
_PLAIN_WORD = re.compile(r"[^\W\d_]+(?:['’-][^\W\d_]+)*[.,:;!?]?")
_LEANS_BACK = re.compile(r"- |(?:But|And|So|That|These|Those|Also|Then|Or|[2-9]\.)\W")
_NEXT_STEP = re.compile(r"(?i)(?:the )?next(?: steps?|,| I| we)\b")
_ORNAMENT = re.compile(r"\*\*|[✅✓✔☑🎉🚀✨👍]\ufe0f? ?")
_ITEM = re.compile(r"\s*(?:[-*+•]|\d{1,3}[.)])\s+(?:\[[ x]\]\s+)?")
_HEADING = re.compile(r"#{1,6}\s+(.+)|\*\*([^*]{1,90})\*\*:?")
_RULER = re.compile(r"[-*_=─`\s]+|\|.*|`?★.*")
_TRAILER = re.compile(r"[A-Z]\w*(?:-\w+)+: \S.*|\W*Generated with .*")
_NARRATION = re.compile(
    r"""(?ix) \b(?:let\ me(?!\ know)|let's\ (?:see|check|look|start|run|try|verify))\b
    | (?:^|[,;:—]\ |\b(?:so|and|now|then)\ ) (?:now\ |first,?\ )?
      (?: i(?:'ll|\ will|\ need\ to|\ want\ to|\ should|'m\ going\ to)\b
    | i(?:'m|\ am)\ (?:now\ |also\ )?\w+ing\b )| ^now,?\ (?:i|let's|for|to|add|update|run|fix|check)\b
    | ^(?:checking|looking\ (?:at|into|for)|running|reading|searching|starting|waiting)\b
      (?!.*\b(?:because|caus\w+|fails|breaks|is|was)\b)[^,]*$"""
)
_PLEASANTRY = re.compile(
    r"""(?ix) ^(?: perfect|great|excellent|done|good|ok|okay|sure|right|got\ it|understood|noted
    |all\ (?:done|set)|(?:good|great|fair|nice)\ (?:catch|question|point|call|idea|find)
    |you(?:'re|\ are)\ (?:\w+\ )?(?:right|correct)|(?:now\ )?i\ (?:now\ )?(?:see|understand|found
    |have)\ (?:it|the\ (?:\w+\ )?(?:issue|problem|picture|bug))
        ) \s*(?:[.!]+$|[!,:—–-]+\s+)"""
)
_IDLE = re.compile(
    r"""(?ix) ^(?:here(?:'s|\ is|\ are)|below\ is|this\ is\ what)\b.{0,70}[:.]$
    | ^(?:would\ you\ like|do\ you\ want|want\ me\ to|shall\ i|should\ i
    |if\ you(?:'d|\ would)?\ (?:want|like))\b| \b(?:let\ me\ know|say\ the\ word|happy\ to|feel\ free)\b
    | ^(?=.{0,110}$).*\b(?:tests?|checks?|lint\w*|builds?|ci|suite|everything|all)\b.*
      \b(?:pass(?:es|ed|ing)?|green|clean(?:ly)?|succeeds)\b"""
)
_BOOKKEEPING = re.compile(
    r"(?i)(?:verif|validat|test(?:s|ing)?\b|checklist|(?:\w+ )?files?\b|(?:modified|new) files|sources)"
)
_EMPTY_HEADING = re.compile(r"(?i)(?:\w+ )?(?:summary|overview|context|changes|description|details)\b.{0,16}")
_REMEDY = re.compile(r"(?i)(?:the )?(?:fix|solution|root cause|cause|why|resolution|result)")
_EXPLAINS = re.compile(
    r"""(?ix)\b(?: because|root\ cause|caus(?:e|ed|es|ing)|due\ to|so\ that|,\ so
    |since\ (?:the|it|they|we|this)|the\ (?:\w+\ )?(?:problem|issue|bug|reason|culprit)(?:\ (?:is|was)|:)
    |previously|instead\ of|rather\ than|otherwise|turn(?:s|ed)\ out|which\ (?:meant|means|made)
    |no\ longer|(?:to\ )?(?:prevent|avoid)s?|decided )\b"""
)
_PROPOSES = re.compile(
    r"""(?ix)\b(?: (?:we|i|you)\ (?:could|can|might|should)|(?:i|we)(?:'d|\ would)|option\ \w\b|options?:
    |recommend\w*|suggest\w*|propos\w+|would\ (?:be|need|require)|alternatively|consider )\b"""
)


@dataclass(slots=True)
class _Block:
    """A paragraph, an item of a list, or a heading."""

    text: str
    is_heading: bool = False
    is_item: bool = False


def sentences(text: str) -> list[str]:
    return [piece for line in text.splitlines() for piece in _SENTENCE_END.split(line.strip()) if piece]


def explains(text: str) -> bool:
    """Return whether the text gives a cause or a reason."""
    return bool(_EXPLAINS.search(text))


def proposes(text: str) -> bool:
    """Return whether the text suggests something, or lists options."""
    return bool(_PROPOSES.search(text))


def code_share(text: str) -> float:
    """Return the share of the text that is code or paths. A list of files and functions explains little."""
    return sum(map(len, _CODE.findall(text))) / max(len(text), 1)


def is_prose(text: str) -> bool:
    """Return whether the text is mostly ordinary words, unlike a line of a log or a traceback."""
    words = text.split()
    return sum(bool(_PLAIN_WORD.fullmatch(word)) for word in words) >= 0.7 * len(words)


def leans_back(text: str) -> bool:
    """Return whether the text's first word, such as "But", needs the passage before it."""
    return bool(_LEANS_BACK.match(text))


def is_narration(sentence: str) -> bool:
    """Return whether a sentence tells what the speaker is about to do or look at.

    A next step that is handed over to the reader is not narration.
    """
    return bool(_NARRATION.search(sentence.replace("’", "'"))) and not sentence.startswith("Next")


def only_plans(text: str) -> bool:
    """Return whether the text does nothing but name a next step."""
    return all(_NEXT_STEP.match(each) for each in sentences(text))


def closing_question(text: str) -> str:
    """Return the question that a text ends with, unless that is only an offer to do more."""
    last = "".join(sentences(_plain(text[-SIZE:]))[-1:])
    return last if last.endswith("?") and not _IDLE.search(last) else ""


def only_narrates(text: str) -> bool:
    """Return whether a short text is narration, with nothing in it worth quoting."""
    return len(text) < 300 and is_narration(text) and not passages(text)


def heading_of(text: str) -> str:
    """Return the first Markdown heading, if it stands within the first few lines."""
    found = (_HEADING.fullmatch(line.strip()) for line in text[:600].splitlines()[:6])
    return next((_plain(each[1]) for each in found if each and each[1]), "")


def _plain(line: str) -> str:
    return _ORNAMENT.sub("", _LONG_PATH.sub(r"\1", _LINK.sub(r"\1", line))).strip()


def _close_code(blocks: list[_Block], code: list[str]) -> None:
    """Handle the end of a code block.

    Short code is added to the sentence that leads to it. Long code is dropped, and so is a bare lead-in.
    """
    if not blocks or blocks[-1].is_heading:
        blocks.append(_Block(""))
    last = blocks[-1]
    if 0 < len(code) <= 2 and len(joined := "; ".join(code)) <= _INLINE_CODE_CHARS and "`" not in joined:
        last.text += f" `{joined}`" if last.text else ""
    elif last.text.endswith(":"):
        *rest, lead = sentences(last.text)
        last.text = " ".join(rest if len(lead) < 60 else [*rest, lead[:-1] + "."])


def _blocks(text: str) -> list[_Block]:
    blocks: list[_Block] = []
    code: list[str] | None = None
    continues = False
    for line in map(str.strip, text[:_READ_CHARS].splitlines()):
        if line.startswith(("```", "~~~")):
            if code is not None:
                _close_code(blocks, code)
            code, continues = [] if code is None else None, False
        elif code is not None:
            code += filter(None, [line])
        elif not line or _RULER.fullmatch(line) or (not continues and _TRAILER.fullmatch(line)):
            if line.startswith("|"):
                _close_code(blocks, [])
            continues = False
        elif heading := _HEADING.fullmatch(line):
            blocks.append(_Block(_plain(heading[1] or heading[2]).rstrip(":"), is_heading=True))
            continues = False
        elif (item := _ITEM.match(line)) or not continues:
            blocks.append(_Block(_plain(line[item.end() if item else 0 :].lstrip("> ")), is_item=bool(item)))
            continues = True
        else:
            blocks[-1].text += f" {_plain(line)}"
    return blocks


def _without_chatter(text: str, *, keep_questions: bool) -> str:
    kept = []
    for sentence in sentences(text):
        if found := _PLEASANTRY.match(sentence):
            sentence = sentence[found.end() :]
        is_idle = _IDLE.search(sentence[:300]) and not explains(sentence)
        if not (is_idle or is_narration(sentence) or (sentence.endswith("?") and not keep_questions)):
            kept.append(sentence)
    return " ".join(filter(None, kept))


def _sections(text: str, *, keep_questions: bool) -> Iterator[tuple[str, list[str]]]:
    """Yield each heading with the lines under it, except lists of tests and files."""
    sections: list[tuple[str, list[str]]] = [("", [])]
    for block in _blocks(text):
        is_label = len(block.text) < 30 and block.text.endswith(":") and not block.is_item
        if block.is_heading or (is_label and _BOOKKEEPING.match(block.text)):
            sections.append((block.text, []))
        elif line := _without_chatter(block.text, keep_questions=keep_questions):
            sections[-1][1].append(f"- {line}" if block.is_item else line)
    for heading, lines in sections:
        if lines and not (len(heading) < 30 and _BOOKKEEPING.match(heading)):
            yield "" if _EMPTY_HEADING.fullmatch(heading) else heading, lines


def _within_size(line: str) -> Iterator[str]:
    piece = ""
    for sentence in sentences(line) if len(line) > SIZE else [line]:
        if piece and len(piece) + len(sentence) > SIZE:
            yield piece
            piece = ""
        piece = f"{piece} {one_line(sentence, SIZE)}".lstrip()
    yield piece


def passages(text: str, *, keep_questions: bool = False) -> list[str]:
    """Return passages of about `SIZE` at most. A problem stays with its fix, and a list with its lead-in."""
    found: list[list[str]] = [[]]
    for heading, lines in _sections(text, keep_questions=keep_questions):
        room = SIZE * 4 // 3 if _REMEDY.match(heading) else SIZE
        if heading:
            lines[:1] = [f"{heading}:", lines[0]] if lines[0].startswith("- ") else [f"{heading}: {lines[0]}"]
        if sum(map(len, found[-1])) > SIZE // 3 and sum(map(len, [*found[-1], *lines])) > room:
            found.append([])
        for piece in (piece for line in lines for piece in _within_size(line)):
            if found[-1] and sum(map(len, found[-1])) + len(piece) > room:
                found.append([found[-1].pop()] if found[-1][-1].endswith(":") else [])
            found[-1].append(piece)
    for lines in found:
        if lines and lines[-1].endswith(":"):
            lines[-1] = lines[-1][:-1] + "." if len(lines[-1]) > 60 else ""
    return [joined for lines in found if subject(joined := "\n".join(filter(None, lines)))]
