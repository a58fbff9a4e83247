from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from afterword.core.text import count_tokens

from support import (
    FACT,
    QUESTION,
    Session,
    as_agent,
    by_hand,
    cli,
    files_holding,
    git,
    handed,
    hook,
    injected,
)

POOL = "Rendering pages in a thread pool: no faster, as the renderer holds the GIL"


def at_start(session="new", **fields):
    return injected(Session(session).fire("SessionStart", **{"source": "startup"} | fields))


def work(name="old"):
    session = Session(name).add("user", "Make the PDF export faster")
    session.use("Edit", file_path=str(Path.cwd() / "export/pdf.py"))
    return session.add(
        "assistant", "I tried a thread pool. It was no faster. Next I will stream the table rows."
    )


def test_a_checkpoint_holds_every_part_and_gits_own_state(repository, memory):
    Path("draft.py").touch()
    flags = "--task --state --next --decided --failed --verified --blocker --question"
    parts = [word for flag in flags.split() for word in (flag, f"the {flag[2:]} part\n## Next\n- posing")]
    id = cli("checkpoint", *parts, "--agent", "ada", "--json").json["id"]
    assert cli("checkpoint", *parts, "--agent", "ada", "--json").json["id"] == id
    text = at_start()
    assert [flag for flag in flags.split() if f"the {flag[2:]} part ## Next - posing" not in text] == []
    commit = git(repository, "rev-parse", "--short", "HEAD").strip()
    assert all(
        each in text
        for each in ("by ada, on main, just now", commit, "Files: draft.py", "1 files uncommitted")
    )
    assert cli("checkpoint", "--state", "none").status == 2


def test_work_on_another_branch_is_labelled_and_not_offered_as_this_ones(repository, memory):
    git(repository, "switch", "-qc", "x")
    id = memory.checkpoint(
        task="Split billing", next="Move the renderer", failed=[POOL], files=[str(repository / "a/b.py")]
    ).id
    git(repository, "switch", "-qc", "y")
    text = at_start()
    assert memory.show(id).paths == ("a/b.py",)
    assert "Split billing" not in text
    assert "Move the renderer" not in text
    assert POOL in text
    assert "on x" in text
    assert "Move the renderer" not in handed("should we move the billing renderer?")
    git(repository, "switch", "-q", "x")
    assert "Next: Move the renderer" in at_start("later")


@pytest.mark.parametrize("ending", ["SessionEnd", "Stop", "UserPromptSubmit"])
def test_a_session_that_ends_without_a_checkpoint_gets_one_however_it_ends(memory, ending):
    work().fire(ending, prompt="ok")
    reply = Session("new").fire("SessionStart", source="startup")
    wanted = "automatic and unverified", "Task: Make the PDF export faster", "no faster", "export/pdf.py"
    assert [each for each in wanted if each not in memory.resume().text] == []
    assert "since last time: checkpoint 1" in reply["systemMessage"]
    assert "since last time" not in Session("next").fire("SessionStart")["systemMessage"]


def test_an_automatic_checkpoint_grows_in_place_until_someone_edits_it(memory):
    (session := work()).fire("SessionEnd")
    session.say("Go on with the export", "The next step is to compress the fonts.").fire("SessionEnd")
    (only,) = memory.list(kind="checkpoint")
    assert "compress the fonts" in only.text
    memory.edit(only.id, "Mine now")
    session.say("More on the export", "The next step is to drop the logo.").fire("SessionEnd")
    assert [each.text for each in memory.list(kind="checkpoint")] == ["Mine now"]


def test_none_is_made_for_small_talk_or_a_session_that_made_its_own(memory, monkeypatch):
    Session("chat").say("What does HTTP 418 mean?", "It is a joke.").fire("SessionEnd")
    session = work()
    with monkeypatch.context() as inside:
        inside.setenv("CLAUDE_CODE_SESSION_ID", session.id)
        id = cli("checkpoint", "--next", "Stream rows", "--json").json["id"]
    session.add("assistant", "Saved. The next step is to stream rows.").fire("SessionEnd")
    assert [each.id for each in memory.list(kind="checkpoint")] == [id]


def test_after_a_compaction_the_sessions_own_thread_returns(memory):
    (session := work()).fire("PreCompact")
    memory.checkpoint(task="Someone else's work", next="Paint the shed")
    text = at_start(session.id, source="compact")
    assert "stream the table rows" in text
    assert "Paint the shed" not in text
    assert at_start(session.id, source="resume") == ""


def test_a_session_that_was_compacted_as_it_ended_gets_its_thread_when_it_is_resumed(memory):
    (session := work()).fire("PreCompact")
    assert "Task: Make the PDF export faster" in at_start(session.id, source="resume")


def test_what_a_session_got_at_its_start_does_not_come_again_with_a_prompt(memory):
    memory.remember(FACT, pin=True)
    assert FACT in at_start("a")
    assert Session("a").ask(QUESTION) == ""
    assert FACT in handed(QUESTION)


@pytest.mark.parametrize("how", ["forget", "reject", "erase text", "erase session", "erase turn"])
def test_corrections_reach_checkpoints(memory, how):
    secret = "We decided to keep the zorquiblex ledger in Oslo"
    work().say(f"{secret}.").fire("SessionEnd")
    memory.checkpoint(
        task="Other work", decided=["Invoices are rounded once", *[secret] * (how in ("forget", "reject"))]
    )
    assert "zorquiblex" in at_start("before") + handed("where is the zorquiblex ledger kept?")
    if how in ("forget", "reject"):
        cli(how, memory.remember(secret).id, "--yes")
    else:
        turn = memory.search(secret, kind="turn").hits[0].id
        cli(
            "erase",
            *{"text": ["--text", "zorquiblex"], "session": ["--session", "old"], "turn": [turn]}[how[6:]],
            "--yes",
        )
        assert files_holding("zorquiblex") == []
    text = (
        at_start()
        + memory.resume().text
        + handed("where is the zorquiblex ledger kept?")
        + str(memory.search("zorquiblex ledger").hits)
    )
    assert "zorquiblex" not in text
    assert "rounded once" in text


@pytest.mark.heavy
def test_a_large_vault_gives_whole_items_under_the_cap_and_says_what_did_not_fit(memory, monkeypatch):
    folder = Path(memory.remember("長い規則 😀 " * 4000, pin=True, title="Huge").path).parent.parent
    for kind, count in (("rule", 300), ("fact", 4700)):
        (folder / kind).mkdir()
        for number in range(count):
            (folder / kind / f"{number}.md").write_text(f"Item {kind}{number} 規則 😀 ends here")
    memory.remember("The last rule is pinned", kind="rule", pin=True)
    memory.checkpoint(next="Still gets a turn")
    for tokens in (1500, 10**6):
        monkeypatch.setenv("AFTERWORD_START_TOKENS", str(tokens))
        text = at_start(str(tokens))
        assert count_tokens(text) <= tokens
        assert max(len(text.encode()), len(text.encode("utf-16-le")) // 2) < 10_000
        assert all(
            each in text for each in ("The last rule is pinned", "Still gets a turn", "Huge (too long")
        )
        assert f"Did not fit: {300 - text.count('😀 ends here')} of rules. Use `resume`" in text
    assert memory.search("rule0").hits[0].text == "Item rule0 規則 😀 ends here"
    assert memory.resume(budget=10**6).text.count("ends here") == 300


@pytest.mark.parametrize("budget", [0, 60, 120, 200, 400])
def test_the_budget_is_never_passed(memory, budget):
    memory.checkpoint(task="Export", failed=[f"{POOL} {number}" for number in range(30)], next="Stream")
    given = memory.resume(budget=budget)
    assert count_tokens(given.text) <= max(budget, 1)
    assert given.left_out["Dead ends"] > 0


def test_tried_finds_a_dead_end_in_a_checkpoint_or_a_memory(either_ranker, memory):
    memory.checkpoint(failed=[POOL])
    memory.remember("Tried sticky sessions, but the proxy ignores the cookie", kind="dead-end")
    assert [hit["text"] for hit in cli("tried", "use a thread pool", "--json").json["hits"]] == [POOL]
    assert "proxy ignores" in cli("tried", "sticky sessions").out
    assert memory.tried("a connection pool for Postgres").hits == memory.tried("rename the logo").hits == []


def test_tried_knows_other_words_for_an_approach(vectors, memory):
    memory.remember("Increasing the timeout: the server hangs for ever", kind="dead-end")
    assert len(memory.tried("wait longer before timing out").hits) == 1


def test_a_prompt_that_proposes_a_dead_end_is_warned_once(memory):
    memory.checkpoint(failed=[POOL])
    session, warning = Session("s"), "this was tried, and failed"
    assert POOL in at_start("s")
    for harmless in ("Don't render the pages in a thread pool", "why is the thread name missing from logs?"):
        assert warning not in session.ask(harmless)
    assert warning in session.ask("Thanks. Let's render the pages with a thread pool")
    assert session.ask("So, render pages in a thread pool") == ""


@pytest.mark.heavy
def test_memories_about_a_file_come_before_its_edit_once(memory, repository):
    for pattern in ("billing/tax.py", "billing/", "**/*.py", "web/"):
        memory.remember(f"About {pattern}", paths=[pattern])
    memory.checkpoint(failed=[POOL], next="Not a ruling", files=["billing/tax.py"])

    def before(tool, session="s"):
        return injected(
            Session(session).fire(
                "PreToolUse", tool_name=tool, tool_input={"file_path": str(repository / "billing/tax.py")}
            )
        )

    assert before("Read") == ""
    text = before("Edit")
    assert text.count("About ") == 3
    assert "web/" not in text
    assert POOL in text
    assert "Not a ruling" not in text
    assert before("Write") == ""
    assert len(memory.why("billing/tax.py").hits) == 4
    patch = {"command": "*** Begin Patch\n*** Update File: web/app.ts\n*** End Patch"}
    assert "About web/" in injected(
        hook("codex", Session("c").payload("PreToolUse", tool_name="apply_patch", tool_input=patch))
    )


def test_a_memory_about_a_file_that_changed_a_lot_or_is_gone_is_marked(memory, repository):
    (path := Path("worker.py")).write_text("".join(f"line = {number}\n" for number in range(100)))
    memory.remember(FACT, paths=["worker.py"], pin=True)

    def marks():
        return {
            hits[0].caveat.removeprefix("just now").strip("; ")
            for hits in (memory.why("worker.py").hits, memory.recall(QUESTION).items, memory.resume().hits)
        }

    path.write_text(path.read_text().replace("line = 5\n", "line = 500\n"))
    assert marks() == {""}
    path.write_text("rewritten = True\n")
    assert marks() == {"worker.py has changed a lot since"}
    path.unlink()
    assert marks() == {"worker.py is gone"}


def test_a_rule_has_versions_and_only_a_person_lifts_a_persons(memory):
    id = cli("rule", "add", "Deploy on Mondays", "--json").json["id"]
    cli("rule", "edit", id, "Deploy on Tuesdays")
    (rule,) = memory.rules()
    assert rule.version == 2
    assert [text for _, text in rule.history] == ["Deploy on Mondays", "Deploy on Tuesdays"]
    assert "Tuesdays" in at_start()
    cli("rule", "done", id)
    assert at_start("b") == ""
    assert handed("do we deploy on Tuesdays?") == ""
    assert memory.rules(done=True)[0].status == "done"
    mine = by_hand("---\nkind: rule\n---\nNever force-push")
    with as_agent():
        assert cli("rule", "done", mine, "--json").json["status"] == "held"
    assert [each.id for each in memory.rules()] == [mine]


def test_goals_and_kpis_are_shown_at_the_start_until_closed(memory):
    id = cli(
        "goal", "add", "Halve the export time", "--owner", "ada", "--context", "Start in pdf.py", "--json"
    ).json["id"]
    cli("goal", "set", id, "in-progress", "--owner", "bo")
    cli("kpi", "set", "Export time", "--target", "20", "--unit", "s", "--current", "40")
    cli("kpi", "set", "export time", "--current", "25.5")
    text = at_start()
    assert all(
        each in text for each in ("(in-progress, bo) Halve", "Start in pdf.py", "current 25.5 s, target 20 s")
    )
    (kpi,) = cli("kpi", "--json").json["kpis"]
    assert [value for _, value in kpi["history"]] == ["40", "25.5"]
    cli("goal", "set", id, "closed")
    assert "Halve" not in at_start("b")
    assert memory.goals() == []
    assert memory.goals(closed=True)[0].owner == "bo"
    assert cli("kpi", "set", "x", "--current", "nan").status == cli("goal", "set", id, "bogus").status == 2


def errand(request, answer, name="errand"):
    Session(name).add("user", request).use("Edit", file_path="a.py").add("assistant", answer).fire(
        "SessionEnd"
    )


@pytest.mark.parametrize(
    ("request_", "answer", "kept"),
    [
        ("Go on with the PDF export", "Done. The table rows are now streamed.", False),
        ("Fix the README typo", "Fixed.", True),
        ("Fix the README typo", "The next step is to proofread the changelog wording.", True),
    ],
)
def test_a_handover_outlives_a_side_errand_but_not_its_own_completion(memory, request_, answer, kept):
    memory.checkpoint(
        task="PDF export",
        next="Stream the table rows",
        blockers=["Need the sample"],
        at=datetime.now(UTC) - timedelta(hours=1),
    )
    errand(request_, answer)
    text = at_start()
    assert ("Next: Stream the table rows" in text) == kept
    assert ("Need the sample" in text) == kept


@pytest.mark.parametrize(
    ("decision", "withdrawn"),
    [
        ("Stream the table rows in batches of 500, not one at a time", False),
        ("We won't stream the table rows", True),
    ],
)
def test_only_a_decision_against_the_plan_withdraws_it(memory, decision, withdrawn):
    memory.checkpoint(next="Stream the table rows")
    memory.remember(decision, kind="decision")
    assert ("withdrawn" in at_start()) == withdrawn


def test_a_bare_request_survives_a_compaction_and_a_detached_head_takes_no_branch_over(memory, repository):
    memory.checkpoint(next="Stream the table rows")
    git(repository, "checkout", "-q", "--detach")
    memory.checkpoint(next="git bisect bad")
    git(repository, "checkout", "-q", "main")
    assert "Stream the table rows" in at_start()
    Session("s").add("user", "Migrate the invoices table to UUID keys").fire("PreCompact")
    assert "UUID keys" in at_start("s", source="compact")


@pytest.mark.parametrize(
    ("dead_end", "proposal", "other"),
    [
        (
            "Switching to Redis for the job queue: jobs were lost",
            "Let's use Redis for the queue",
            "Why is the queue slow?",
        ),
        ("Raising the timeout did not help", "increase the timeout", "what is the timeout?"),
        ("A thread pool: no faster", "Let's use a threadpool", "remove the thread pool"),
        (
            "Redis is too slow for sessions",
            "how about Redis for that?",
            "Could you remove Redis from the README?",
        ),
    ],
)
def test_a_warning_goes_by_what_is_proposed(memory, dead_end, proposal, other):
    memory.checkpoint(failed=[dead_end])
    assert ["was tried" in memory.recall(prompt).text for prompt in (proposal, other)] == [True, False]


def test_rulings_that_do_not_fit_one_edit_come_with_the_next_and_a_replaced_one_never(memory):
    memory.checkpoint(decided=["The pool size is 10"], files=["db.py"])
    memory.checkpoint(
        decided=["The pool size is now 25"], failed=[f"Way{n} is slow" for n in range(8)], files=["db.py"]
    )
    texts = [
        injected(Session("s").fire("PreToolUse", tool_name="Edit", tool_input={"file_path": "db.py"}))
        for _ in range(3)
    ]
    assert [text.count("\n> ") for text in texts] == [6, 3, 0]
    assert "size is 10" not in str(texts)


def test_an_earlier_plan_does_not_return_as_a_turn_about_the_task(memory):
    for name, step in (("first", "cache the export fonts"), ("second", "stream the table rows")):
        Session(name).say("Speed up the PDF export", f"The next step is to {step}.").fire()
        memory.checkpoint(task="Speed up the PDF export", next=step)
    text = memory.resume("speed up the PDF export fonts").text
    assert "stream the table rows" in text
    assert "cache the export fonts" not in text
