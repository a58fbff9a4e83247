"""Reading and changing the switches in `auto.md`.

A switch's own line overrides the master line, which overrides the default.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from afterword.core import files, inputs, limits
from afterword.core.errors import AfterwordError, BadInput, Problem, UsageError
from afterword.core.results import Switch, Switches
from afterword.core.settings import ON_OR_OFF
from afterword.vault.layout import Vault

FILE = "auto.md"
SWITCHES = {
    "capture": (True, "Save each session's turns and tool calls"),
    "recall": (True, "Hand memories to a session, at its start and with its prompts"),
    "checkpoint": (True, "Write a checkpoint for a session that ends without one"),
    "rulings-at-edit": (True, "Show the memories about a file before it is edited"),
    "file-history": (True, "When a file is first opened, give a reason for it that its code doesn't show"),
    "rulings-at-prompt": (True, "Warn when a prompt proposes a dead end"),
    "wishes": (True, "Hand over the playbook's wishes and habits, in the person's own words"),
    "commands": (True, "At a session's start, name the commands that run the tests, linter and build"),
    "lessons": (True, "Keep the lines that clear an error, and warn of pitfalls and commands that fail"),
    "summary": (True, "Write each session's episodes into a summary"),
    "model-summary": (True, "With a model configured, add its account to each summary"),
    "merge-wishes": (True, "With a model configured, have it say which of your corrections mean the same"),
    "model-results": (True, "With a model configured, have it write the result of each episode"),
    "mine-skills": (True, "With a model configured, propose skills from what recurs"),
    "correct-skills": (True, "With a model configured, judge each use of a skill, and try out edits"),
    "install-skills": (True, "At a session's start, bring its skill folders up to date"),
    "graph": (True, "At a session's start, bring the code graph up to date, if there is one"),
    "index": (True, "Index and embed in the background"),
    "import": (False, "Import other tools' stores again when they change"),
    "dream": (False, "Once a day, propose merges and links on a branch"),
    "review": (False, "Accept a waiting memory whose quote checks out and that contests nothing"),
}
"""Each switch's default, and what it does."""
_OFF_WITH = {"model-results": ("model-summary",), "merge-wishes": ("model-summary", "wishes")}
"""Switches that go off with others, unless they have a line of their own.

Whoever keeps their sessions from the model with `model-summary: off` must not find them sent by another job.
"""
_TO_THE_MODEL = ("model-summary", *_OFF_WITH, "mine-skills", "correct-skills")
NEVER = {
    "verify": "a stored command is only text, and is never run",
    "forget": "only you can judge what is not worth keeping",
    "retire": "only you can judge what is not worth keeping",
    "erase": "it can't be undone",
    "push": "nothing leaves this machine unless you send it",
    "sync": "nothing leaves this machine unless you send it",
    "network": "nothing leaves this machine unless you send it",
}
"""The things that no switch can make automatic, each with the reason."""
MASTER = "auto"
_LINE = re.compile(
    r"""\s*+(?P<bullet>(?:[-*+]|\d+[.)])\s++)?[*`]*+(?P<name>[a-z][\w \xa0-]*+)[*`]*+\s*+[:=]\**+\s*+
    (?P<value>(?:(?!<!--)[^#])*?)\s*+(?:\#.*|<!--.*)?""",
    re.I | re.X,
)
_FENCES = ("```", "~~~")
_OPENING = (
    "# What Afterword does unasked\n\nWrite `auto: on` or `auto: off` for all, and `- NAME: off` for one.\n\n"
)


def _read(path: Path) -> str:
    try:
        return inputs.read_text(path, limits.MEMORY_BYTES)
    except FileNotFoundError:
        if path.is_symlink():
            raise
        return ""


def _settings(text: str) -> Iterator[tuple[int, str, re.Match[str]]]:
    """Yield the number, name and match of each line that sets something. Lines in a code fence don't."""
    lines = [line[:500] for line in text.split("\n")]
    fences = [number for number, line in enumerate(lines) if line.lstrip().startswith(_FENCES)]
    fenced = {number for span in zip(fences[::2], fences[1::2], strict=False) for number in range(*span)}
    for number, line in enumerate(lines):
        if number not in fenced and (found := _LINE.fullmatch(line)):
            name = "-".join(found["name"].lower().replace("_", " ").split())
            is_prose = _value(found) is None and (not found["bullet"] or " " in found["name"].strip())
            if name in (MASTER, *SWITCHES, *NEVER) or not is_prose:
                yield number + 1, name, found


def _value(setting: re.Match[str]) -> bool | None:
    return ON_OR_OFF.get(setting["value"].strip("\"'`“”‘’*.").lower())


def _objection(name: str) -> str | None:
    """Return why `name` can't be switched, or None if it can."""
    if name in NEVER:
        return f"{name} is never automatic: {NEVER[name]}."
    known = name in SWITCHES or name == MASTER
    return None if known else f"there is no switch {name[:40]!r}. Use one of: {', '.join(SWITCHES)}."


def _privacy_switch_like(name: str) -> str | None:
    """Return the switch that a name may stand for, if that switch keeps text from being stored or sent."""
    from difflib import get_close_matches

    close = get_close_matches(name, (MASTER, *SWITCHES), 1, 0.75)
    return close[0] if close and close[0] in (MASTER, "capture", "lessons", *_TO_THE_MODEL) else None


def load(vault: Vault) -> Switches:
    path, chosen, problems = vault.root / FILE, {}, []
    try:
        text = _read(path)
    except (BadInput, OSError) as error:  # an unreadable file may say `off`, so don't guess
        off = {name: Switch(False, "unreadable", does) for name, (_, does) in SWITCHES.items()}
        return Switches(off, [f"{Problem.of(path, error)} Everything is off until it can be read."], NEVER)
    unclear: dict[str, bool] = {}
    for number, name, found in _settings(text):
        value = _value(found)
        if reason := _objection(name) or (value is None and f"{name} should be on or off."):
            meant = None if value else _privacy_switch_like(name)
            problems.append(
                str(Problem(str(path), number, reason)) + f" Until then, {meant} is off." * bool(meant)
            )
            unclear |= dict.fromkeys(filter(None, [meant]), False)
        else:
            chosen[name] = bool(value)
    chosen |= unclear
    for name, others in _OFF_WITH.items():
        if not all(chosen.get(other, True) for other in others):
            chosen.setdefault(name, False)
    switches = {}
    for name, (default, does) in SWITCHES.items():
        on = chosen.get(name, chosen.get(MASTER, default))
        switches[name] = Switch(
            on, "switch" if name in chosen else "master" if MASTER in chosen else "default", does
        )
    return Switches(switches, problems, NEVER)


def turn(vault: Vault, name: str, *, on: bool) -> None:
    """Turn a switch on or off. The rest of the file stays as it is."""
    name, value, path = name.strip().lower().replace("_", "-"), "on" if on else "off", vault.root / FILE
    if reason := _objection(name):
        raise (AfterwordError if name in NEVER else UsageError)(reason)
    vault.create()
    with vault.lock(MASTER, 10):
        try:
            text = _read(path) or _OPENING
        except BadInput as error:
            raise AfterwordError(f"{Problem.of(path, error)} Nothing was changed.") from None
        lines = text.removesuffix("\n").split("\n")
        own = [(number - 1, found) for number, each, found in _settings(text) if each == name]
        for place, found in own:
            line = lines[place]
            lines[place] = f"{line[: found.start('value')].rstrip()} {value}{line[found.end('value') :]}"
        if not own:
            lines.append(f"{MASTER}: {value}" if name == MASTER else f"- {name}: {value}")
        files.write_atomic(path, files.as_saved("\n".join(lines) + "\n", path))
