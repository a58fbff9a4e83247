"""The handlers of the events before and after a tool call."""

import os

from afterword.continuity import questions
from afterword.core import files
from afterword.core.ids import stable_id
from afterword.core.results import Hit
from afterword.handlers import conversation
from afterword.handlers.calls import HookCall, Reply, hand_over, may_speak
from afterword.home import pauses
from afterword.hosts.failures import output_lines
from afterword.hosts.records import table, text_of
from afterword.hosts.transcript import command_of, files_named
from afterword.mount import answers
from afterword.recall import pack

_FILES_IN_PLAY = 8
_LESSONS = 2


def before_tool(call: HookCall) -> Reply:
    """Answer the tool call from the mount if it reaches into that, and else treat it as an edit."""
    if "/memory" in str(call.payload.get("tool_input")).replace("\\", "/"):
        from afterword.handlers import mount_calls

        if reply := mount_calls.before_tool(call):
            return reply
    return at_edit(call)


def at_edit(call: HookCall) -> Reply:
    """Note which files are being worked on, and hand over what is on record about one.

    Its memories come when it is to be changed, and a note from its history when it is first opened.
    """
    from afterword.handlers import file_notes

    reply = Reply()
    settings = call.home.settings
    if not (named := files_named(table(call.payload.get("tool_input")))):
        return reply
    seen = conversation.load(call.home, call.session)
    reads = call.payload.get("tool_name") in ("Read", "Grep", "Glob")
    opens = file_notes.is_opening(call)
    if not opens:  # most files that are opened are only looked at, and would crowd out those in play
        seen.files = list(dict.fromkeys([*map(os.path.basename, named), *seen.files]))[:_FILES_IN_PLAY]
        conversation.save(call.home, call.session, seen)
    if (opens or not reads) and call.switches.is_on("rulings-at-edit") and may_speak(call):
        rulings = [] if reads else questions.about_files(call, call.gates()[0], named)
        about = {f"{hit.id} {stable_id('', hit.text)}": hit for hit in rulings}
        unseen = [hit for key, hit in about.items() if key not in seen.ruled]
        hits = pack.fitting(call.recall_id, unseen, 2 * settings.pack_items, settings.pack_tokens)
        seen.ruled += [key for key, hit in about.items() if hit in hits]
        hits = file_notes.with_note(call, seen, named, hits)
        if hits or not reads:
            hand_over(call, reply, "edit", pack.of_hits(call.recall_id, hits), seen)
    return reply


def after_tool(call: HookCall) -> Reply:
    """Finish a write to the mount, or hand over the lessons about a command's error."""
    if files.entries(answers.folder(call.home)):
        from afterword.handlers import mount_calls

        if ours := mount_calls.after_tool(call):
            return ours
    reply = Reply()
    if not (hits := _lessons_for(call)):
        return reply
    settings = call.home.settings
    seen = conversation.load(call.home, call.session)
    reader = text_of(call.payload.get("agent_id"))
    unseen = [hit for hit in hits if f"{hit.id} {reader}" not in seen.ruled]
    if hits := pack.fitting(call.recall_id, unseen, _LESSONS, settings.pack_tokens):
        seen.ruled += [f"{hit.id} {reader}" for hit in hits]
        hand_over(call, reply, "failure", pack.of_hits(call.recall_id, hits), seen)
    return reply


def _lessons_for(call: HookCall) -> list[Hit]:
    """Return the lessons that fit a command's output. Codex does not say whether a command failed."""
    command = command_of(table(call.payload.get("tool_input")))
    response = call.payload.get("tool_response")
    output = text_of(call.payload.get("error") or response) or text_of(table(response).get("stderr"))
    switches = call.switches
    if not (command and output and switches.is_on("lessons") and switches.is_on("recall")) or pauses.in_force(
        call
    ):
        return []
    board = call.home.board(call.gates()[0])
    if not (known := {each.card.id: each for each in board.filed if "signature" in each.card.fields}):
        return []
    from afterword.learn import lessons

    found = lessons.matching([each.card for each in known.values()], command, output_lines(output))
    return [said.hit() for card in found if (said := board.whole(known[card.id]))][:_LESSONS]
