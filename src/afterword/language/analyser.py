"""Splitting text into terms, in the same way for passages and queries.

A word gives its stem. An identifier, path, version or error code gives its parts and also itself, marked with
EXACT, and so does a word with accents or vowel signs. Scripts written without spaces give single characters
and pairs, and longer runs where a character stands for a sound.
"""

import re
import unicodedata
import zlib
from array import array
from collections.abc import Iterator
from functools import cache
from itertools import groupby

import tantivy

EXACT = "="

_COMPOUND = re.compile(r"\w+(?:(?:[./\\@-]|::?)\w+)*(?:\+\+|#)?")
_NUMBERED = re.compile(r"#\d+\b")
_PART = re.compile(r"[A-Z]+s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+")
UNSPACED = re.compile(
    "([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003134f]+)"
)
PHONETIC = {
    re.compile("[\u30a1-\u30fa\u30fc]+"): 3,
    re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]+"): 5,
}
"""The unspaced scripts whose characters stand for sounds, and how many it takes to tell words apart."""
_CONTRACTION = re.compile(r"(?<=\w)(?:['’](?:s|re|ve|ll|d|m)|n['’]t)\b", re.I)
_LANGUAGES = {
    "LATIN": "english",
    "CYRILLIC": "russian",
    "GREEK": "greek",
    "ARABIC": "arabic",
    "TAMIL": "tamil",
}
_FOLDED = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
_LONGEST_CHUNK = 1000
_LONGEST_TERM = 120


@cache
def _stemmer(language: str) -> tantivy.TextAnalyzer:
    builder = tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.raw())
    return builder.filter(tantivy.Filter.stemmer(language)).build()


def _stem(word: str) -> str:
    word = word.casefold()
    script = "LATIN" if word.isascii() else unicodedata.name(word[0], "").partition(" ")[0]
    language = _LANGUAGES.get(script)
    return (_stemmer(language).analyze(word) or [word])[0] if language else word


def _spaced_terms(text: str) -> Iterator[str]:
    for compound in _COMPOUND.findall(text):
        parts = _PART.findall(compound)
        yield from map(_stem, parts)
        if parts and parts != [compound]:
            whole = compound.casefold().replace("\\", "/")
            pieces = {*whole.split("/"), *re.split(r"[/:@]|\.(?!\d)", whole), *re.split("[-/:@]", whole)}
            for piece in sorted(pieces | {whole}):
                if piece.isalpha():  # getUser, which is also typed as getuser
                    if piece not in map(str.casefold, parts):
                        yield from (_stem(piece), EXACT + piece)
                elif piece and not piece.isdigit():
                    yield EXACT + re.sub(r"^v(?=\d+\.)", "", piece)
    if "#" in text:
        yield from (EXACT + number for number in _NUMBERED.findall(text))


def runs_of(size: int, text: str) -> Iterator[str]:
    """Yield each `size` characters that stand together in a text."""
    return (text[start : start + size] for start in range(len(text) - size + 1))


def _unspaced_terms(run: str) -> Iterator[str]:
    yield from run
    yield from runs_of(2, run)
    for script, size in PHONETIC.items():
        yield from (term for word in script.findall(run) for term in runs_of(size, word))


def _unmarked(text: str) -> str:
    """Return a text without accents and vowel signs, which people often leave out."""
    decomposed = unicodedata.normalize("NFD", text)
    return "".join(c for c in decomposed if unicodedata.category(c) not in ("Mn", "Mc", "Cf")).translate(
        _FOLDED
    )


def words_in(text: str) -> list[str]:
    """Return the runs of letters in a text, with their accents and vowel signs."""
    runs = groupby(text, lambda character: unicodedata.category(character)[0] in "LM")
    return ["".join(letters) for is_word, letters in runs if is_word]


def _chunk_terms(chunk: str) -> Iterator[str]:
    chunk = _CONTRACTION.sub("", chunk)
    if chunk.isascii():
        yield from _spaced_terms(chunk)
        return
    for number, run in enumerate(UNSPACED.split(unicodedata.normalize("NFKC", chunk))):
        if number % 2:
            yield from _unspaced_terms(run)
            continue
        yield from _spaced_terms(plain := _unmarked(run))
        yield from (EXACT + _stem(word) for word in words_in(run) if _unmarked(word) not in (word, ""))
        yield from (c for c in plain if unicodedata.category(c) == "So")


def term_code(term: str) -> int:
    return zlib.crc32(term.encode())


class _Chunks(dict[str, tuple[str, bytes]]):
    """A cache of the terms and codes of each run of text between spaces, as text repeats its words."""

    def __missing__(self, chunk: str) -> tuple[str, bytes]:
        pieces = (chunk[start : start + _LONGEST_CHUNK] for start in range(0, len(chunk), _LONGEST_CHUNK))
        found = [term[:_LONGEST_TERM] for piece in pieces for term in _chunk_terms(piece)]
        result = " ".join(found), array("I", map(term_code, found)).tobytes()
        if len(chunk) <= _LONGEST_TERM:
            if len(self) > 100_000:
                self.clear()
            self[chunk] = result
        return result


_chunks = _Chunks()


def analyse(text: str) -> tuple[str, bytes]:
    """Return the terms joined by spaces, for the text index, and their 32-bit codes, for the ranker."""
    found = list(map(_chunks.__getitem__, text.split()))
    return " ".join([terms for terms, _ in found]), b"".join([codes for _, codes in found])


def terms(text: str) -> list[str]:
    return analyse(text)[0].split()
