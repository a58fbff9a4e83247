"""The handlers of the events before and after a tool call."""

import os
from collections.abc import Callable

from afterword.continuity import questions
from afterword.core import files
from afterword.core.ids import stable_id
from afterword.core.results import Hit
from afterword.gate.gate import Gate
from afterword.handlers import conversation
from afterword.handlers.calls import HookCall, Reply, hand_over, may_reach_mount, may_speak
from afterword.home import pauses, private_texts
from afterword.hosts.command_lines import programs_in
from afterword.hosts.failures import hides_failure
from afterword.hosts.records import table, text_of
from afterword.hosts.transcript import command_of, files_named
from afterword.mount import answers
from afterword.playbook import handover
from afterword.recall import pack
from afterword.vault.checkout import opt_out

_FILES_IN_PLAY = 8
_NOTES = 2


def before_tool(call: HookCall) -> Reply:
    """Answer the tool call from the mount if it reaches into that, and else say what bears on it."""
    if may_reach_mount(call.payload):
        from afterword.handlers import mount_calls

        if reply := mount_calls.before_tool(call):
            return reply
    arguments = table(call.payload.get("tool_input"))
    if (command := command_of(arguments)) and not files_named(arguments):
        return _playbook_notes(call, "command", lambda gate: handover.before_command(call, gate, command))
    return at_edit(call)


def _names_to_keep(call: HookCall, paths: list[str]) -> list[str]:
    """Return the files' names, without any that a pause, an opt-out or a private text keeps out."""
    allowed = (path for path in paths if not opt_out(os.path.dirname(os.path.join(call.cwd, path))).holds)
    mask = private_texts.load(call.home, call.session)
    return [] if pauses.in_force(call) else [mask.over(os.path.basename(path)) for path in allowed]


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
        seen.files = list(dict.fromkeys([*_names_to_keep(call, named), *seen.files]))[:_FILES_IN_PLAY]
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
    """Finish a write to the mount, or hand over the pitfalls that a command's error shows."""
    if files.entries(answers.folder(call.home)):
        from afterword.handlers import mount_calls

        if ours := mount_calls.after_tool(call):
            return ours
    command, response = command_of(table(call.payload.get("tool_input"))), call.payload.get("tool_response")
    streams = (text_of(table(response).get(name)) for name in ("stdout", "stderr"))
    output = text_of(call.payload.get("error") or response) or "\n".join(streams)
    # Codex does not say whether a command failed, so all but Claude Code's successes are looked at.
    has_passed = "stdout" in table(response) and not hides_failure(command, output)
    if has_passed or not programs_in(command):
        return Reply()
    return _playbook_notes(call, "failure", lambda gate: handover.after_error(call, gate, output))


def _playbook_notes(call: HookCall, kind: str, find: Callable[[Gate], list[Hit]]) -> Reply:
    """Hand over the entries that `find` gives, each once to the conversation and once to each subagent."""
    reply, project = Reply(), call.find_project()
    if not project or not call.switches.is_on("recall") or not (hits := find(call.home.gate(project))):
        return reply
    seen, reader = conversation.load(call.home, call.session), text_of(call.payload.get("agent_id"))
    unseen = [hit for hit in hits if f"{hit.id} {reader}" not in seen.ruled and not pauses.in_force(call)]
    if hits := pack.fitting(call.recall_id, unseen, _NOTES, call.home.settings.pack_tokens):
        seen.ruled += [f"{hit.id} {reader}" for hit in hits]
        hand_over(call, reply, kind, pack.of_hits(call.recall_id, hits), seen)
    return reply
