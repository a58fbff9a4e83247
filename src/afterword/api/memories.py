"""`Memory`'s methods that write and read memories."""

import builtins
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from afterword.api.handle import Handle, PathName, Time, as_list
from afterword.core import limits
from afterword.core.errors import UsageError
from afterword.core.results import Detail, Evaluation, Pack, Progress, Receipt, Results, no_progress
from afterword.core.text import storable
from afterword.core.times import iso, parse_local
from afterword.gate.memories import Draft
from afterword.home import ledger_writes
from afterword.memories import changes, items, listings, surroundings
from afterword.playbook import choices
from afterword.vault.frontmatter import Value


class MemoryMethods(Handle):
    def remember(
        self,
        text: str,
        *,
        kind: str = "note",
        title: str = "",
        everywhere: bool = False,
        pin: bool = False,
        paths: Sequence[str] = (),
        tags: Sequence[str] = (),
        supersedes: str | Sequence[str] = (),
        valid_from: Time | None = None,
        valid_until: Time | None = None,
        sources: Sequence[str] = (),
        links: Sequence[str] = (),
        fields: Mapping[str, str] | None = None,
        recall_id: str | None = None,
        cited_memory_ids: Sequence[str] = (),
        yes: bool = False,
    ) -> Receipt:
        """Store a memory, and return a receipt. A refusal is not raised, but given as the receipt's `status`.

        With `everywhere`, the memory is global; an agent's stays in this project until a person approves it.
        A memory that contests a verified one is held for review, unless `yes` says that a person agrees.
        `cited_memory_ids` names the hits of the recall `recall_id` that the new memory was built on.
        """
        lists = {"tags": tags, "supersedes": supersedes, "sources": sources, "links": links}
        values: dict[str, Value] = {
            "pinned": pin,
            **{name: as_list(each or ()) for name, each in lists.items()},
        }
        values["valid_from"] = iso(parse_local(valid_from)) if valid_from else None
        values["valid_until"] = iso(parse_local(valid_until, end_of_day=True)) if valid_until else None
        with self._use(yes=yes) as call:
            draft = Draft(text, kind, title, values | changes.own_fields(dict(fields or {})))
            receipt = changes.remember(call, draft, as_list(paths), everywhere=everywhere)
            return ledger_writes.consumed(call, receipt, recall_id, as_list(cited_memory_ids))

    def search(
        self,
        query: str,
        k: int = 10,
        *,
        group_by: Literal["session"] | None = None,
        kind: str | Sequence[str] = (),
        since: Time | None = None,
        until: Time | None = None,
        history: bool = False,
        as_of: Time | None = None,
        explain: bool = False,
        session: str = "",
        file: PathName = "",
        on_branch: str = "",
    ) -> Results:
        """Return the `k` memories and turns that fit the query best, each with its best passage.

        `history` adds memories that no longer hold. `as_of` asks what was true at a time. `session` limits
        the search to one session, `file` to the work that touched a file or folder, and `on_branch` to a git
        branch.
        """
        from afterword.memories.lookup import Lookup
        from afterword.recall.filters import Search

        if not 1 <= k <= limits.HITS:
            raise UsageError(f"k can't be {k}. Ask for 1 to {limits.HITS:,} hits.")
        if group_by not in (None, "session"):
            raise UsageError(f"hits can't be grouped by {group_by!r}. Use 'session'.")
        moment = parse_local(as_of, end_of_day=True) if as_of else None
        span = parse_local(since) if since else None, parse_local(until, end_of_day=True) if until else None
        with self._use() as call:
            kinds = [items.kind_named(call, name, or_event=True) for name in as_list(kind or ())]
            lookup = Lookup(call)
            sources = surroundings.files_of_session(call, session) if session else ()
            path = call.checkout.relative(str(file), call.cwd).removeprefix("./") if file else ""
            search = Search(
                k, bool(group_by), kinds, *span, explain, history, moment, sources, path, storable(on_branch)
            )
            with ledger_writes.noting_failure(call, lookup.id, "search"):
                results = lookup.search(query, search)
            lookup.record_search()
            return results

    def recall(self, prompt: str, *, budget: int | None = None) -> Pack:
        """Return the pack that the prompt hook would hand to a session, in at most `budget` tokens.

        The pack is often empty.
        """
        from afterword.memories.lookup import Lookup

        if budget is not None and budget < 0:
            raise UsageError(f"the budget can't be {budget}. Give a number of tokens.")
        with self._use() as call:
            lookup = Lookup(call)
            with ledger_writes.noting_failure(call, lookup.id, "recall"):
                pack = lookup.recall_as_hook(prompt, budget)
            lookup.record_pack("recall", pack.text)
            return pack

    def evaluate(self, questions: PathName, *, progress: Progress = no_progress) -> Evaluation:
        """Return the scores of `search` and `recall` on a file of labelled questions.

        The file is JSON Lines. Each line has `query`, and either `relevant` or `relevant_sessions`.
        """
        from afterword.memories import evaluation

        with self._use() as call:
            return evaluation.evaluate(call, Path(questions), progress)

    def show(self, id: str, *, around: int = 0) -> Detail:
        """Return a whole memory or turn, with `around` events on each side of a turn.

        An entry of the playbook has its quotes in `fields`. The ledger counts the item as opened.
        """
        with self._use() as call:
            if (found := choices.show(call, id, around)).state == "live":
                ledger_writes.opened(call, id)
            return found

    def _look(self, id: str) -> Detail:
        """Return a memory or turn as `show` does, but without counting it as opened."""
        with self._use() as call:
            return choices.look(call, id)

    def list(self, *, kind: str | None = None, forgotten: bool = False) -> builtins.list[Detail]:
        """Return the memories, newest first. With `forgotten`, return the forgotten and rejected ones."""
        with self._use() as call:
            return listings.details(call, kind, forgotten=forgotten)

    def _headlines(self, kind: str | None, *, forgotten: bool) -> builtins.list[listings.Headline]:
        with self._use() as call:
            return listings.headlines(call, kind, forgotten=forgotten)

    def edit(
        self,
        id: str,
        text: str | None = None,
        *,
        kind: str | None = None,
        title: str | None = None,
        pin: bool | None = None,
        section: str = "",
        fields: Mapping[str, str] | None = None,
        yes: bool = False,
    ) -> Receipt:
        """Change the given parts of a memory, and return the receipt. The rest of its file stays as it is.

        With `section`, `text` replaces only what lies under that heading. An entry of the playbook is first
        stored as a rule.
        """
        with self._use_syncing_skills(yes=yes) as call:
            kind = kind and items.kind_named(call, kind)
            values: dict[str, Value] = {"kind": kind, "title": title, "pinned": pin}
            values = {name: value for name, value in values.items() if value is not None}
            return choices.edit(call, id, text, section, values | changes.own_fields(dict(fields or {})))

    def link(
        self, source: str, target: str, *, recall_id: str | None = None, cited_memory_ids: Sequence[str] = ()
    ) -> Receipt:
        """Add a link from the memory `source` to another memory or a turn, and return the receipt."""
        with self._use() as call:
            receipt = changes.link(call, source, target)
            return ledger_writes.consumed(call, receipt, recall_id, as_list(cited_memory_ids))

    def forget(self, id: str, *, undo: bool = False) -> Receipt:
        """Take a memory or turn out of search and recall, and return the receipt. `undo` brings it back.

        Given an entry of the playbook, it dismisses the entry.
        """
        with self._use_syncing_skills() as call:
            return choices.forget(call, id, undo=undo)
