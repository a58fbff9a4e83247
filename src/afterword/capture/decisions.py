"""Deciding, as a session runs, whether it may be captured, and judging its events by that later.

What allows capture may change between a turn and the reading of its transcript: a branch with no
`.afterword.toml` is checked out, a folder is renamed, or a switch is turned on again.
"""

import os
from collections import defaultdict
from contextlib import closing
from datetime import datetime
from pathlib import Path

from afterword.core.errors import AfterwordError
from afterword.core.records import COPY, Event
from afterword.home import pauses, private_texts
from afterword.home.home import Home
from afterword.home.private_texts import Mask
from afterword.home.withheld import Withheld
from afterword.hosts import sources
from afterword.hosts.host import Host
from afterword.hosts.payloads import FOR_OTHERS
from afterword.hosts.records import Record, text_of
from afterword.hosts.transcript import Context
from afterword.vault.checkout import opt_out

_ENDS_A_TURN = ("Stop", "StopFailure", "SessionEnd")
_BEGINS_A_TURN = ("UserPromptSubmit", "SessionStart")
_NAME_CHARS = 200


def decide(home: Home, session: str, payload: Record, *, is_on: bool) -> None:
    """Record whether the session may be captured, as things stand at one of its hook events.

    `is_on` is the `capture` switch. A turn during which capture was off at any moment is withheld whole, even
    if the host is killed before its end.
    """
    event, cwd, shell = (text_of(payload.get(name)) for name in ("hook_event_name", "cwd", "shell_cwd"))
    if event == "UserPromptSubmit":
        private_texts.learn(home, session, text_of(payload.get("prompt")))
    try:
        pauses.load(home)
    except (AfterwordError, OSError):  # one of them may be in force
        is_on = False
    is_main = not payload.get("agent_id")
    ends = is_main and event in _ENDS_A_TURN
    begins = is_main and event in _BEGINS_A_TURN and payload.get("source") != "compact"
    is_refused = bool(payload.get(FOR_OTHERS)) or opt_out(cwd).holds
    with closing(Withheld(home)) as withheld:
        for lasting, is_off in ((True, is_refused), (False, not is_on)):
            if ends or (begins and not is_off):
                withheld.resume(session, lasting=lasting)
            if is_off:
                withheld.withhold(session, lasting=lasting, onwards=not ends)
        if (
            not is_refused
            and shell != cwd
            and os.path.isabs(shell)
            and "\0" not in shell
            and opt_out(shell).holds
        ):
            withheld.mark("folder", session, shell)
            withheld.save()


class Decisions:
    """All that keeps events out of the vault: pauses, opt-outs, what was withheld before, and private texts.

    An import changes none of these, and ignores the `capture` switch.
    """

    def __init__(self, home: Home, *, is_import: bool) -> None:
        self.pauses, self.withheld = pauses.load(home), Withheld(home)
        self._home, self._is_import = home, is_import
        self._masks: dict[str, Mask] = {}
        self._until: dict[str, dict[bool, datetime]] = {}
        self._opt_outs: dict[str, bool] = {}
        self._folder_pauses: dict[str, list[pauses.Pause]] = defaultdict(list)

    def close(self) -> None:
        self.withheld.close()

    def save(self) -> None:
        """Keep what was learnt from the events that have been judged so far."""
        if not self._is_import:
            self.withheld.save()
            for name, mask in self._masks.items():
                private_texts.save(self._home, name, mask)

    def withhold(self, session: str, *, lasting: bool) -> None:
        """Keep out all that a session has said so far."""
        self.withheld.withhold(session, lasting=lasting)
        self._until.pop(session, None)

    def mask(self, name: str) -> Mask:
        if name not in self._masks:
            self._masks[name] = private_texts.load(self._home, name)
        return self._masks[name]

    def learn(self, host: Host, context: Context, event: Event) -> None:
        """Note what an event marks as private.

        A fork may begin at a compaction, after the tags. So the mask is also kept under the compaction's id.
        """
        mask = self.mask(context.session)
        if context.parent:
            mask.add(self.mask(context.parent).pieces)
        if event.speaker == "user" or event.approved:
            mask.learn(event.text)
        elif event.form == "compaction" and (identity := _identity(host, event)):
            inherited = self.mask(" ".join(identity))
            mask.add(inherited.pieces)
            inherited.add(mask.pieces)

    def _counts(self, lasting: bool | None) -> bool:
        return bool(lasting) if self._is_import else lasting is not None

    def _times(self, session: str) -> dict[bool, datetime]:
        if session not in self._until:
            self._until[session] = self.withheld.until(session)
        return self._until[session]

    def singles_out(self, session: str) -> bool:
        """Return whether a pause or a decision names this very session."""
        return bool(self._times(session)) or any(pause.target == session for pause in self.pauses)

    def has_withheld(self, session: str) -> bool:
        """Return whether anything of a session is known to be kept out."""
        return bool(session) and (
            any(pause.target == session for pause in self.pauses)
            or any(map(self._counts, (*self._times(session), self.withheld.marked("session", session))))
        )

    def survey_beside(self, host: Host, transcript: Path) -> None:
        """Mark what was paused in the transcripts beside this one, which no hook may ever have named."""
        for session in {pause.target for pause in self.pauses if pause.where == "session"}:
            path = transcript.parent / f"{session}.jsonl"
            stamp = sources.stamp(path) if path != transcript and len(session) < _NAME_CHARS else ""
            if not stamp or self.withheld.marked("surveyed", session, stamp):
                continue
            reader, paused = host.reader(Context(session)), [p for p in self.pauses if p.target == session]
            for line in sources.lines(host, path):
                for event in reader.read(line.value) if isinstance(line.value, dict) else ():
                    self.keeps_out(host, reader.context, event, paused, is_barred=False)
            self.withheld.mark("surveyed", session, stamp)

    def bars_folder(self, session: str, folder: str, at: datetime | None) -> bool:
        """Return whether work that a session did in a folder is kept out, by an opt-out or a pause there."""
        if (key := f"{session} {folder}") not in self._opt_outs:
            self._opt_outs[key] = opt_out(folder).holds or bool(
                self.withheld.marked("folder", session, folder)
            )
            self._folder_pauses[key] = [
                pause for pause in self.pauses if pause.where == "folder" and pause.reaches("", folder)
            ]
        return self._opt_outs[key] or pauses.covers(self._folder_pauses[key], at)

    def keeps_out(
        self,
        host: Host,
        context: Context,
        event: Event,
        paused: list[pauses.Pause],
        *,
        is_barred: bool = False,
    ) -> bool:
        """Return whether an event is kept out. If so it is marked, and its copy in a fork is kept out too.

        `paused` are the pauses that reach its session, and `is_barred` says that its folder keeps it out.
        """
        times, identity = [*self._times(context.session).items()], _identity(host, event)
        if context.agent and context.parent:
            times += self._times(context.parent).items()
            paused = [*paused, *(pause for pause in self.pauses if pause.target == context.parent)]
        reasons = [lasting for lasting, until in times if not event.at or event.at <= until]
        # Codex gives the copies in a fork new times, so nothing tells which of them were kept out.
        is_inherited = event.demoted == COPY and self.has_withheld(context.parent)
        if is_barred or is_inherited or pauses.covers(paused, event.at):
            reasons.append(True)
        elif identity and (marked := self.withheld.marked(*identity)) is not None:
            reasons.append(marked)
        if not any(map(self._counts, reasons)):
            return False
        for each in filter(None, (identity, ("session", context.session))):
            self.withheld.mark(*each, lasting=max(reasons))
        return True


def _identity(host: Host, event: Event) -> tuple[str, ...]:
    """Return what an event has in common with its copies in forks, apart from its words.

    Two sessions may log something in the same millisecond, so a time is joined by the text's length.
    """
    origin = event.form != "title" and (host.reader.origin_of(event) or event.at)
    if not origin:
        return ()
    place = f"{origin.timestamp()} {len(event.text)}" if isinstance(origin, datetime) else str(origin)
    return host.name, event.speaker, place
