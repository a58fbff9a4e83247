"""The handler of a prompt."""

import os
from dataclasses import replace
from functools import cache, partial

from afterword.core.deadline import Deadline
from afterword.core.text import is_acknowledgement
from afterword.handlers import conversation, file_notes
from afterword.handlers.calls import HookCall, Reply, follow, may_speak, notice_of
from afterword.home.call import Call
from afterword.hosts import instruction_files
from afterword.hosts.boilerplate import spoken
from afterword.hosts.records import text_of
from afterword.vault import sessions

_ANY_PROMPT = "Why does the build fail after the last change?"
_INDEX_SECONDS = 0.2
"""How long the index may take to catch up while a prompt waits."""


def get_ready(call: Call) -> None:
    """Open all that a prompt in the call's folder reads, so that the first is as quick as the rest."""
    from afterword.memories.lookup import Lookup
    from afterword.recall.audience import Audience

    if os.path.isabs(call.cwd) and call.find_project():
        caller = replace(call.caller, channel="hook")
        ready = replace(call, caller=caller, deadline=Deadline.after(0, wait=0), in_daemon=True)
        Lookup(ready).recall(
            _ANY_PROMPT, Audience(call.home.settings.pack_items, call.home.settings.pack_tokens)
        )


def on_prompt(call: HookCall) -> Reply:
    """Hand over what would help with the prompt. Most prompts get nothing."""
    settings = call.home.settings
    prompt = text_of(call.payload.get("prompt"))
    warnings = []
    try:
        follow(call)
    except OSError as error:  # recall can still work
        warnings.append(f"this session can't be saved: {error.strerror}.")
    switches = call.switches
    warn, search = switches.is_on("rulings-at-prompt"), switches.is_on("recall")
    if not (warn or search) or not may_speak(call) or is_acknowledgement(spoken(prompt)):
        return Reply(warnings=warnings)
    from afterword.home.project_index import BEHIND
    from afterword.memories.lookup import Lookup
    from afterword.recall.audience import Audience

    seen = conversation.load(call.home, call.session)
    host, checkout = call.caller.name, call.checkout
    audience = Audience(
        items=settings.pack_items,
        tokens=settings.pack_tokens,
        session=call.session,
        source=sessions.name_of(host, call.session),
        shown=seen.shown,
        files=seen.files,
        told=[*seen.told, *(key.partition(" ")[0] for key in seen.ruled)],
        host=host,
        branch=checkout.branch,
        instructions=cache(partial(instruction_files.loaded_by, host, checkout.root)),
    )
    lookup = Lookup(call.within(_INDEX_SECONDS), id=call.recall_id, warnings=warnings)
    given = lookup.recall(prompt, audience, warn=warn, search=search)

    def afterwards() -> None:
        has_new_subject = file_notes.note_request(call, seen, lookup.query)
        if given.items:
            seen.shown += lookup.found.digests
        if given.items or has_new_subject:
            conversation.save(call.home, call.session, seen)

    return Reply(
        context=given.text,
        notice=notice_of(given.items) if settings.notice else "",
        warnings=given.warnings,
        afterwards=[afterwards],
        record=partial(lookup.record_pack, "prompt"),
        needs_index=lookup.needs_indexing or BEHIND in given.warnings,
    )
