"""Reading a transcript for what became of a recall, and for how much work the conversation took.

Only the agent's own words and tool inputs are searched. Reading resumes at the start of the last turn, and
replaces what was found there before.
"""

import copy
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from sqlite3 import Connection
from typing import Literal

import msgspec
from msgspec import Struct

from afterword.capture.spool import Followed
from afterword.core.deadline import Deadline
from afterword.core.errors import BadInput
from afterword.core.records import Event
from afterword.core.sqlite import AMONG, listed
from afterword.core.times import now
from afterword.hosts import sources
from afterword.hosts.records import Record
from afterword.hosts.table import host_named
from afterword.hosts.transcript import Context, command_of, is_our_tool
from afterword.ledger import sessions, uses
from afterword.ledger.uses import Use

_ID = r"(?<![\w-])(?<!\w:){}[0-9a-z]{{12}}(?![\w-])(?!:\w)"
_ITEM, _RECALL = re.compile(_ID.format("[me]")), re.compile(_ID.format("r"))
_SHOW = re.compile(r"\bafterword [^;&|\n]{0,80}?\bshow\b[^;&|\n]{0,200}")
_CORRECTING = re.compile(
    r"\bafterword (?:forget|reject|retract|erase|edit|observations|experiment)\b[^;&|\n]*|--supersedes[ =]\S+"
)
_NOT_RELYING = ("supersedes", "memory_id")
"""Arguments of Afterword's tools in which naming a memory does not mean relying on it."""
_SENTENCE = re.compile(r"(?<=[.!?])\s|\n")
# An agent that was warned of a dead end names it too, which must not count against memory.
_INTENT = re.compile(
    r"(?i)\b(?:(?:i|we)(?:['’]ll| will| can| could| should)|let['’]s|let (?:me|us)|going to|trying)\b"
)
_WARY = re.compile(
    r"(?i)\b(?:tried|failed|dead end|instead|avoid\w*|skip\w*|rather than|ruled out|not)\b|n['’]t"
)


class Effort(Struct, omit_defaults=True):
    """How much work a conversation has taken so far."""

    tool_calls: int = 0
    failed_commands: int = 0
    dead_ends: set[str] = set()
    tokens: int = 0
    last_request: str = ""
    last_tokens: int = 0


class Bookmark(Struct, omit_defaults=True):
    """The place in a transcript where a turn starts, with the totals of all that came before it."""

    offset: int = 0
    line: int = 0
    context: Context = msgspec.field(default_factory=Context)
    replied: float = 0
    """When the agent last wrote. A recall after that belongs to the next turn."""
    effort: Effort = msgspec.field(default_factory=Effort)


@dataclass(frozen=True, slots=True)
class Sign:
    """A mention of an item's id in the agent's own words, which may show that the item was used."""

    memory_id: str
    how: Literal["opened", "cited"]
    at: float | None
    turn: Bookmark
    recalls: frozenset[str]
    """The ids of the recalls that the transcript shows to have reached this turn."""


def _strings(value: object) -> Iterator[str]:
    waiting = [value]
    while waiting:
        each = waiting.pop()
        if isinstance(each, str):
            yield each
        elif isinstance(each, dict | list):
            waiting += each.values() if isinstance(each, dict) else each


class Findings:
    """Collects the signs and the effort in one reading of a transcript. It is the reader's `Witness`."""

    def __init__(self, start: Bookmark, repeats: Callable[[str], Iterable[str]]) -> None:
        self.start = self.turn = start
        self.effort = copy.deepcopy(start.effort)
        self.replied = start.replied
        self.signs: list[Sign] = []
        self.stamp = ""
        self._repeats = repeats
        self._recalls: set[str] = set()
        self._unanswered: set[str] = set()

    def begin_turn(self, offset: int, line: int, context: Context) -> None:
        context = msgspec.structs.replace(context, branch="", cwd="", remote="")  # names that may be erased
        self.turn = Bookmark(offset, line, context, self.replied, copy.deepcopy(self.effort))
        self._recalls = set(self._unanswered)

    def received(self, text: str) -> None:
        found = _RECALL.findall(text, 0, 200)
        self._recalls.update(found)
        self._unanswered.update(found)

    def spent(self, request: str, tokens: int) -> None:
        """Count a request's tokens. A host may log one request's count several times as it grows."""
        effort = self.effort
        effort.tokens += tokens - (effort.last_tokens if request == effort.last_request else 0)
        effort.last_request, effort.last_tokens = request, tokens

    def called(self, at: datetime | None, name: str, arguments: Record) -> None:
        self.effort.tool_calls += 1
        is_ours = is_our_tool(name)
        own = {key: value for key, value in arguments.items() if not (is_ours and key in _NOT_RELYING)}
        texts = [_CORRECTING.sub("", text) for text in _strings(own)]
        is_get = is_ours and name.endswith("get")
        self._wrote(at, texts, texts if is_get else _SHOW.findall(command_of(arguments)))

    def saw(self, event: Event) -> None:
        if event.is_command and event.failed and not event.declined:
            self.effort.failed_commands += 1
        if event.speaker == "assistant" and event.kind == "turn":
            self._wrote(event.at, [event.text], [])
            plans = (each for each in _SENTENCE.split(event.text[:5000]) if _INTENT.search(each))
            unwary = "\n".join(each for each in plans if not _WARY.search(each))
            self.effort.dead_ends.update(self._repeats(unwary))
        elif event.is_command:
            self.effort.dead_ends.update(self._repeats(event.text))

    def _wrote(self, at: datetime | None, texts: list[str], opening: list[str]) -> None:
        """Note the ids in what the agent wrote. An id that is also in `opening` counts as opened."""
        seconds = at.timestamp() if at else None
        self.replied = max(self.replied, seconds or 0)
        self._unanswered.clear()
        if not self.start.context.agent:  # a subagent was not handed the pack
            opened = {id for text in opening for id in _ITEM.findall(text)}
            for id in {id for text in texts for id in _ITEM.findall(text)}:
                how: Literal["opened", "cited"] = "opened" if id in opened else "cited"
                self.signs.append(Sign(id, how, seconds, self.turn, frozenset(self._recalls)))


def resume_from(database: Connection, followed: Followed) -> Bookmark | None:
    """Return where to go on reading a transcript, or None if it has nothing new.

    Hosts only append, so a transcript that has changed in any other way is read from the start.
    """
    row = database.execute("SELECT stamp, mark FROM transcripts WHERE key = ?", [followed.key]).fetchone()
    stamp = sources.stamp(followed.path)
    if not stamp or (row and row["stamp"] == stamp):
        return None
    if row and not sources.was_replaced(row["stamp"], stamp):
        return msgspec.json.decode(row["mark"], type=Bookmark)
    context = followed.mark.context
    return Bookmark(context=Context(context.session, context.agent))


def read(
    followed: Followed, start: Bookmark, repeats: Callable[[str], Iterable[str]], deadline: Deadline
) -> Findings:
    """Read a transcript from `start`. Once the deadline has passed, stop before the next turn.

    `repeats` returns the ids of the known dead ends that a text proposes.
    """
    found = Findings(start, repeats)
    stamp = sources.stamp(followed.path)
    host = host_named(followed.host)
    reader = host.reader(copy.copy(start.context))
    reader.witness = found
    for line in sources.lines(host, followed.path, start.offset, start.line):
        if isinstance(line.value, BadInput):
            continue
        if line.start > found.turn.offset and reader.opens_turn(line.value):
            found.begin_turn(line.start, line.number - 1, reader.context)
            if deadline.has_passed:
                return found
        for event in reader.read(line.value):
            found.saw(event)
    found.stamp = stamp
    return found


def keep(database: Connection, followed: Followed, found: Findings) -> None:
    """Write the findings to the ledger, in place of what an earlier reading found in the same turns."""
    if not (session := sessions.of_conversation(database, followed.mark.context.session)):
        return
    id, effort = session["id"], found.effort
    changed = uses.withdraw(database, id, followed.key, found.start.offset)
    made = (_use(database, id, followed.key, sign) for sign in found.signs)
    uses.add(database, id, [use for use in made if use and use.at >= session["started"]], changed)
    sessions.seen_at(database, session, min(found.replied, now().timestamp()))
    counts = effort.tool_calls, effort.failed_commands, len(effort.dead_ends), min(effort.tokens, 2**50)
    database.execute(
        "INSERT OR REPLACE INTO transcripts VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        [followed.key, id, found.stamp, msgspec.json.encode(found.turn).decode(), *counts],
    )


def _use(database: Connection, session: int, transcript: str, sign: Sign) -> Use | None:
    """Return the use that a sign shows, or None if no recall of the session had such an id.

    A recall that reached the turn counts as coming before the sign, whatever the clocks say.
    """
    first, last, count = database.execute(
        f"""SELECT min(CASE WHEN id {AMONG} THEN at END), max(CASE WHEN id {AMONG} THEN at END), count(*)
            FROM candidates c JOIN recalls ON number = recall WHERE c.session = ? AND memory_id = ?""",
        [listed(sign.recalls), listed(sign.recalls), session, sign.memory_id],
    ).fetchone()
    times = [at for at in (sign.at, last) if at]
    if not count or not times:
        return None
    since = min(at for at in (sign.turn.replied if sign.at else None, first) if at is not None)
    return Use(sign.memory_id, sign.how, max(times), since, transcript, sign.turn.offset)
