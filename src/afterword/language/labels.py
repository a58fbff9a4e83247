"""Labels: the numbers that say which thing is meant, as in "PAY-12" and "room 4". They are not values."""

import re

from afterword.language.vocabulary import GRAMMAR

_TOKEN = re.compile(r"[\w#]+(?:[-.]\w+)*")
_ID = re.compile(r"(?i)[a-z#][\w#.-]*\d[\w.-]*|[\d.-]+|[\da-f-]{7,}")
"""A word with a digit in it, other than an amount with its unit, such as "30s"."""
_TICKET = re.compile(
    r"\w*#\d+|(?!(?:UTF|UCS|AES|RSA|SHA|CRC|ISO|TLS|UTC|GMT|GPT|GPL)-)[A-Z][A-Z\d]+-\d[\d-]*"
)
_NUMBERED = re.compile(
    r"(?i)\b(?:(?:ticket|issue|pr|mr|pull request|bug|incident|error|errno|http|status|code|id|rfc)s?"
    r"(?: no\.| number)?|retr(?:y|ies)(?: on)?(?: an?)?) $"
)
_ERROR_CODE = re.compile(r"[45]\d\d (?:error|response|page)|[A-Z]{1,3}\d{3,5}\b")
_GIVES_VALUE = re.compile(
    r"(?i)(?:\b(?:is|are|be|as|with|uses?|returns?|gives?|sends?|answers?|throws?|raises?)|[:=])"
    r" (?:(?:now|always|an?|the|http|status|error|exit|code|ticket|issue|pr) ){0,3}$"
)
_VERB = re.compile(r"(?i)(?:'s|:| (?:is|was|has|had|does|did|will|must|should|can)(?:n['’]t|not)?)(?!\w)")
_IS_THE_ONE = re.compile(r"(?i) is (?:now )?(?:the|our)\b")
_OPENING = re.compile(r"(?i)\W*(?:(?:the|on|in|for) )?(?:[a-z]+ )?")
_COUNTING = """use keep run allow set retry wait start spawn need add send try store show limit require pin
target around roughly exactly max min maximum minimum least"""
_NO_NOUNS = frozenset(f"{GRAMMAR} {_COUNTING}".split()) - {"the", "a"}
"""The words after which a number is an amount, as in "use 4 workers" and "a limit of 100 is enforced"."""
_CONTEXT_CHARS = 60


def _is_label(word: str, before: str, after: str) -> bool:
    """Return whether a word with a number says which thing is meant, given the text around it."""
    if _GIVES_VALUE.search(before):  # "it returns HTTP 403", "the blocker is PAY-12"
        return False
    lead = "".join(before.lower().split()[-1:])
    is_retry_count = lead.startswith("retr") and not re.match(r"[45]\d\d\b(?! times)", word + after)
    if _TICKET.fullmatch(word) or _ERROR_CODE.match(word + after):
        return True
    if _NUMBERED.search(before) and not is_retry_count:
        return True
    if _IS_THE_ONE.match(after) or (lead in _NO_NOUNS and not word[0].isalpha()):
        return False
    if _VERB.match(after):
        return True
    # "Shard 2 holds the orders" and "web2 serves them", but not "2 workers run at night".
    is_opening = _OPENING.fullmatch(before) and lead not in _COUNTING.split()
    has_noun = word[0].isalpha() or lead not in ("", "the", "a")
    return bool(is_opening and has_noun and re.match(r",? \w+ \w", after))


def labels_in(clause: str) -> frozenset[str]:
    """Return the labels of a clause, in lower case and without a leading "#" or "v"."""
    labels = set()
    for found in _TOKEN.finditer(clause):
        word, (start, end) = found[0], found.span()
        if any(map(str.isdigit, word)) and _ID.fullmatch(word):
            before, after = clause[max(start - _CONTEXT_CHARS, 0) : start], clause[end : end + _CONTEXT_CHARS]
            if _is_label(word, before, after):
                labels.add(re.sub(r"^[#v](?=\d)", "", word.lower()))
    return frozenset(labels)
