"""Wishes and habits: what the person has laid down, keeps correcting, or keeps asking for."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from afterword.playbook import cues
from afterword.playbook.records import Learnt, Observed, Seen, Sort, count_sessions, learnt, seen
from afterword.playbook.sentences import words_of
from afterword.playbook.steps import steps_of

CORRECTED_IN = 3
_ASKED_IN = 4
"""In how many sessions a correction must be made, or a step asked for."""
_ASKED_SHARE = 0.02
SAID: tuple[Sort, ...] = ("rule", "correction", "request", "remark")
_SAME_CORRECTION = 0.47
_SAME_STEP = 0.7
"""The cosines from which two sentences are taken to say the same."""
_SAME_WORDS = 0.6
_COMPARED = 2000
_NO = r"never|don't|do not|not|no longer|no more|stop|quit|avoid|instead of|rather than|over"
_AGAINST = re.compile(rf"(?i)\b(?:{_NO})\b([^,;.]*)")
_CODE = re.compile(r"`([^`]+)`")
_GIT_VERB = re.compile(r"(?i)\b(commit|push|merg|rebas|stash|amend)(?:e|es|s|t?ing)?\b")
_GIT_COMMANDS = {"merg": "merge", "rebas": "rebase", "amend": "commit --amend"}
_PROGRAM = re.compile(r"\b(?:npm|npx|yarn|pnpm|bun|pip|poetry|conda|sudo|docker|kubectl|terraform|curl|rm)\b")
_OCCASION = re.compile(r"(?i)\b(?:before|when|whenever)\b([^,;.]*)")


def _groups(some: Sequence[Seen], least_cosine: float) -> Iterator[list[Seen]]:
    """Yield groups of sentences that say the same, each with its most typical one first.

    Each group is gathered around one sentence, so a chain of near misses can't join two subjects. Words are
    compared only where there is no vector.
    """
    some = some[-_COMPARED:]
    size = max((len(each.sighting.vector) for each in some), default=0)
    packed = b"".join(each.sighting.vector.ljust(size, b"\0") for each in some)
    vectors = np.frombuffer(packed, np.int8).reshape(len(some), size).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9
    alike = vectors @ vectors.T >= least_cosine
    terms = [words_of(each.sighting.text) for each in some]
    holders: dict[str, list[int]] = {}
    for number, own in enumerate(terms):
        for other in {other for term in own for other in holders.get(term, ())[-50:]}:
            has_vectors = some[number].sighting.vector and some[other].sighting.vector
            if not has_vectors and len(own & terms[other]) >= _SAME_WORDS * len(own | terms[other]):
                alike[number, other] = alike[other, number] = True
        for term in own:
            holders.setdefault(term, []).append(number)
    np.fill_diagonal(alike, True)
    free = np.ones(len(some), bool)
    for centre in np.argsort(-alike.sum(axis=1), kind="stable").tolist():
        if free[centre]:
            members = np.flatnonzero(alike[centre] & free).tolist()
            free[members] = False
            yield [some[centre], *(some[number] for number in members if number != centre)]


@lru_cache(4096)
def _stance(text: str) -> tuple[frozenset[str], frozenset[str]]:
    """Return the terms that a wish is for, and those that it is against."""
    wanted = words_of(_AGAINST.sub(" ", text))
    return wanted, words_of(" ".join(_AGAINST.findall(text))) - wanted


def is_contrary(old: str, new: str) -> bool:
    """Return whether one wish is against what the other is for, or only names another way to do the same."""
    (old_for, old_against), (new_for, new_against) = _stance(old), _stance(new)
    for wanted, barred in ((old_for, new_against), (new_for, old_against)):
        if barred and (barred <= wanted or (wanted and wanted <= barred)) and len(wanted ^ barred) <= 2:
            return True
    choices = [re.search(r"(?i)\b(?:use|prefer) (\S+) ((?:for|in|to|as) .+)", each) for each in (old, new)]
    first, second = ((words_of(each[1]), words_of(each[2])) if each else None for each in choices)
    is_other_choice = first and second and first[1] and first[1] == second[1] and first[0] != second[0]
    return bool(is_other_choice and not old_against and not new_against)


def _commands_of(group: Sequence[Seen]) -> list[str]:
    """Return the commands that a wish warns of or names as its occasion, and not those that it asks for."""
    text = group[0].sighting.text
    about = " ".join([*_AGAINST.findall(text), *_OCCASION.findall(text)])
    verbs = (verb.lower() for verb in _GIT_VERB.findall(about or text))
    named = [*_CODE.findall(about), *_PROGRAM.findall(_CODE.sub("", about))]
    refused = [
        each.sighting.key.partition(": ")[2] for each in group if each.sighting.key.startswith("Bash: ")
    ]
    heads = [" ".join(step.head) for command in refused for step in steps_of(command)[:1]]
    usual = (head for head in heads if 2 * heads.count(head) > len(group))
    return list(
        dict.fromkeys([*(named or (f"git {_GIT_COMMANDS.get(verb, verb)}" for verb in verbs)), *usual])
    )


def _in_order(group: Sequence[Seen]) -> list[Seen]:
    return sorted(group, key=lambda each: each.session)


def _since_last_reversal(group: list[Seen]) -> list[Seen]:
    """Opposite sentences look alike to the embedder, so keep those that agree with the latest."""
    latest = _in_order(group)[-1].sighting.text
    return [each for each in group if not is_contrary(each.sighting.text, latest)]


def _same_corrections(some: list[Seen], merges: Sequence[Sequence[str]]) -> Iterator[list[Seen]]:
    """Yield the groups that a model has found, and then those that the embedder finds among the rest."""
    free = {each.sighting.name: each for each in some}
    yield from filter(None, ([free.pop(name) for name in names if name in free] for names in merges))
    cued = [each for each in free.values() if each.sighting.sort in ("rule", "correction")]
    yield from _groups(cued, _SAME_CORRECTION)


def _wishes(sessions: Sequence[Observed], merges: Sequence[Sequence[str]]) -> list[list[Seen]]:
    """Return the evidence for each wish, with the sentence that states it first. The latest wish is last."""
    rules = defaultdict(list)
    for each in reversed(seen(sessions, "rule")):  # one word may be all that tells two rules apart
        rules[_stance(each.sighting.text)].append(each)
    found = list(rules.values())
    for group in map(_since_last_reversal, _same_corrections(seen(sessions, *SAID), merges)):
        corrections = [each for each in group if each.sighting.sort != "rule"]
        if rule := next(
            (wish for wish in found if wish[0].sighting.sort == "rule" and wish[0] in group), None
        ):
            rule += corrections
        elif count_sessions(corrections) >= CORRECTED_IN:
            # "Why did you…?" is evidence of a wish, but does not state one.
            corrections.sort(key=lambda each: cues.is_question(each.sighting.text))
            found += [] if cues.is_question(corrections[0].sighting.text) else [corrections]
    return sorted(found, key=lambda group: max(each.session for each in group))


def entries(sessions: Sequence[Observed], merges: Sequence[Sequence[str]]) -> Iterator[Learnt]:
    wishes = _wishes(sessions, merges)
    for place, group in enumerate(wishes):
        text = group[0].sighting.text
        if not any(is_contrary(text, later[0].sighting.text) for later in wishes[place + 1 :]):
            yield learnt(
                "wish",
                _in_order(group)[0].sighting.name,
                text,
                _in_order(group),
                source=group[:1],
                triggers=_commands_of(group),
            )
    for group in _groups(seen(sessions, "request"), _SAME_STEP):
        if count_sessions(group) >= max(_ASKED_IN, _ASKED_SHARE * len(sessions)):
            yield learnt(
                "habit",
                _in_order(group)[0].sighting.name,
                group[0].sighting.text,
                _in_order(group),
                source=group[:1],
            )
