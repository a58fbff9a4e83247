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
    r"""(?ix) command\ not\ found | :\ not\ found$ | is\ not\ recognized | missing\ script
    | (?:unrecognized|unknown|no\ such|invalid)\ (?:sub)?(?:command|task|script) | script\ not\ found
    | no\ rule\ to\ make | no\ module\ named"""
)
_WORD = re.compile(r"[\w./-]+(?::\w+)*")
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


def _unrunnable(event: Event) -> Iterator[tuple[Step, str, str]]:
    """Yield each step that could not start, its form up to the word that was refused, and the message."""
    for line in filter(_CANNOT_RUN.search, event.error.splitlines()):
        named = set(_WORD.findall(line))
        for step in steps_of(event.text):
            if places := [n for n, word in enumerate(step.words) if word in named and word in step.head]:
                yield step, " ".join(step.words[: places[-1] + 1]), line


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
        usual = Counter(each.sighting.instead for each in same if each.sighting.instead)
        last = max(reversed(same), key=lambda each: usual[each.sighting.instead])
        advice = f"\n`{last.sighting.instead}` worked in its place." if last.sighting.instead else ""
        text = f"`{form}` fails here: {last.sighting.text}{advice}"
        yield learnt("failing-command", form, text, same, source=[last], triggers=[form])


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
