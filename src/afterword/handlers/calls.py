"""One call of a hook, and its reply."""

import json
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from afterword.capture import intake
from afterword.capture.spool import Followed, Spool
from afterword.capture.transcripts import Watermark
from afterword.core.ids import stable_id
from afterword.core.results import Briefing, Hit
from afterword.core.text import one_line
from afterword.gate.redaction import redact
from afterword.handlers import conversation
from afterword.handlers.conversation import Conversation
from afterword.home import ledger_writes, pauses
from afterword.home.call import Call
from afterword.hosts.records import Record, items, text_of
from afterword.hosts.replies import Answer
from afterword.hosts.transcript import Context


@dataclass(slots=True)
class Reply:
    event: str = ""
    context: str = ""
    """For the model."""
    notice: str = ""
    """For the person, as are the warnings."""
    warnings: list[str] = field(default_factory=list)
    afterwards: list[Callable[[], None]] = field(default_factory=list)
    """To be called once the host has the reply."""
    record: Callable[[str], None] | None = None
    """To be told the text for the model that really went out."""
    call: Call | None = None
    """The call that this answers. There is none if the event was passed over."""
    needs_index: bool = False
    """Whether the project has indexing left for the background."""
    news: list[str] = field(default_factory=list)
    """What was done out of sight. Unlike a warning, it is never held back as having been said today."""

    arguments: Record | None = None
    """For the tool call, in place of the model's."""

    def answer(self, warnings: list[str]) -> Answer:
        said = (self.notice, *(f"Afterword: {redact(each)}" for each in (*self.news, *warnings)))
        return Answer(self.event, self.context, " ".join(filter(None, said)), self.arguments)

    def account_for(self, emitted: bytes) -> None:
        if self.record:
            self.record(self.context if json.dumps(self.context).encode() in emitted else "")


@dataclass(frozen=True, kw_only=True)
class HookCall(Call):
    payload: Record
    recall_id: str

    @property
    def session(self) -> str:
        return self.caller.session


def _followed(call: HookCall, path: str, agent: str = "") -> Followed:
    vault = call.home.settings.vault
    mark = Watermark(context=Context(call.session, agent))
    return Followed(call.caller.name, path, call.cwd, vault, call.named, "", mark)


def follow(call: HookCall, field: str = "transcript_path", agent: str = "") -> str | None:
    """A session with no transcript is followed by a name alone, so that its end is still seen to."""
    path = text_of(call.payload.get(field))
    if not os.path.isabs(path):
        if not (call.session and "said" in call.payload):
            return None
        path = stable_id("", call.session)
    followed = _followed(call, path, agent)
    Spool(call.home).follow(followed)
    return followed.key


def take_said(call: HookCall) -> None:
    if records := items(call.payload.get("said")):
        intake.take(call, _followed(call, ""), records)


def may_speak(call: HookCall) -> bool:
    return not call.payload.get("agent_id") and not pauses.in_force(call)


def hand_over(call: HookCall, reply: Reply, kind: str, given: Briefing, seen: Conversation) -> None:
    reply.context = given.text
    if given.text and call.home.settings.notice:
        reply.notice = notice_of(given.hits)
    if given.hits:
        reply.afterwards.append(lambda: conversation.save(call.home, call.session, seen))
    recall = ledger_writes.of_briefing(kind, given)
    reply.record = lambda text: ledger_writes.record(call, ledger_writes.as_emitted(call, recall, text))


def notice_of(hits: Sequence[Hit]) -> str:
    if not hits:
        return ""
    more = f" and {len(hits) - 1} more" if len(hits) > 1 else ""
    return f'Afterword recalled "{one_line(hits[0].title or hits[0].text, 60)}"{more}'
