"""Classes of error that come in several sessions, and the cure that cleared them more than once."""

import re
from collections.abc import Iterator, Sequence

from afterword.core.records import Event
from afterword.hosts.failures import key_line
from afterword.hosts.findings import findings_in, is_rule, without_names
from afterword.playbook.records import Learnt, Observed, Seen, Sighting, by_key, count_sessions, learnt, seen
from afterword.playbook.steps import Step, steps_of

_TOKEN = re.compile(r"[^\W\d]\w+|%\w|\b_\b")
_PROSE = re.compile(r'(?<=")[^"%]+(?=["%])|(?<=\w) +(?://|#|--) [A-Za-z].*')
"""The words of a string, and the reason after a directive, which differ from one cure to the next."""
_NO_CAUSE = re.compile(
    r"(?i)^\W*FAIL|assert|task failed|too many errors|errors were emitted|tool.use.error|tool call|^=== RUN"
)
"""Matches a line that says that a test or a task failed, and so fits any number of causes."""
_CHECKS = ("Tests", "Lint", "Build", "Type check")
_ALIKE = 0.3
"""The share of their changed words that two cures must have in common."""
_CURES_COMPARED = 30
_KEEPS_COMING = 4
_LATELY = 20
"""A pitfall is told at the start if it has come in `_KEEPS_COMING` sessions, and in one of these last."""
_RUN = "run "


def classes_in(lines: Sequence[str]) -> dict[str, str]:
    """Return each class of error in a failed command's output, with its first line."""
    found: dict[str, str] = {}
    for each in findings_in(lines):
        found.setdefault(each.error_class, lines[each.numbers[0]])
    if not found and (line := key_line("\n".join(lines))) and not _NO_CAUSE.search(line):
        found[without_names(line)] = line
    return found


def _checks_again(failed: Sequence[Step], later: Sequence[Step]) -> bool:
    """Return whether `later` runs the last check of `failed` again, and over no less."""
    checks = [step for step in failed if step.purpose in _CHECKS] or failed
    return bool(checks) and any(step in later for step in checks)


def _cure(error_class: str, failure: Event, later: Sequence[Event]) -> Sighting | None:
    """Return the edit or command after which the same check no longer gave this class of error."""
    failed, edit, command, was_edited = steps_of(failure.text), None, None, False
    for event in later:
        if event.is_edit:
            was_edited = True
            if event.change_for == error_class:
                edit = edit or Sighting.of(event, "cure", error_class, event.change)
            continue
        steps = steps_of(event.text)
        is_cleared = not event.failed or (
            is_rule(error_class) and _only_other_rules(error_class, classes_in(event.error.splitlines()))
        )
        others = [
            step
            for step in steps
            if step not in failed and step.purpose not in _CHECKS and step.words[0] != "git"
        ]
        if others and not event.failed:
            command = command or Sighting.of(event, "cure", error_class, _RUN + others[0].text[:200])
        if _checks_again(failed, steps):
            return (edit or (None if was_edited else command)) if is_cleared else None
    return None


def _only_other_rules(rule: str, classes: dict[str, str]) -> bool:
    """Return whether a linter ran to its end and did not report `rule`. A compile error would hide it."""
    return bool(classes) and rule not in classes and all(map(is_rule, classes))


def sightings(actions: Sequence[Event]) -> Iterator[Sighting]:
    """Yield the first time that each class of error came in a session, and each cure of it."""
    met = set()
    for place, event in enumerate(actions):
        if event.is_command and event.failed and steps_of(event.text):
            for error_class, line in classes_in(event.error.splitlines()).items():
                if error_class not in met:
                    met.add(error_class)
                    yield Sighting.of(event, "error", error_class, line)
                if cure := _cure(error_class, event, actions[place + 1 : place + 60]):
                    yield cure


def _changed_words(cure: str) -> set[str]:
    """Return the words that a cure adds or, if it adds none, those that it removes."""
    if cure.startswith(_RUN):
        return {cure}
    old, new = (
        {w for line in cure.splitlines() if line[0] == side for w in _TOKEN.findall(_PROSE.sub("", line))}
        for side in "-+"
    )
    return new - old or {f"-{word}" for word in old - new}


def _usual(cures: Sequence[Seen]) -> list[Seen]:
    """Return the cure that is most like those of other sessions, and then those, or nothing if none is.

    Of equals, it is the one that says most in the fewest lines.
    """
    words = [(each, _changed_words(each.sighting.text)) for each in cures[-_CURES_COMPARED:]]

    def like(cure: Seen, own: set[str]) -> list[Seen]:
        others = (pair for pair in words if pair[0].session != cure.session)
        return [cure, *(each for each, some in others if own and len(own & some) >= _ALIKE * len(own | some))]

    groups = (like(*pair) for pair in reversed(words))
    best = max(
        groups,
        key=lambda some: (
            count_sessions(some),
            -len(some[0].sighting.text.splitlines()),
            len(some[0].sighting.text),
        ),
        default=[],
    )
    return best if len(best) > 1 else []


def _message(line: str) -> str:
    """Return an error's line without the place, which is another each time."""
    return re.sub(
        r"^(?:\[\S+\] |at )?\S+?\.\w+(?::\d+|\(\d+,\d+\))*:? | *(?:FIXABLE *)?━+.*| \(\w+\)$", "", line
    )


def _text(error_class: str, error: str, usual: Sequence[Seen]) -> str:
    message, cure = _message(error), usual[0].sighting.text
    what = f"The check `{error_class}` fails" if is_rule(error_class) else "This error comes"
    example = "" if message == error_class else f", as in: {message}"
    how = f"running `{cure.removeprefix(_RUN)}`." if cure.startswith(_RUN) else f"an edit like this:\n{cure}"
    return f"{what} again and again{example}\nIn {count_sessions(usual)} sessions it was cleared by {how}"


def entries(sessions: Sequence[Observed]) -> Iterator[Learnt]:
    """Yield the pitfalls, the commonest first. One with the same cure as another waits for its error."""
    cures, told = by_key(seen(sessions, "cure")), set()
    for error_class, errors in sorted(
        by_key(seen(sessions, "error")).items(), key=lambda pair: -len(pair[1])
    ):
        if not (usual := _usual(cures.get(error_class, []))):
            continue
        cure = usual[0].sighting.text
        # A bare message may have many causes, and removing what it names takes no telling.
        is_removal = all(line.startswith("-") for line in cure.splitlines())
        if not is_rule(error_class) and (is_removal or 2 * count_sessions(usual) < len(errors)):
            continue
        error = next((each for each in errors if each.session == usual[0].session), errors[-1])
        keeps_coming = len(errors) >= _KEEPS_COMING and errors[-1].session >= len(sessions) - _LATELY
        text, source = _text(error_class, error.sighting.text, usual), [error, usual[0]]
        at_start = keeps_coming and cure not in told
        yield learnt(
            "pitfall", error_class, text, errors, source=source, triggers=[error_class], at_start=at_start
        )
        told.add(cure)
