"""The function words of other languages than English, which two texts share whatever they are about."""

import re
import unicodedata
from functools import cache

from afterword.language.analyser import PHONETIC, UNSPACED, runs_of, terms, words_in
from afterword.language.vocabulary import GRAMMAR

_ENGLISH = frozenset(GRAMMAR.split())
_COURTESIES = {
    "de": "bitte beachten darf dürfen bevor sobald",
    "es": "favor deben debes tenga podría puedes",
    "fr": "faut veuillez plaît jamais toujours doivent peux pouvez",
    "id": "tolong mohon silakan harap",
    "it": "favore deve devono bisogna puoi",
    "nl": "alsjeblieft alstublieft graag nooit moeten",
    "pl": "proszę należy trzeba muszą zanim pamiętaj zostaną",
    "pt": "favor preciso poderia serem",
    "tr": "lütfen asla mutlaka gerekir gerekiyor olmalı olmalıdır zaman daha",
    "vi": "vui lòng xin hãy đừng cần nhé giúp thể nhớ",
    "": """пожалуйста должны должен должна обратите внимание перед
        будь ласка треба потрібно завжди ніколи усі всі має мають повинні повинен
        після не на у в і це
        कृपया चाहिए ज़रूरी जरूरी हमेशा कभी अगर क्यों क्या मुझे जाता जाती
        दीजिए कीजिए करें ध्यान रखें सकती सकते होनी होना
        فضلك يرجى يجب يتم تم يمكن يمكنك بد إذا فلا تكون عدم جميع
        בבקשה נא אנא יש חייב חייבים צריך תמיד לעולם
        모든 반드시 항상 절대 후에 전에 것이 주세요 마세요 주시겠어요
        합니다 있습니다 있습니까 없습니다 좋습니다 됩니다 해야
        请 麻烦 帮 谢谢 所有 必须 应该 需要 进行 不要 不能 一定
        必ず 全て 下さい 願 必要 方法 仕方 教えて
        กรุณา โปรด ช่วย อย่า ห้าม ทั้งหมด ควร ต้องการ เสมอ ครับ ค่ะ คะ นะ หน่อย ไหม ไหน""",
}
"""What orders to an agent often have, and the general lists lack. The last entry is for other scripts."""
_HIRAGANA = re.compile("[\u3040-\u309f]+")
_HANGUL = re.compile("[\uac00-\ud7af]+")
_LONGEST_UNSPACED = 10


def _is_latin(word: str) -> bool:
    return word[0] < "\u0250" or "\u1e00" <= word[0] <= "\u1eff"


@cache
def _lists() -> tuple[list[frozenset[str]], frozenset[str]]:
    """Return the function words of each language in the Latin script, and those of all other scripts."""
    import stopwordsiso

    latin, others = [], set(_COURTESIES[""].split())
    for language in stopwordsiso.langs() - {"en"}:
        entries = " ".join([*stopwordsiso.stopwords(language), _COURTESIES.get(language, "")])
        words = set(unicodedata.normalize("NFKC", entries).casefold().split())
        latin.append(frozenset(filter(_is_latin, words)))
        others |= words - latin[-1]
    return latin, frozenset(unicodedata.normalize("NFKC", word) for word in others)


def _of_its_language(words: list[str]) -> set[str]:
    """Return the function words among Latin words, if they are in another language than English.

    The language must be told first, since one language's function word is another's noun, as "die" is.
    """
    is_plain, english = "".join(words).isascii(), len(_ENGLISH.intersection(words))
    if is_plain and (len(words) < 3 or english > len(set(words)) / 4 or english > 8):
        return set()
    best = max((some.intersection(words) for some in _lists()[0]), key=lambda some: (len(some), sorted(some)))
    foreign = {word for word in best - _ENGLISH if len(word) > 1}
    return set(best) if len(best) > english and len(foreign) > is_plain else set()


def _content_runs(run: str) -> list[str]:
    """Return what is left of a run of an unspaced script once its function words are cut out."""
    left, place, known = "", 0, _lists()[1]
    while place < len(run):
        sizes = (size for size in range(_LONGEST_UNSPACED, 0, -1) if run[place : place + size] in known)
        size = next(sizes, 0)
        left += " " if size else run[place]
        place += size or 1
    return _HIRAGANA.sub(" ", left).split()


def _content_terms(run: str) -> set[str]:
    """Return the terms that may stand for a word with a meaning, in a run of an unspaced script."""
    if _HANGUL.match(run):  # Korean has spaces, and a word ends with its grammar
        return set() if run in _lists()[1] or len(run) < 2 else {run[:2]}
    found: set[str] = set()
    for rest in _content_runs(run):
        for script, size in PHONETIC.items():
            found.update(term for word in script.findall(rest) for term in runs_of(size, word))
            rest = script.sub(" ", rest)
        found.update(term for word in rest.split() for term in runs_of(2, word))
    return found


def function_terms(text: str) -> frozenset[str]:
    """Return the terms of a text that say nothing of its subject, besides those of English."""
    text = unicodedata.normalize("NFKC", text).casefold()
    runs = UNSPACED.findall(text)
    words = re.findall("[a-z]+", text) if text.isascii() else words_in(UNSPACED.sub(" ", text))
    empty = _of_its_language([word for word in words if _is_latin(word)])
    empty |= {word for word in words if not _is_latin(word) and word in _lists()[1]}
    if not (empty or runs):
        return frozenset()
    content = set(terms(" ".join(word for word in words if word not in empty))).union(
        *map(_content_terms, runs)
    )
    return frozenset(terms(" ".join([*empty, *runs]))) - content
