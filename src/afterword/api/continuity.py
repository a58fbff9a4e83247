"""Handing work from one session to the next, and the switches for what is done unasked."""

from collections.abc import Sequence

from afterword.api.handle import Handle, Time, many
from afterword.auto import log, switches
from afterword.continuity import checkpoint_writes, questions, start_pack, trackers
from afterword.core.reports import Tracked
from afterword.core.results import Briefing, Deed, Receipt, Switches
from afterword.core.times import iso, parse_time
from afterword.home import ledger_writes
from afterword.vault.checkpoints import Checkpoint
from afterword.vault.frontmatter import Value


class ContinuityMethods(Handle):
    def checkpoint(
        self,
        *,
        task: str = "",
        state: str = "",
        next: str = "",
        decided: Sequence[str] = (),
        failed: Sequence[str] = (),
        verified: Sequence[str] = (),
        blockers: Sequence[str] = (),
        questions: Sequence[str] = (),
        files: Sequence[str] = (),
        agent: str = "",
        at: Time | None = None,
    ) -> Receipt:
        """Record where the work stands, or stood `at` a time. The branch and commit are read from git."""
        parts = Checkpoint(
            task=task,
            state=state,
            next=next,
            decided=tuple(many(decided)),
            failed=tuple(many(failed)),
            verified=tuple(many(verified)),
            blockers=tuple(many(blockers)),
            questions=tuple(many(questions)),
        )
        fields: dict[str, Value] = {"agent": agent, "valid_from": iso(parse_time(at)) if at else None}
        with self._use() as call:
            return checkpoint_writes.save(call, parts, many(files), fields)

    def resume(self, task: str = "", *, budget: int | None = None) -> Briefing:
        """What a new session is handed, within `budget` tokens; with `task`, also what bears on that."""
        with self._use() as call:
            tokens = call.home.settings.start_tokens if budget is None else budget
            return ledger_writes.briefed(call, "resume", lambda id: start_pack.resume(call, id, task, tokens))

    def tried(self, approach: str) -> Briefing:
        """The dead ends that are like an approach."""
        with self._use() as call:
            return ledger_writes.briefed(call, "tried", lambda id: questions.tried(call, id, approach))

    def why(self, file: str) -> Briefing:
        """The memories about a file."""
        with self._use() as call:
            return ledger_writes.briefed(call, "why", lambda id: questions.why(call, id, str(file)))

    def rules(self, *, done: bool = False) -> list[Tracked]:
        """The active rules; with `done`, all. A rule is added with `remember(kind="rule")`."""
        with self._use() as call:
            return trackers.listing(call, "rule", done=done)

    def update_rule(
        self, id: str, text: str | None = None, *, status: str | None = None, yes: bool = False
    ) -> Receipt:
        """New text makes a new version. A rule is `active` or `done`."""
        with self._use(yes=yes) as call:
            return trackers.update(call, "rule", id, text, status, None)

    def goals(self, *, closed: bool = False) -> list[Tracked]:
        """The goals that are not closed; with `closed`, all. One is added with `remember(kind="goal")`."""
        with self._use() as call:
            return trackers.listing(call, "goal", done=closed)

    def update_goal(
        self,
        id: str,
        text: str | None = None,
        *,
        status: str | None = None,
        owner: str | None = None,
        yes: bool = False,
    ) -> Receipt:
        """A goal is `open`, `in-progress` or `closed`."""
        with self._use(yes=yes) as call:
            return trackers.update(call, "goal", id, text, status, owner)

    def kpis(self) -> list[Tracked]:
        with self._use() as call:
            return trackers.listing(call, "kpi", done=True)

    def set_kpi(
        self, name: str, current: float | None = None, *, target: float | None = None, unit: str | None = None
    ) -> Receipt:
        """Make a KPI or change it. Each `current` is added to its history."""
        with self._use() as call:
            return trackers.measure(call, name, current, target, unit)

    def auto(self) -> Switches:
        """Each switch, what decided it, and the lines of `auto.md` that mean nothing."""
        with self._use() as call:
            return call.home.switches()

    def set_auto(self, name: str = switches.MASTER, *, on: bool) -> Switches:
        """Set one switch or, with no name, all that have not been set by name."""
        with self._use() as call:
            call.caller.refuse_agent("change what is done unasked")
            switches.turn(call.home.vault, name, on=on)
            return call.home.switches()

    def auto_log(self) -> list[Deed]:
        """What was done out of sight, oldest first."""
        with self._use() as call:
            return list(log.read(call.home.vault))
