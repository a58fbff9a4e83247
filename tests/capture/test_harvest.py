"""What agents and hosts write down beside the conversation is kept, within the promises of privacy."""

import json
import re

import pytest

from rollouts import call, message, meta, notice, rollout
from support import ROOT, cli, files_holding, stored_events, texts, write_lines

TEXT = "Move the zephyr queue to Postgres"
TOKEN = "ghp_" + "aB3dE6gH9j" * 3 + "kLmN0p"
ADDRESS = "https://github.com/acme/shop/pull/12"
MADE = "[main 4f1c2ab] Move the queue\n 1 file changed"
REFUSAL = "The user doesn't want to proceed with this tool use."


def titled(session, **record):
    write_lines(session.path, [{"sessionId": session.id, **record}], "a")
    return session


def recapped(session, text):
    session.add("system", subtype="away_summary")
    *earlier, last = map(json.loads, session.path.read_text().splitlines())
    write_lines(session.path, [*earlier, last | {"content": f"{text} (disable recaps in /config)"}])
    return session


def compacted(session, text):
    opening = "This session is being continued from a previous conversation that ran out of context."
    closing = "Please continue the conversation from where we left it off."
    whole = f"{opening}\nAnalysis:\nLet me think.\n\nSummary:\n{text}\n{closing}"
    return session.add("user", whole, isCompactSummary=True)


WRITERS = {
    "plan": lambda session, text: session.use("ExitPlanMode", "User has approved your plan.", plan=text),
    "commit": lambda session, text: session.use("Bash", command=f"git commit -q -m '{text}'"),
    "pull-request": lambda session, text: session.use("Bash", ADDRESS, command=f"gh pr create -t '{text}'"),
    "report": lambda session, text: session.use(
        "Task", f"{text}\nagentId: a1 (to resume)", description="Look"
    ),
    "compaction": compacted,
    "recap": recapped,
    "title": lambda session, text: titled(session.say("Go on then"), type="ai-title", aiTitle=text),
}
every_form = pytest.mark.parametrize("form", WRITERS)


def written(form):
    return [each for each in stored_events() if each.get("form") == form]


def kept(form):
    return [each["text"] for each in written(form)]


@pytest.fixture
def session(session):
    return session.say("Jobs vanish when the cache box restarts")


@every_form
def test_it_is_stored_once_and_without_the_hosts_framing(session, memory, form):
    WRITERS[form](session, TEXT).fire()
    session.say("Thanks, now the docs").fire()
    memory.import_transcripts()
    assert kept(form) == [TEXT]


@every_form
def test_a_search_finds_text_of_every_form(session, memory, form):
    WRITERS[form](session, TEXT).fire()
    assert form in [hit.kind for hit in memory.search("zephyr queue").hits]


@every_form
def test_it_is_cut_at_the_size_that_the_privacy_page_gives(session, form):
    row = re.search(rf"^\| `{form}` .* ([\d,]+) \|$", (ROOT / "docs/privacy.md").read_text(), re.M)
    WRITERS[form](session, text := "many words " * 5000).fire()
    assert kept(form) == [text[: int(row[1].replace(",", ""))] + " …"]


@every_form
def test_text_of_every_form_is_redacted(session, form):
    WRITERS[form](session, f"{TEXT} with {TOKEN} for <private>Quenby</private>").fire()
    assert kept(form)[0].startswith(TEXT)
    assert files_holding(TOKEN) + files_holding("Quenby") == []


@every_form
def test_it_is_not_stored_during_a_pause(session, memory, form):
    cli("pause", "everywhere")
    WRITERS[form](session, TEXT).fire()
    cli("pause", "everywhere", "--off")
    session.say("Thanks, now the docs").fire()
    memory.import_transcripts()
    assert files_holding("now the docs")
    assert files_holding("zephyr") == []


@pytest.mark.parametrize("form", ["compaction", "recap", "title"])
def test_a_later_summary_does_not_bring_back_what_was_paused(session, memory, form):
    cli("pause", "everywhere")
    session.say(TEXT).fire()
    cli("pause", "everywhere", "--off")
    session.say("Thanks, now the docs").fire()
    WRITERS[form](session.say("And the tests"), TEXT).fire()
    memory.import_transcripts()
    assert files_holding("now the docs")
    assert files_holding("zephyr") == []


def test_the_report_of_a_subagent_that_was_started_during_a_pause_is_not_stored(session):
    cli("pause", "everywhere")
    session.add("assistant", [{"type": "tool_use", "id": "t", "name": "Task", "input": {}}])
    cli("pause", "everywhere", "--off")
    session.add("user", [{"type": "tool_result", "tool_use_id": "t", "content": TEXT}])
    WRITERS["report"](session, "The docs are in the wiki").fire()
    assert kept("report") == ["The docs are in the wiki"]


@every_form
def test_once_erased_it_does_not_return_with_its_transcript(session, memory, form):
    WRITERS[form](session, TEXT).fire()
    assert files_holding("zephyr")
    assert cli("erase", "--text", "zephyr queue", "--yes").status == 0
    memory.import_transcripts()
    assert files_holding("zephyr") == []


def test_the_question_that_was_answered_is_redacted(session):
    question = f"Shall I use {TOKEN}?"
    session.use("AskUserQuestion", f'"{question}"="Not that one"', questions=[{"question": question}]).fire()
    assert stored_events()[-1]["about"].startswith("Shall I use")
    assert files_holding(TOKEN) == []


def test_other_output_of_tools_stays_out(session):
    session.use("Bash", f"{MADE}\nzephyr", command="git commit -m 'Move the queue' && cat notes")
    session.use("Read", TEXT, file_path="a.md").use("WebFetch", TEXT, url="https://example.com")
    session.use(
        "TaskOutput", f"<task_type>local_bash</task_type><status>completed</status><output>{TEXT}</output>"
    )
    session.use("Write", file_path="a.md", content=TEXT).fire()
    assert kept("commit") == ["Move the queue"]
    assert files_holding("zephyr") == []


def test_a_plan_says_whether_it_was_approved(session, memory):
    session.use("ExitPlanMode", REFUSAL, failed=True, plan="Keep the zephyr queue in Redis")
    WRITERS["plan"](session, TEXT).fire()
    assert set(texts(memory.search("zephyr"))) >= {
        "Refused plan: Keep the zephyr queue in Redis",
        f"Approved plan: {TEXT}",
    }


def test_a_plan_is_kept_as_the_person_edited_it(session):
    session.use(
        "ExitPlanMode", f"Approved.\n\n## Approved Plan (edited by user):\n{TEXT}", plan="A draft"
    ).fire()
    assert kept("plan") == [TEXT]


def test_the_plan_that_opens_a_fresh_session_is_not_the_persons_words(session):
    trailer = "If you need specific details from before exiting plan mode, read the transcript at: /a.jsonl"
    session.add("user", f"Implement the following plan:\n\n{TEXT}\n\n{trailer}").fire()
    assert [(each["speaker"], each["text"], each["approved"]) for each in written("plan")] == [
        ("assistant", TEXT, True)
    ]


def test_a_commit_follows_its_call_and_has_its_hash(session):
    session.use("Bash", MADE, command="git commit -m 'Move the queue'").fire()
    call, commit = stored_events()[-2:]
    assert call["tool"] == "Bash"
    assert commit["form"] == "commit"
    assert commit["ref"] == "4f1c2ab"


@pytest.mark.parametrize(
    "command",
    [
        "git add -A && git commit -m \"$(cat <<'EOF'\nMove the queue\n\nIt wasn't durable.\nEOF\n)\"",
        'git -C shop commit -am "Move the queue" -m "It wasn\'t durable."',
        "git commit -F - <<EOF\nMove the queue\n\nIt wasn't durable.\nEOF",
        "git commit --message=$'Move the queue\\n\\nIt wasn\\'t durable.'",
        'printf "Move the queue\\n\\nIt wasn\'t durable.\\n" > /tmp/m; git commit -F /tmp/m',
    ],
)
def test_a_commits_message_is_read_however_it_is_given(session, command):
    session.use("Bash", MADE, command=command).fire()
    assert kept("commit") == ["Move the queue\n\nIt wasn't durable."]


@pytest.mark.parametrize(
    ("command", "output", "failed", "is_made"),
    [
        ("git commit -m 'Move the queue' && git push", f"{MADE}\nfatal: no remote", True, True),
        ("git commit -m 'Move the queue'", "pre-commit: lint failed", True, False),
        ("git commit -m 'Move the queue' | tail", "nothing to commit, working tree clean", False, False),
        ("git commit -m 'Move the queue'", REFUSAL, True, False),
        ("echo git commit -m 'Move the queue'", "", False, False),
    ],
)
def test_only_a_commit_that_was_made_is_kept(session, command, output, failed, is_made):
    session.use("Bash", output, failed, command=command).fire()
    assert kept("commit") == ["Move the queue"] * is_made


def test_a_pull_request_has_its_title_body_and_address(session):
    session.use("Write", file_path="/tmp/body.md", content="Redis lost jobs.")
    session.use(
        "Bash", ADDRESS, command="gh pr create --title 'Move the queue' --body-file /tmp/body.md"
    ).fire()
    assert [(each["text"], each["ref"]) for each in written("pull-request")] == [
        ("Move the queue\n\nRedis lost jobs.", ADDRESS)
    ]


def test_a_background_agents_report_is_kept_once_and_its_launch_is_not(session):
    session.use("Task", "Async agent launched successfully.", description="Look")
    done = f"<task-notification><status>completed</status><result>{TEXT}</result></task-notification>"
    session.add("user", done).add("user", done).fire()
    assert kept("report") == [TEXT]


def test_a_title_for_another_session_is_not_given_to_this_one(session):
    titled(session, type="summary", summary="Another piece of work", leafUuid="elsewhere")
    titled(session, type="summary", summary=TEXT, leafUuid="here").add(
        "assistant", "Done", uuid="here"
    ).fire()
    assert kept("title") == [TEXT]


@pytest.mark.parametrize(
    ("form", "records"),
    [
        ("plan", [message("assistant", f"Here it is.\n<proposed_plan>\n{TEXT}\n</proposed_plan>")]),
        (
            "commit",
            call(
                "exec_command", f"Exit code: 0\nOutput:\n[main 4f1c2ab] {TEXT}", cmd=f"git commit -m '{TEXT}'"
            ),
        ),
        ("report", call("wait_agent", json.dumps({"status": {"child": {"completed": TEXT}}}))),
        ("compaction", [{"type": "compacted", "payload": {"message": TEXT}}]),
        ("title", [notice("thread_name_updated", thread_name=TEXT)]),
    ],
)
def test_what_codex_writes_down_is_kept(memory, form, records):
    rollout("a", meta("a"), message("user", "Jobs vanish when the cache box restarts"), *records)
    memory.import_transcripts()
    assert kept(form) == [TEXT]
