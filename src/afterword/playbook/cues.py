"""The English wording by which a standing rule, a correction or pasted text is known."""

import re

from afterword.episodes import speech

_OPENING = r"""(?:(?:ok|okay|no|nope|yes|and|also|but|so|oh|hey|ugh|please|pls|remember(?:\ to)?|note|btw|fyi
    |again)\b[\s,:.—–-]*)*"""
POLITE = re.compile(
    rf"(?ix)^{_OPENING}(?:(?:(?:can|could|would)\ (?:you|we)|let'?s|now|then|also|please)\ )*"
)
PASTED = re.compile(
    r"""(?msx) ```.*?(?:```|\Z) | ^[ \t]*(?:[>❯$⏺│|\[]|\S*\ ?(?:WARN|ERR|INFO)).*?$
    | <(\w[\w-]*)[^>]*>.*?</\1> | "[^"]{25,}" | “.*?” | (?<!\w)'[^']{25,}'(?!\w) | :[ \t]*\n.*
    | \b(?i:says?|said|wrote|reads|writes|comment(?:ed)?|review(?:er)?|feedback|message|output|log
          |found|following|suggest\w+|told\ me)\b[^\n.:]{0,40}:\s.*"""
)
"""Code, quotations, a terminal's lines, and whatever follows a lead-in such as "the reviewer wrote:"."""
DOCUMENT = re.compile(r"(?m)^#+ \S|^\s*(?:[-*] )?\*\*\w|\A(?:You are|/\w)")

_OF_A_PRODUCT = (
    r"show|display|hide|render|redirect|return|send|respond|charge|allow|require|fall|open|sort|retry"
)
_ONLY_REPORTS = (
    r"heard|thought|knew|ran|made|meant|told|the|an?|good|happy|\d+|\w{4,}ing"
    r"|crash|fail|hang|reach|get\ an?"
)
"""The words after "always" or "never" that tell what happens or happened, and order nothing."""
_LAYS_DOWN = re.compile(
    rf"""(?ix) ^(?:(?:before|after|when|in|for|on)\b[^,]{{3,60}},\ )?
      (?: (?:(?:you|we)\ (?:(?:should|must|need\ to)\ )?|i\ want\ you\ to\ |make\ sure\ (?:you|to)\ )?
          (?:al+ways|never(?!\ ?mind))
          \ (?!\w+(?:ed|[^s]s)\b|said|saw|had|was|been|got|seen|did|{_OF_A_PRODUCT}
                |(?:{_ONLY_REPORTS})\b)[\w`]
        | do(?:n'?t|\ not)\ ever\b | i\ (?:always\ |generally\ )?prefer\ .+\ (?:over|to|rather\ than)\b
        | prefer\ .+\ over\b | (?:whenever|every\ time|any\ time|each\ time)\ you\b
          (?!'re\ ready|\ (?:can|are\ ready|(?:get|have)\ (?:a\ (?:chance|mo)|time)|\w+\ it,\ it\b))
        | when\ you(?:'re)?\ (?:finish|write|add|commit|change|touch|open|make|create)\ (?:an?|any|new)\b
        | we\ (?:only\ )?use\ [^,]+,?\ (?:not|never)\b | we\ do(?:n'?t|\ not)\ (?:use|do|allow)\ .+\ here\b )
    | \b(?:house\ rule|(?:ground|general|standing|(?<!\ a\ )new|team)\ (?:rule|convention|policy)
        | rule\ of\ thumb | (?:our|(?:'s|is|thats)\ the)\ (?:rule|policy|convention)(?:\ here)?\W*$
        | change\ of\ policy
        | (?:our|the)\ (?:rule|policy|convention)(?:\ here)?\ is\b(?!\ (?:broken|wrong|\w+ing\W*$))
        | make\ it\ a\ (?:habit|rule)|remem?ber\ (?:this|that)[:,\ ]|whenever\ you\ work
        | (?:anything|everything|whatever|any\ \w+|all\ \w+)\ you\ (?:write|add|commit|create)
        | you\ only\ ever|stick\ to\ (?:that|it)|wherever\ (?:we|you)\ can|whe(?:re|n)ever\ possible)"""
)
_FROM_NOW_ON = re.compile(
    r"""(?ix)(?: \b(?:from\ (?:(?:now|here)\ on|today)|going\ (?:forward|fwd)|moving\ forward|all\ future
        |as\ a\ (?:general\ )?rule|as\ a\ general\ thing|for\ good|permanently)
    | ^(?:in\ (?:the\ )?future|in\ general|for\ next\ time) )\b[,:]?"""
)
_IN_THIS_PROJECT = re.compile(r"(?i)\b(?:in|for|on) this (?:repo|repository|project|codebase)\b")
_HOW = re.compile(
    r"(?i)\b(?:use|not|no|don'?t|prefer|rather|default to|keep|always|never|only|we|myself|indent)\b"
)
_DESCRIBES = re.compile(
    r"""(?ix)^\W*(?!(?:you|we|i)\b)
    (?:(?:the|new|all|each|every|any)\ (?!commit|prs?\b|test|bug)\w+|users?|customers?
      |it|this|that|there)\b"""
)
"""Matches a sentence about how the product is to behave, and not the agent."""
_FOR_NOW = re.compile(
    r"""(?ix) \b(?:for\ now|right\ now|this\ time|(?<!from\ )(?<!only\ )today|yet|just\ this
    | might|maybe|wonder
    | (?:for|in|during|rest\ of)\ this\ (?:one|task|change|fix|case|function|file|method|test|pr|branch
        |endpoint|session|conversation|chat|refactor(?:ing)?|migration|ticket|issue|feature|run))\b
    | ^(?:delete|remove|drop|fix|close)\ (?:the|this|that|it)\b.*\b(?:for\ good|permanently)\W*$
    | ^(?:going|moving)\ forward\ with\b | \bi\ (?:don'?t|can'?t)\ (?:see|find)\b
    | \b(?:always|never)\ \w+\ (?:it|that|this|them|these|those)\b(?!\ (?:repo|project|codebase))"""
)
_CORRECTS = re.compile(
    rf"""(?ix) ^{_OPENING}
      (?: do(?:n'?t|\ not)\ (?!know|think|worry|we\b|you\b)[\w`] | (?:stop|quit)\ \w+ing | avoid\b | prefer\b
        | no\ (?:need|more|\w+s)\b | i\ (?:told|asked|did\ ?n[o']?t\ ask)\b | we\ (?:don'?t|do\ not)\ use\b
        | (?:drop|skip|leave\ out|get\ rid\ of)\b | (?:way\ )?too\ \w
        | (?:remove|undo|revert|strip|swap)\ (?:all\ )?th(?:at|[eo]se)\ (?!changes)
        | (?:use|run|write|put|keep|call)\b.*\b(?:instead|rather\ than|not)\b
        | you\ (?:just\ |hand\ )?(?:(?!need)\w+ed|ran|forgot|keep|broke|left|did\ ?n[o']?t)\b )
    | ^(?:no|nope|again)[,.!:](?!\ (?:we|it|that)\b)(?:\ \S+){{1,7}}$ | ^\S+(?:\ \S+){{0,3}},\ not\ \S+\W*$
    | \b(?:your\ (?:edit|diff)|why\ did\ you|that\ should\ have)\b"""
)


def is_question(sentence: str) -> bool:
    """Return whether a sentence asks to be told something. "Can you…?" is an order."""
    is_order = re.match(r"(?i)(?:can|could|would) you\b(?! (?:tell me|explain|remind me) wh)", sentence)
    return speech.is_question(sentence) and not is_order


def is_only_a_scope(sentence: str) -> bool:
    """Return whether a sentence, such as "For good.", only says how long the one before it is to hold."""
    return bool(_FROM_NOW_ON.fullmatch(POLITE.sub("", sentence.rpartition(", ")[2]).rstrip(".! ")))


def lays_down_a_rule(sentence: str) -> bool:
    if is_question(sentence) or _FOR_NOW.search(sentence):
        return False
    plain = POLITE.sub("", sentence)
    if _LAYS_DOWN.search(plain):
        return True
    if _FROM_NOW_ON.search(plain):
        return not _DESCRIBES.match(_FROM_NOW_ON.sub("", plain))
    is_about_the_project = (
        _IN_THIS_PROJECT.search(plain) and _HOW.search(plain) and not _DESCRIBES.match(plain)
    )
    return bool(is_about_the_project) and not speech.orders(plain) and not speech.complains(plain)


def corrects(sentence: str) -> bool:
    return bool(_CORRECTS.search(sentence)) and not _FOR_NOW.search(sentence)
