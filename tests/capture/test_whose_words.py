"""What the person says is stored as theirs wherever they say it, and nothing else is."""

import json

import pytest

from rollouts import call, message, meta, notice, rollout
from support import FACT, QUESTION, Session, stored_events, texts

REFUSAL = (
    "The user doesn't want to proceed with this tool use. The tool use was rejected (eg. if it was a file "
    "edit, the new_string was NOT written to the file). "
)
RULE = "Never run the e2e suite locally, it wipes the shared database"
WITH_WORDS = f"{REFUSAL}To tell you how to proceed, the user said:\n{RULE}"
WITHOUT_WORDS = f"{REFUSAL}STOP what you are doing and wait for the user to tell you how to proceed."


def theirs():
    return [each["text"] for each in stored_events() if each["speaker"] == "user"]


def calls():
    return [each for each in stored_events() if "tool" in each]


def test_words_typed_while_refusing_a_call_are_a_turn_about_that_call(session):
    session.use("Bash", WITH_WORDS, failed=True, command="make e2e").fire()
    turn = stored_events()[-1]
    assert turn["speaker"] == "user"
    assert turn["text"] == RULE
    assert turn["about"] == "Bash: make e2e"


def test_words_typed_while_refusing_a_call_are_recalled(session):
    session.say("Check the checkout flow").use("Bash", WITH_WORDS, failed=True, command="make e2e").fire()
    assert RULE in Session("later").ask("Can I run the e2e suite locally?")


@pytest.mark.parametrize("failed", [False, True])
def test_output_that_quotes_a_refusal_is_not_the_persons(session, failed):
    session.say(FACT).use("Bash", f"notes.txt: {WITH_WORDS}", failed=failed, command="grep -r said .").fire()
    assert theirs() == [FACT]


def test_a_declined_call_did_not_succeed_and_has_no_error(session):
    session.use("Bash", WITHOUT_WORDS, failed=True, command="make test-all").run(
        "make lint", "no rule"
    ).fire()
    assert [(each["failed"], each.get("declined"), each.get("error")) for each in calls()] == [
        (True, True, None),
        (True, None, "Exit code 1\nno rule"),
    ]


def test_a_search_tells_a_declined_call_as_declined(session, memory):
    session.use("Bash", WITHOUT_WORDS, failed=True, command="make test-all").fire()
    assert texts(memory.search("make test-all")) == ["Bash: make test-all\ndeclined"]


def test_an_answer_to_a_question_is_a_turn_with_its_question(session):
    answers = {"Which store should hold jobs?": "Postgres", "How often should it poll?": "Every 5 s"}
    asking = {"questions": [{"question": question} for question in answers]}
    session.add("assistant", [{"type": "tool_use", "id": "q", "name": "AskUserQuestion", "input": asking}])
    result = {"type": "tool_result", "tool_use_id": "q", "content": "User has answered your questions."}
    session.add("user", [result], toolUseResult={"answers": answers}).fire()
    assert {each["about"]: each["text"] for each in stored_events() if each["speaker"] == "user"} == answers


def test_an_answer_that_only_the_results_text_holds_is_kept(session):
    output = 'User has answered your questions: "Which store?"="Postgres". You can now continue.'
    session.use("AskUserQuestion", output, questions=[{"question": "Which store?"}]).fire()
    assert theirs() == ["Postgres"]


def test_an_answer_in_codex_is_a_turn_with_its_question(memory):
    output = json.dumps({"answers": {"store": {"answers": ["Postgres"]}}})
    questions = [{"id": "store", "question": "Which store?"}]
    rollout("a", meta("a"), *call("request_user_input", output, questions=questions))
    memory.import_transcripts()
    turn = stored_events()[-1]
    assert turn["speaker"] == "user"
    assert turn["text"] == "Postgres"
    assert turn["about"] == "Which store?"


def test_what_is_typed_during_a_turn_is_stored(session):
    session.say("Tidy the importer").queue("enqueue", RULE).run("ls").queue("remove").fire()
    assert theirs() == ["Tidy the importer", RULE]


@pytest.mark.parametrize("leaving", ["remove", "dequeue"])
def test_what_is_typed_during_a_turn_and_arrives_as_a_prompt_too_is_stored_once(session, memory, leaving):
    session.say("Tidy the importer").queue("enqueue", RULE).fire()
    session.queue(leaving).fire()
    session.say(RULE).fire()
    session.say("Now the exporter").fire()
    memory.import_transcripts()
    assert theirs() == ["Tidy the importer", RULE, "Now the exporter"]


def test_what_is_typed_during_a_turn_and_taken_back_is_not_stored(session):
    session.say("Tidy the importer").queue("enqueue", RULE).queue("popAll", RULE).fire()
    assert theirs() == ["Tidy the importer"]


def test_the_words_after_a_pasted_image_stay(session):
    session.say(f"This one: data:image/png;base64,{'iVBO' * 100_000} shows that the footer is broken").fire()
    assert theirs() == ["This one: [data] shows that the footer is broken"]


def teammate(text):
    return f'<teammate-message teammate_id="tester" color="blue">\n{text}\n</teammate-message>'


def test_a_teammates_message_is_an_agents_and_its_idle_notice_is_nobodys(session):
    session.add("user", teammate("Drop the old table"))
    session.add("user", teammate('{"type": "idle_notification", "from": "tester"}')).fire()
    assert [(each["speaker"], each["form"], each["text"]) for each in stored_events()] == [
        ("assistant", "report", "Drop the old table")
    ]


def test_a_teammates_message_sets_off_no_recall(memory):
    memory.remember(FACT)
    assert Session("one").ask(teammate(QUESTION)) == ""
    assert FACT in Session("two").ask(QUESTION)


NOTIFICATION = "<task-notification>\n<status>completed</status>\n</task-notification>\n"


@pytest.mark.parametrize(
    "text",
    [
        f"{NOTIFICATION}Read the output file to retrieve the result: /tmp/tasks/b1.output",
        f"{NOTIFICATION}Full transcript available at: /tmp/tasks/a1.output",
        "Operation stopped by hook: another session is active",
    ],
)
def test_the_hosts_notices_are_not_speech(session, text):
    session.add("user", text).add("user", FACT).fire()
    assert [each["text"] for each in stored_events()] == [FACT]


def test_a_reply_that_the_host_made_up_is_not_speech(session):
    made_up = {"role": "assistant", "model": "<synthetic>", "content": "No response requested."}
    session.add("user", FACT).add("assistant", message=made_up).fire()
    assert [each["text"] for each in stored_events()] == [FACT]


@pytest.mark.parametrize(
    ("output", "ending"),
    [
        ("patch rejected by user", (True, True, None)),
        ("exec command rejected by user", (True, True, None)),
        (
            "execution error: No such file (os error 2)",
            (True, None, "execution error: No such file (os error 2)"),
        ),
        ("Process exited with code 0\nOutput:\nerror: exit code: 3 is handled", (None, None, None)),
    ],
)
def test_a_codex_call_is_stored_with_how_it_ended(memory, output, ending):
    rollout("a", meta("a"), *call("shell", output, command=["make"]))
    memory.import_transcripts()
    assert [tuple(map(each.get, ("failed", "declined", "error"))) for each in calls()] == [ending]


def test_a_codex_command_that_fails_while_it_is_waited_for_has_failed(memory):
    started = call("exec_command", "Process running with session ID 7\nOutput:\n", cmd="make")
    ended = call("write_stdin", "Process exited with code 2\nOutput:\nno rule", "c2", session_id=7)
    rollout("a", meta("a"), *started, *ended)
    memory.import_transcripts()
    assert [each["text"] for each in calls() if each.get("failed")] == ["make"]


def test_a_codex_command_that_is_still_running_at_the_final_answer_is_kept(memory):
    started = call("exec_command", "Process running with session ID 7\nOutput:\n", cmd="make serve")
    rollout("a", meta("a"), *started, notice("agent_message", message="It is up", phase="final_answer"))
    memory.import_transcripts()
    assert [each["text"] for each in stored_events()] == ["make serve &", "It is up"]


@pytest.mark.parametrize("thread_source", ["guardian_review", "subagent"])
def test_codexs_own_review_of_a_command_is_never_stored(memory, thread_source):
    verdict = '{"outcome":"allow","rationale":"A force push is low risk and the user authorised it."}'
    review = meta("r", source={"subagent": {"other": "guardian"}}, thread_source=thread_source)
    rollout("r", review, message("user", "Assess this force push"), message("assistant", verdict))
    rollout("a", meta("a"), message("user", "Never force push to main"))
    memory.import_transcripts()
    assert [each["text"] for each in stored_events()] == ["Never force push to main"]


def test_a_codex_subagent_joins_its_parent_without_the_history_that_it_inherits(memory):
    spawned = meta("child", source={"subagent": {"thread_spawn": {"parent_thread_id": "parent"}}})
    handover = call("spawn_agent", "You are the newly spawned agent. Do the task.")[1]
    own = [notice("task_started"), message("user", "Find the tax code"), message("assistant", "In rates.py")]
    rollout("child", spawned, meta("parent"), message("user", FACT), handover, *own, step=0.001)
    memory.import_transcripts()
    assert [(each["session"], each["agent"], each["speaker"], each["text"]) for each in stored_events()] == [
        ("parent", "child", "assistant", "Find the tax code"),
        ("parent", "child", "assistant", "In rates.py"),
    ]


@pytest.mark.parametrize(
    "wrapper",
    [
        "# Context from my IDE setup:\n\n## Open tabs:\n- a.py\n\n## My request:\n",
        "# Context from my IDE setup:\n\n## My request for Codex:\n",
        "# Files mentioned by the user:\n\n## a.py: /shop/a.py\n\n## My request for Codex:\n",
    ],
)
def test_an_editors_wrapper_is_taken_off_the_prompt(memory, wrapper):
    rollout("a", meta("a"), message("user", wrapper + FACT))
    memory.import_transcripts()
    assert theirs() == [FACT]


def test_a_wrapper_that_cannot_be_taken_apart_does_not_cost_the_turn(memory):
    rollout("a", meta("a"), message("user", prompt := f"# Context from my IDE setup:\n\n{FACT}"))
    memory.import_transcripts()
    assert theirs() == [prompt]


SHOWN = (
    "The billing worker reads its retry limit from a variable. Invoices are rounded in the ledger module. "
    + " ".join(f"Note {n} covers topic{n} within area{n} under owner{n}." for n in range(80))
    + " Tests were failing because fixtures shared one database. Exports now stream their rows."
)


def test_after_a_read_of_the_mount_only_a_turn_that_repeats_it_is_derived(session):
    session.add("user", "Why are exports slow?").use("Bash", SHOWN, command="cat ~/.afterword/memory/a.md")
    session.add("assistant", "The billing worker reads its retry limit from a variable.")
    session.add("assistant", "Exports were failing because the ledger module reads rounded invoices.").fire()
    assert [each.get("derived", False) for each in stored_events()] == [False, True, False]


@pytest.mark.parametrize(
    "join",
    [
        pytest.param(lambda one, two: one + two, id="on one line"),
        pytest.param(lambda one, two: f"\0\0\0{one}\n{two}\0", id="padded"),
        pytest.param(lambda one, two: f"{one[:50]}{one}\n{two}", id="after a cut record"),
        pytest.param(lambda one, two: f"{one}\n{two}{one[:-9]}", id="before a cut record"),
        pytest.param(lambda one, two: one[:50] + two + one[50:], id="one within the other"),
    ],
)
def test_no_whole_record_is_lost_with_an_odd_line(session, join):
    lines = session.say(FACT, "I have noted the variable").path.read_text().splitlines()
    session.path.write_text(join(*lines) + "\n")
    session.fire()
    assert [each["text"] for each in stored_events()] == [FACT, "I have noted the variable"]


def test_an_import_reports_the_part_of_a_line_that_it_cannot_read(session, memory):
    line = session.add("user", FACT).path.read_text()
    session.path.write_text(line[:50] + line)
    report = memory.import_transcripts()
    assert report.imported == 1
    assert len(report.problems) == 1
