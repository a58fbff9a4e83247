"""Running a command in the mount, and making the changes that it asks for."""

import re
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from afterword.capture import intake
from afterword.code.anchor_view import AnchorView
from afterword.core import files
from afterword.core.errors import AfterwordError
from afterword.core.results import Receipt
from afterword.core.settings import default_home, user_home
from afterword.core.text import one_line
from afterword.gate.memories import Draft, current
from afterword.home import ledger_writes
from afterword.home.call import Call
from afterword.index.standing import Filed, Standing
from afterword.memories import changes
from afterword.mount import contents, interpreter, shell
from afterword.mount.process import PlannedChange, Run
from afterword.mount.tree import Folder, Node
from afterword.recall import pack
from afterword.team import membership
from afterword.vault.scope import parse

_HITS = 10
_RELATED = 3


@dataclass(slots=True)
class Outcome:
    output: str
    errors: list[str]
    related: str
    opened: list[str]
    changes: list[PlannedChange]


def places(call: Call) -> list[str]:
    """The usual path works whatever the home is, as that is the one which agents are told."""
    homes = Path(call.home.settings.home), default_home(call.home.env)
    return list(dict.fromkeys((home / "memory").as_posix() for home in homes))


def write_readme(home: str) -> None:
    if not (path := Path(home, "memory", "README.md")).exists():
        files.write_atomic(path, contents.README.encode())


def _search(call: Call, words: str, count: int = _HITS, *, only_likely: bool = False) -> str:
    from afterword.memories.lookup import Lookup
    from afterword.recall.filters import Search

    lookup = Lookup(call)
    found = lookup.search(words, Search(count))
    if only_likely and found.verdict == "none":
        return ""
    lookup.record_search()
    ending = "" if only_likely else f"Match: {found.verdict}\n"
    return f"{pack.render(found.recall_id, found.hits)}\n".lstrip() + ending


def _search_team(call: Call, words: str) -> str:
    from afterword.team import exchange

    found = exchange.search(call, _words(words), _HITS)
    return "".join(
        pack.inert(f"[{each.id}] {one_line(each.speaker, 60)}, in a session of {each.author}\n")
        + pack.quoted(each.text)
        for each in found
    )


def _words(name: str) -> str:
    return re.sub(r"[+/]|\.md$", " ", name)


def _closed_goals(standing: Standing) -> list[Filed]:
    return [
        each
        for id, each in standing.filed.items()
        if each.card.kind == "goal" and each.card.is_done
        if id not in standing.states and not standing.quotes_forgotten(id)
    ]


def _root(call: Call, held: ExitStack) -> Folder:
    intake.drain(call)
    gate = call.gates()[0]
    board = call.home.board(gate)

    def text_of(filed: Filed) -> str:
        owner = next(each for each in gate.visible if filed.card.id in each.scope.heads)
        if filed.card.text is not None and filed.card.kind != "checkpoint":
            return filed.card.text
        lines = parse(current(owner, filed.card.id)).text.split("\n")
        return "\n".join(filter(board.stands, lines))

    def of_code(name: str) -> dict[str, Node]:
        from afterword.mount import code_folders

        if name == "graph":
            return code_folders.graph(call)
        return code_folders.docs(call, held)

    def staleness(filed: Filed) -> str:
        return marks().get(filed.card.id, "") if code.is_anchored(filed.card) else ""

    every = [*board.filed, *_closed_goals(gate.standing())]
    every.sort(key=lambda each: (each.start, each.head.put.clock), reverse=True)
    holding = [each for each in every if each.card.kind == "checkpoint" or board.whole(each)]
    code = AnchorView(call, call.find_project())
    marks = cache(lambda: code.marks(each.card for each in holding))
    others = {name: Folder(partial(of_code, name), is_walked=False) for name in ("docs", "graph")}
    others["search"] = Folder(anything=lambda words: _search(call, _words(words)))
    if membership.find(call):
        others["team"] = Folder(anything=partial(_search_team, call))
    return contents.root(gate.scope, gate.standing(), holding, text_of, staleness, others)


def run(call: Call, command: str, cwd: str) -> Outcome:
    """It changes nothing. Raises `Unsupported` unless all of the command is the mount's."""
    script = shell.parse(command, user_home(call.home.env).as_posix())
    with ExitStack() as held:
        root = Folder(lambda: _root(call, held).entries)
        run = Run(root, places(call), cwd, call.deadline)
        output = interpreter.interpret(script, run).output
    is_miss = run.missed and not output.strip("0\n")
    related = _related(call, run.missed) if is_miss else ""
    return Outcome(output, run.errors, related, list(dict.fromkeys(run.opened)), run.changes)


def _related(call: Call, words: str) -> str:
    with suppress(AfterwordError):
        if found := _search(call, words, _RELATED, only_likely=True):
            return f"No line matches. These are not matches, but may be related:\n{found}"
    return ""


def note_opens(call: Call, outcome: Outcome) -> None:
    for id in outcome.opened:
        ledger_writes.opened(call, id)


def _create(call: Call, change: PlannedChange) -> Receipt:
    """A new file is named after its title, so a title of its own is set afterwards."""
    fields = dict(change.fields, status=change.status)
    title = one_line(fields.pop("title", ""), 80)
    draft = Draft(change.text, change.kind, change.name, fields)
    receipt = changes.remember(call, draft, (), everywhere=False)
    if title and receipt.id and receipt.status == "stored":
        titled = changes.edit(call, receipt.id, None, "", {"title": title})
        return titled if titled.status == "refused" else receipt
    return receipt


def _make_one(call: Call, change: PlannedChange) -> Receipt:
    if change.verb == "forget":
        return changes.forget(call, change.id, undo=False)
    if change.verb == "move":
        return changes.edit(call, change.id, None, "", {"status": change.status})
    if change.id:
        return changes.edit(call, change.id, change.text or None, "", dict(change.fields))
    return _create(call, change)


def make(call: Call, changes: Sequence[PlannedChange]) -> tuple[list[str], list[str]]:
    """What was done, and what the gate refused."""
    done, refused = [], []
    for change in changes:
        try:
            receipt = _make_one(call, change)
        except AfterwordError as error:
            refused.append(str(error))
            continue
        if receipt.status == "refused":
            refused.append(str(receipt.reason))
        else:
            done.append(f"{receipt.status} {receipt.id}" + (f": {receipt.reason}" if receipt.reason else ""))
    return done, refused
