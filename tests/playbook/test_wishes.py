"""Wishes and habits, in the person's own words."""

from pathlib import Path

import pytest

from afterword.core.text import count_tokens
from afterword.recall.briefing import PLAYBOOK

from support import Session, files_holding, injected, stored_events

RULE = "Never use npm in this repo, always pnpm."
TASKS = ("Speed up the export", "Mend the login form", "Rename the cart module", "Cache the thumbnails")


def said(*texts):
    for text in texts:
        Session(f"s{len(stored_events())}").say(text).fire()


def playbook(name="next"):
    pack = injected(Session(name).fire("SessionStart"))
    return pack.partition(f"## {PLAYBOOK}\n")[2].partition("\n## ")[0].removesuffix("\n</afterword-memory>")


def before(command, name="next"):
    return injected(Session(name).fire("PreToolUse", tool_name="Bash", tool_input={"command": command}))


@pytest.mark.parametrize(
    "rule",
    [
        RULE,
        "From now on, write commit messages in the imperative.",
        "Always run the migrations before the tests.",
        "I prefer dataclasses over dicts.",
        "In this repo we keep fixtures beside their tests.",
    ],
)
def test_a_standing_rule_stated_once_is_in_the_next_start_pack(rule):
    said(f"Speed up the export. {rule}")
    assert f"> {rule}" in playbook()


@pytest.mark.parametrize(
    "text",
    [
        "Should we always use pnpm?",
        "Don't touch the invoice module.",
        "Always use pnpm for now.",
        "Never mind the lockfile.",
        "The worker should always retry twice.",
        "I never said that pnpm was broken.",
        "Here is what the bot wrote:\nAlways use pnpm.",
        "> Always use pnpm.\nIs the linter right?",
        "Look at this:\n```\nAlways use pnpm.\n```",
        'The README has "Always use pnpm and never use npm" in it.',
        "# Plan\n\nAlways use pnpm.",
        "Reviewer: From now on, use pnpm.",
        "Can you tell me what the rule of thumb is here?",
        "In this session, never commit.",
        "For the rest of this conversation, always answer in French.",
        "Never touch main during this migration.",
        "Delete the branch permanently.",
        "Add a new rule to the eslint config.",
        "Update the policy.",
        "The rule is broken.",
        "Whenever you get a chance, fix the login form.",
        "Going forward with the second option.",
        "Never heard of that library.",
        "We never ran the migration.",
        "Always getting a timeout here.",
        "We always get a 500 from the API.",
        "There are no tests in this repo.",
        "I don't see a Makefile in this repo.",
    ],
)
def test_a_question_an_order_for_one_task_or_pasted_text_makes_no_wish(text):
    said(text, "Always sign the release tags.")
    assert playbook().count("\n> ") == 1


def test_neither_an_agent_nor_a_tool_makes_a_wish(session):
    session.say("Look around", RULE).use("Bash", RULE, command="make advice").fire()
    session.add("user", RULE, isSidechain=True, agentId="helper").fire()
    assert playbook() == ""


def test_an_option_that_the_agent_offered_makes_no_wish(session):
    questions = [{"question": "Which way?", "options": [{"label": RULE}]}]
    answer = f'User has answered your questions: "Which way?"="{RULE}". You can now continue.'
    session.say("Always sign the release tags.").use("AskUserQuestion", answer, questions=questions).fire()
    assert stored_events()[-1]["text"] == RULE
    assert playbook().splitlines()[1:] == ["> Always sign the release tags."]


def test_the_same_correction_in_three_sessions_and_in_other_words_is_a_wish(vectors, memory):
    said("Don't add comments to the code.", "Stop writing so many comments.")
    assert PLAYBOOK not in memory.resume().text
    said("No, remove those code comments.")
    assert "in 3 sessions" in memory.resume().text


@pytest.mark.parametrize(
    ("quote", "is_wish"), [("annotating the obvious", True), ("write no comments", False)]
)
def test_a_model_can_join_corrections_if_it_quotes_each(model, memory, quote, is_wish):
    for number, text in enumerate(
        ("Don't narrate each line.", "No more remarks.", "Stop annotating the obvious.")
    ):
        Session(f"s{number}").say(text).fire("SessionEnd")
    assert playbook("early") == ""
    members = enumerate(("narrate each line", "No more remarks", quote), 1)
    model.answers["wishes"] = {"groups": [[{"number": number, "quote": each} for number, each in members]]}
    memory.run_jobs()
    assert ("> Don't narrate each line." in playbook()) == is_wish


@pytest.mark.heavy
def test_erasing_a_session_erases_what_a_model_quoted_of_it(model, memory):
    for number, text in enumerate(("Don't narrate each line.", "No more remarks.", "Stop annotating it.")):
        Session(f"s{number}").say(text).fire("SessionEnd")
    model.answers["wishes"] = {"groups": [[{"number": 1, "quote": "narrate each line"}]]}
    memory.run_jobs()
    assert model.asked("wishes")
    memory.erase(session="s0", yes=True)
    assert files_holding("narrate each line") == []


def test_a_step_that_many_tasks_ask_for_is_a_habit(either_ranker):
    said(*(f"{task} and update the changelog" for task in TASKS))
    assert playbook().splitlines()[1:] == ["> update the changelog"]


def test_a_wish_about_a_command_comes_just_before_it():
    said(RULE, "Always run the linter before you commit.")
    playbook()
    assert RULE in before("npm install left-pad")
    assert before("pnpm install") == ""
    assert "run the linter" in before("git add . && git commit -m done")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Always squash the commits.", "From now on, never squash the commits."),
        ("Never use npm.", "From now on use npm."),
        ("Always use tabs for indentation.", "From now on use spaces for indentation."),
        ("Always use npm.", "From now on use pnpm instead of npm."),
    ],
)
def test_a_later_contrary_wish_replaces_it(either_ranker, old, new):
    said(old)
    said(new)
    assert [line for line in playbook().splitlines() if line.startswith("> ")] == [f"> {new}"]


def test_wishes_that_only_look_alike_both_stand(either_ranker):
    said("Always run the linter before you commit.", "Always run the migrations before you commit.")
    assert playbook().count("\n> ") == 2


def test_what_an_instruction_file_says_is_left_out():
    said(RULE)
    assert RULE in playbook("early")
    Path("CLAUDE.md").write_text("- Use pnpm in this repo, and never npm.")
    assert playbook() == ""


def test_a_forgotten_turn_takes_its_wish_with_it_at_once(memory):
    said(RULE)
    assert RULE in playbook("early")
    memory.forget(stored_events()[0]["id"])
    assert before("npm install") == ""
    assert playbook() == ""


def test_an_erased_wish_is_nowhere(memory):
    said(RULE)
    assert RULE in playbook("early")
    memory.erase(text="use npm in this repo", yes=True)
    assert files_holding("use npm in this repo") == []


def test_its_switch_stops_it(memory):
    said(RULE)
    memory.set_auto("wishes", on=False)
    assert playbook() == ""
    memory.set_auto("wishes", on=True)
    assert RULE in playbook("another")


def test_the_playbook_takes_at_most_400_tokens_of_a_start_pack():
    said(*(f"Always keep the module named part{n}x apart from the one named piece{n}y." for n in range(25)))
    assert 300 < count_tokens(playbook()) <= 400
