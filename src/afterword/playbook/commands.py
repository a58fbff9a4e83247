"""The forms in which a project's tests, linter and build work, and the forms that always fail."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from afterword.core.records import Event
from afterword.hosts.failures import key_line
from afterword.hosts.findings import without_names
from afterword.playbook.records import Learnt, Observed, Seen, Sighting, by_key, count_sessions, learnt, seen
from afterword.playbook.steps import Step, steps_of

_CANNOT_RUN = re.compile(
    r"""(?ix) (?: command\ not\ found: | missing\ script | script\ not\ found | no\ rule\ to\ make\ target
        | (?:unrecognized|unknown|no\ such|invalid)\ (?:sub)?(?:command|task|script)
        | no\ module\ named ) (?!.*needed\ by) (?P<after>.+?)(?:\ for\ |$)
    | (?P<before>\S+) (?: :\ command\ not\ found(?!:) | :\ (?:not\ found|unknown\ command)$
        | \ is\ not\ recognized )"""
)
"""Matches a refusal to start, with the part of it that names what was refused.

The program that reports it, as `make` does in "make: *** No rule…", has itself started.
"""
_WORD = re.compile(r"[\w./-]+(?::[\w./-]+)*")
_OBVIOUS = re.compile(r"(?:go|cargo|dotnet|swift) \w+(?: \./\.\.\.)?")
"""A toolchain's own commands, which an agent would try first anyway."""
_WORKS_FROM = 3
_FAILS_FROM = 2
"""In how many sessions a form must have worked or failed."""
_LATEST_SESSIONS = 10
"""A form that works is chosen among this many of the sessions that ran its kind of command."""
_TRIES = 4
"""How many commands after a failure may be the one that took its place."""
_FORM_CHARS = 160


def _is_refused(word: str, step: Step, refusal: re.Match[str]) -> bool:
    """Return False for a program that is only named as the owner of an unknown subcommand."""
    is_missing = refusal["before"] or re.match(r"(?i)command not found|no module", refusal[0])
    return bool(is_missing) or word != step.head[0]


def _unrunnable(event: Event) -> Iterator[tuple[Step, str, str]]:
    """Yield each step that could not start, its form up to the word that was refused, and the message."""
    for found in filter(None, map(_CANNOT_RUN.search, event.error.splitlines())):
        named = set(_WORD.findall(found["before"] or found["after"]))
        for step in steps_of(event.text):
            places = [n for n, word in enumerate(step.words) if word in named and word in step.head]
            if places and _is_refused(step.words[places[-1]], step, found):
                yield step, " ".join(step.words[: places[-1] + 1]), found.string


def _replacement(step: Step, later: Sequence[Event]) -> str:
    """Return the command that then did the same job, with no edit in between, or "" if none did."""
    for event in later:
        if event.is_edit:
            break
        for other in steps_of(event.text) if not event.failed else ():
            is_alike = other.purpose == step.purpose if step.purpose else other.words[1:] == step.words[1:]
            if is_alike and len(other.text) <= _FORM_CHARS:
                return other.text if other.head != step.head or other.words[0] != step.words[0] else ""
    return ""


def _was_launched_otherwise(step: Step, later: Sequence[Event]) -> bool:
    """Return whether the same check then passed under another launcher, as `pytest` does under `uv run`."""
    others = steps_of(_replacement(step, later)) if step.purpose else ()
    return any(other.head[-1:] == step.head[-1:] for other in others)


def sightings(actions: Sequence[Event]) -> Iterator[Sighting]:
    """Yield what a session's commands and edits show of the forms that work and fail."""
    worked = set()
    for place, event in enumerate(actions):
        steps = steps_of(event.text) if event.is_command else ()
        if not event.failed:
            for step in steps:
                form = step.text if len(step.text) <= _FORM_CHARS else " ".join(step.head)
                if form not in worked:
                    worked.add(form)
                    yield Sighting.of(event, "worked", step.purpose, form)
            continue
        later = actions[place + 1 : place + 1 + _TRIES]
        broken = list(_unrunnable(event))
        if not broken and len(steps) == 1 and _was_launched_otherwise(steps[0], later):
            broken = [(steps[0], steps[0].text, key_line(event.error))]
        for step, form, message in broken[:1]:
            worked.clear()
            yield Sighting.of(event, "broke", form, message, _replacement(step, later))


def _failing(every: Sequence[Seen]) -> Iterator[Learnt]:
    """Yield the forms that have failed in the same way in several sessions, and have not worked since."""
    worked = {(each.session, each.sighting.text): each for each in every if each.sighting.sort == "worked"}
    for form, failures in by_key(each for each in every if each.sighting.sort == "broke").items():
        if count_sessions(failures) < _FAILS_FROM:
            continue
        since: list[Seen] = []
        successes = 0
        for each in every:
            if each.sighting.sort == "broke" and each.sighting.key == form:
                since.append(each)
            elif each.sighting.sort == "worked" and f"{each.sighting.text} ".startswith(f"{form} "):
                since, successes = [], successes + 1
        same = [e for e in since if without_names(e.sighting.text) == without_names(since[-1].sighting.text)]
        if count_sessions(same) < max(_FAILS_FROM, successes):
            continue
        usual = Counter(e.sighting.instead for e in same if (e.session, e.sighting.instead) in worked)
        last = max(reversed(same), key=lambda each: usual[each.sighting.instead])
        instead = [each for (_, text), each in worked.items() if text == last.sighting.instead][-1:]
        advice = f"\n`{last.sighting.instead}` worked in its place." if instead else ""
        text = f"`{form}` fails here: {last.sighting.text}{advice}"
        yield learnt("failing-command", form, text, same, source=[last, *instead], triggers=[form])


def entries(sessions: Sequence[Observed]) -> Iterator[Learnt]:
    every = seen(sessions, "worked", "broke")
    failing = list(_failing(every))
    yield from failing
    broken = tuple(f"{form} " for each in failing for form in each.triggers)
    worked = (
        e for e in every if e.sighting.sort == "worked" and not f"{e.sighting.text} ".startswith(broken)
    )
    for purpose, runs in by_key(each for each in worked if each.sighting.key).items():
        latest = sorted({each.session for each in runs})[-_LATEST_SESSIONS:]
        lately = dict.fromkeys((e.session, e.sighting.text) for e in reversed(runs) if e.session >= latest[0])
        form = Counter(text for _, text in lately).most_common(1)[0][0]
        same = [each for each in runs if each.sighting.text == form]
        if count_sessions(same) >= _WORKS_FROM and not _OBVIOUS.fullmatch(form):
            yield learnt("command", purpose, f"{purpose}: `{form}`", same, source=same[-1:])
