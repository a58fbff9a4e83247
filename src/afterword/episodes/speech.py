"""Tests of what a person's words do: ask, tell, agree or correct. The cues are English."""

import re

from afterword.episodes import prose
from afterword.language.subjects import subject

_ORDER = re.compile(
    r"""(?ix)^(?:(?:ok|okay|now|then|also|and|so|just|first|next),?\ )*
    (?: please|pls|(?:can|could|would|will)\ (?:you|we)|let'?s|let\ me|help
    |i(?:\ want|\ need|'d\ like|\ would\ like)|we\ (?:need|want|have)\ to|suggest|mention|add|address
    |analy[sz]e|apply|build|bump|carry|change|check|clean|commit|compare|continue|keep\ going|convert
    |create|debug|delete|describe|document|draft|explain|extract|figure|find|finish|fix|generate|give|go
    |implement|improve|investigate|list|look|make|merge|migrate|move|open|plan|port|prepare|print|pull
    |push|put|read|rebase|refactor|remove|rename|replace|resolve|review|rewrite|run|see|set|show|simplify
    |split|start|switch|take|tell|test|think|try|update|upgrade|verify|write )\b
    (?!\ (?:is|are|was|were|has|have|must|should)\b)"""
)
_QUESTION = re.compile(
    r"(?i)^(?:what|why|how|where|which|who|(?:is|are|does|did|do|can|should) (?:we|it|you|i|there|th\w+))\b"
)
_WONDERING = re.compile(r"(?i)\b(?:why|how|what|where|which|explain|understand)\b")
_COMPLAINT = re.compile(
    r"""(?ix)\b(?: fail(?:s|ed|ing)?|errors?|broken?|crash\w*|bug|wrong|hangs?|stuck|flaky|seems?|looks\ like
    |(?:n't|not)\ work\w*|i\ (?:see|get|got|think|wonder|noticed)|maybe|not\ sure )\b"""
)
_RULE = re.compile(
    r"""(?ix)\b(?: always|never|from\ now\ on|remember\ that|for\ the\ record|fyi|note\ that
    |keep\ in\ mind|by\ convention|our\ (?:rule|policy|convention)|we\ (?:decided|agreed|prefer|only)
    |i\ prefer )\b"""
)
_REJECTION = re.compile(
    r"""(?ix)^wrong\b|\b(?:that|this|it)(?:'s|\ is|\ was)\ (?:wrong|incorrect|not\ (?:it|right|the))
    |\b(?:that|this|it)\ (?:did|does)(?:n't|\ not)\ (?:work|help|fix)
    |\bstill\ (?:fail|broken|happen|get|see)"""
)
_OBJECTION = re.compile(r"(?i)(?:no|nope) ?(?:$|[,.!:;—–-]|(?:that|this|it|you|i|we|don't|not|use)\b)")
_CHANGE = re.compile(
    r"(?i)\b(?:actually|instead|rather|after all|on second thoughts?|correction|no longer|"
    r"don't|do not|not \w+ but)\b"
)
_UNDO = re.compile(
    r"""(?ix)(?<!n't\ )(?<!not\ )\b(?:revert|undo|roll\ back|back\ out|discard|scrap)
    (?:\W*$|\ (?:that|this|it|those|these|them|all|everything|your|what\ you)\b
    |\ the\ (?:\w+\ ){0,2}(?:changes?|commits?|edits?|fix)\b)"""
)
_DECLARES = re.compile(
    r"""(?ix)\b(?:is|are|was|were|has|have|must|we|our)\b
    |\w\ (?:\w+s|go|live|run)\ (?:on|in|at|through|from|to|with|the|a|an|its)\b"""
)
_AGREEMENT = re.compile(
    r"(?i)^\W*(?:y|yes|yep|yeah|yup|ok|okay|sure|agreed|"
    r"good|great|fine|perfect|lgtm|sounds|do (?:it|that)|go)\b"
)
_REPLY = re.compile(
    r"""(?ix)^\W*(?: no|nope|and|but|also|so|then|or|actually|wait|hm+|ah|oh|true|right|almost|still|same
    |again|it|that|those|they|these|what\ about|how\ about|why\ not|one\ more )\b"""
)
_LOOKING_BACK = re.compile(
    r"""(?ix)\b(?: earlier|previous(?:ly)?|before|recently|last\ (?:time|week|session|night)|yesterday
    |the\ other\ day|remind\ me|(?:did|have|had)\ (?:we|i|you)
    |(?:we|i|you)(?:'ve|\ have|\ had|\ just)?\ (?:\w+ed|did|made|built|chose|said)\b )"""
)


def is_question(sentence: str) -> bool:
    return sentence.rstrip(")\"'").endswith(("?", "？")) or bool(_QUESTION.match(sentence))


def asks(text: str) -> bool:
    """Return whether any sentence of the text is a question or an order."""
    return any(is_question(each) or _ORDER.match(each) for each in prose.sentences(text))


def orders(sentence: str) -> bool:
    return bool(_ORDER.match(sentence))


def complains(text: str) -> bool:
    return bool(_COMPLAINT.search(text))


def inquires(text: str) -> bool:
    """Return whether the text asks to be told something, and not to have something done."""
    every = prose.sentences(text)
    return any(map(is_question, every)) and not any(map(_ORDER.match, every))


def _tells(sentence: str) -> bool:
    is_for_now = _ORDER.match(sentence) or _COMPLAINT.search(sentence)
    return not is_question(sentence) and (sets_rule(sentence) or not is_for_now)


def facts(text: str) -> str:
    """Return the sentences that tell a fact or a rule, and neither ask for work nor report a fault."""
    told = filter(_tells, prose.sentences(text))
    return kept if len(subject(kept := " ".join(told))) >= 2 else ""


def wonders(text: str) -> bool:
    """Return whether the text seeks to understand something, whatever else it asks for."""
    return bool(_WONDERING.search(text))


def looks_back(text: str) -> bool:
    """Return whether the text speaks of earlier work."""
    return bool(_LOOKING_BACK.search(text))


def sets_rule(text: str) -> bool:
    return bool(_RULE.search(text))


def agrees(text: str) -> bool:
    return bool(_AGREEMENT.match(text))


def replies(text: str) -> bool:
    """Return whether the text's first word ties it to what was just said."""
    return agrees(text) or bool(_REPLY.match(text))


def rejects(text: str) -> bool:
    """Return whether the text says that what was done is wrong or did not work."""
    return bool(_REJECTION.search(text[:200].replace("’", "'")))


def objects(text: str) -> bool:
    """Return whether the text opens with a no, which may be about the work or only about what comes next."""
    return bool(_OBJECTION.match(text.replace("’", "'")))


def declares(text: str) -> bool:
    """Return whether the text has the shape of a statement, unlike an order with an unusual verb."""
    return bool(_DECLARES.search(text))


def undoes(text: str) -> bool:
    """Return whether a short text asks for changes to be reverted."""
    return len(text) < 200 and bool(_UNDO.search(text))


def corrects(text: str) -> bool:
    return rejects(text) or objects(text) or undoes(text) or bool(_CHANGE.search(text.replace("’", "'")))


def is_document(text: str) -> bool:
    """Return whether the text is a pasted plan or the like, and so not the person's own speech."""
    return len(text) > 500 and text.count("\n#") >= 2
