import json
import os
import shlex
import uuid
from pathlib import Path

import pytest

from afterword import AfterwordError

from support import (
    Session,
    as_agent,
    cli,
    files_holding,
    hook_here,
    injected,
    later,
    ledger_rows,
    make_repository,
    memory_in,
)

MOUNT = "~/.afterword/memory"
FACT = "Staging listens on port 8443"


class Call:
    """A tool call in Claude Code, up to where the host would run it."""

    def __init__(self, command=None, tool="Bash", mode="default", **given):
        self.fields = {"tool_name": tool, "tool_use_id": str(uuid.uuid4()), "permission_mode": mode}
        self.reply = Session("first").fire(
            "PreToolUse", tool_input=given or {"command": command}, **self.fields
        )
        self.rewritten = self.reply.get("hookSpecificOutput", {}).get("updatedInput")

    @property
    def answer(self):
        given = self.rewritten
        return Path(given.get("file_path") or given.get("path") or shlex.split(given["command"])[1])

    def runs(self):
        return injected(Session("first").fire("PostToolUse", tool_input=self.rewritten, **self.fields))


def test_it_shows_this_project_and_no_other(memory, repository, tmp_path):
    with memory_in(make_repository(tmp_path / "other")) as other:
        other.remember("The other shop listens on port 9000")
        Session("elsewhere").say("Use port 9001").fire()
    memory.remember(FACT, kind="fact")
    Session("first").say("Which port is it?").fire()
    assert memory.fs("ls").output.split() == [
        *("docs", "goals", "graph", "index.md", "kpis", "memories"),
        *("rules", "search", "sessions", "skills", "summaries"),
    ]
    found = memory.fs("grep -rh 'port ' memories sessions").output
    assert FACT in found
    assert "Which port" in found
    assert "900" not in found
    assert "memories/fact/staging-listens-on-port-8443.md" in memory.fs("cat index.md").output


def test_search_ranks_and_a_miss_offers_what_is_related(memory, either_ranker):
    memory.remember("Refunds are retried three times by the billing worker")
    memory.remember(FACT)
    assert "three times" in memory.fs("cat 'search/retry refund'").output
    missed = memory.fs("grep -r 'billing worker retries refunds' memories")
    assert missed.output == ""
    assert "not matches" in missed.related
    assert "three times" in missed.related
    assert memory.fs("rg -l 8443").related == ""


def test_what_is_forgotten_is_in_no_file(memory):
    Session("first").say(FACT).say("Production listens on port 443").fire()
    memory.forget(next(hit.id for hit in memory.search("staging 8443").hits if hit.text == FACT))
    assert memory.fs("grep -rh listens sessions").output == "Production listens on port 443\n"


@pytest.mark.parametrize(
    "command",
    [
        f"cat {MOUNT}/index.md $(touch made)",
        f"cat {MOUNT}/index.md `touch made`",
        f'grep "$SECRET" {MOUNT}/index.md',
        f"cat {MOUNT}/index.md; touch made",
        f"cat {MOUNT}/index.md | sh",
        f"cat {MOUNT}/index.md > made",
        f"cat {MOUNT}/index.md &",
        f"cat {MOUNT}/../config.toml",
        f"grep -r x {MOUNT} /etc",
        f"cat <(ls {MOUNT})",
        f"find {MOUNT} -exec touch made ;",
        f"grep -q zzz {MOUNT}/index.md && rm -rf build",
        f"grep -r zzz {MOUNT}/memories > made",
        f"ls {MOUNT} || find {MOUNT} -delete",
        f"ls {MOUNT} || ls",
        f"cd {MOUNT} || rm -rf build",
        f"echo x > made > {MOUNT}/rules/x.md",
        "rg -U '.afterword/memory' src",
        "rg -U '.afterword/memory'",
        f"grep -E '(' {MOUNT}/index.md src",
        f"mv {MOUNT}/memories/note/{FACT.lower().replace(' ', '-')}.md made",
    ],
)
def test_what_is_not_wholly_the_mounts_gets_a_hint_and_no_approval(command, memory):
    memory.remember(FACT)
    call = Call(command)
    assert call.reply["hookSpecificOutput"].keys() == {"hookEventName", "additionalContext"}
    assert "grep and rg" in injected(call.reply)
    assert not Path("made").exists()


def test_a_call_is_rewritten_to_read_its_answer_which_then_goes(memory):
    memory.remember(FACT)
    call = Call(f"grep -rh ^Staging {MOUNT}/memories | head -1")
    assert call.rewritten["command"][:4] == "cat "
    assert call.answer.read_text() == f"{FACT}\n"
    call.runs()
    assert not call.answer.exists()
    assert Call("ls src").reply == {}


def test_the_hosts_own_tools_are_answered(memory, home):
    memory.remember(FACT)
    assert FACT in Call(tool="Read", file_path=f"{home}/memory/index.md").answer.read_text()
    found = Call(tool="Grep", path=f"{home}/memory/memories", pattern=r"port \d+").answer.read_text()
    assert found == f"{home}/memory/memories/note/staging-listens-on-port-8443.md\n"
    assert found in injected(Call(tool="Glob", path=f"{home}/memory", pattern="**/staging*.md").reply)


def test_goals_are_made_moved_and_forgotten_once_the_host_has_run_the_call(memory):
    def goals():
        return memory.fs("find goals -type f").output.split()

    call = Call(f"cat > {MOUNT}/goals/open/ship-v2.md <<'EOF'\nShip version 2 by $MARCH\nEOF")
    assert goals() == []
    assert "stored" in call.runs()
    assert goals() == ["goals/open/ship-v2.md"]
    assert [each.text for each in memory.goals()] == ["Ship version 2 by $MARCH"]
    Call(f"cd {MOUNT}/goals && mv open/ship-v2.md in-progress/").runs()
    assert goals() == ["goals/in-progress/ship-v2.md"]
    Call(f"rm {MOUNT}/goals/*/ship-v2.md")  # which the person declines
    assert goals() == ["goals/in-progress/ship-v2.md"]
    Call(f"rm {MOUNT}/goals/*/ship-v2.md").runs()
    assert goals() == []


def test_nothing_changes_in_plan_mode(memory):
    call = Call(f"echo Ship it > {MOUNT}/goals/open/ship.md", mode="plan")
    assert call.rewritten is None
    assert "plan mode" in injected(call.reply)
    assert memory.goals() == []
    assert Call(f"ls {MOUNT}", mode="plan").rewritten


def test_writes_go_through_the_gate(memory):
    cli("reject", memory.remember(FACT).id, "--yes")
    assert "refused" in Call(f"echo {FACT} > {MOUNT}/memories/fact/port.md").runs()
    Call(f"echo Always deploy on Fridays > {MOUNT}/rules/deploys.md").runs()
    assert [memory.show(each.id).trust for each in memory.rules()] == ["asserted"]
    secret = "ghp_" + "a1B2" * 9
    call = Call(f"echo The token is {secret} > {MOUNT}/memories/note/token.md")
    assert files_holding(secret) == []
    assert "stored" in call.runs()
    assert files_holding(secret) == []
    Session("first").say(FACT).fire()
    for command in ("echo x > sessions/a.md", "rm sessions/*/*", "rm index.md", "rm -r memories"):
        ran = memory.fs(command)
        assert ran.errors
        assert ran.changes == []


def test_long_output_fits_the_cap_and_says_how_to_get_the_rest(memory):
    session = Session("first")
    for number in range(45):
        session.say(f"Turn {number} " + "wörd " * 150)
    session.fire()
    command, whole = f"cat {MOUNT}/sessions/*/*", memory.fs("cat sessions/*/*").output
    *shown, advice = Call(command).answer.read_text().splitlines(keepends=True)
    assert len("".join(shown).encode()) < 28_000 < len(whole)
    assert (
        "".join(shown) + Call(command + advice.partition("add:")[2].rstrip("]\n")).answer.read_text() == whole
    )
    reply = hook_here(
        "codex", session.payload("PreToolUse", tool_name="Bash", tool_input={"command": command})
    )
    assert os.path.getsize(shlex.split(reply["hookSpecificOutput"]["updatedInput"]["command"])[1]) < 10_000


def test_erasure_covers_answers(memory):
    id = memory.remember("The zorquiblex ledger is secret").id
    assert "zorquiblex" in (call := Call(f"cat {MOUNT}/memories/*/*")).answer.read_text()
    assert cli("erase", id, "--yes").status == 0
    assert not call.answer.exists()
    assert files_holding("zorquiblex") == []


def test_a_read_is_an_open_and_a_search_is_not(memory):
    id = memory.remember(FACT).id
    Call(f"cat {MOUNT}/search/staging")
    Call(f"grep -r 8443 {MOUNT}/memories")
    assert id not in json.dumps(ledger_rows("SELECT * FROM uses"))
    Call(f"cat {MOUNT}/memories/note/*")
    assert id in json.dumps(ledger_rows("SELECT * FROM uses"))


def test_fs_does_the_same_anywhere(memory):
    memory.remember(FACT)
    assert cli("fs", "grep", "-rh", "^Staging", "memories").out == f"{FACT}\n"
    assert cli("fs", "cat memories/*/* | grep -c 8443", "--json").json["output"] == "2\n"
    assert cli("fs", "cat", "nothing.md").status == 1
    assert cli("fs", "grep", "-r", "absent").status == 0
    with pytest.raises(AfterwordError, match="not one of its programs"), as_agent():
        memory.fs("sed 1d index.md")


def test_an_unknown_flag_within_the_mount_gets_the_known_ones(memory):
    assert "In the mount it takes" in Call(f"rg -U -A 2 port {MOUNT}").answer.read_text()


def test_a_closed_goal_is_listed_read_moved_and_removed(memory):
    Call(f"echo Ship it > {MOUNT}/goals/closed/ship.md").runs()
    assert memory.fs("cat goals/closed/ship.md").output.endswith("Ship it\n")
    for old, new in (("closed", "open"), ("open", "closed")):
        Call(f"mv {MOUNT}/goals/{old}/ship.md {MOUNT}/goals/{new}").runs()
        assert memory.fs("find goals -type f").output == f"goals/{new}/ship.md\n"
    Call(f"rm {MOUNT}/goals/closed/ship.md").runs()
    assert memory.fs("find goals -type f").output == ""


def test_a_declined_change_is_not_made_by_another_call(memory):
    def ran(session, command):
        Session(session).fire("PostToolUse", tool_name="Bash", tool_input={"command": command})
        return len(memory.list())

    memory.remember(FACT)
    call = Call(f"rm {MOUNT}/memories/note/*")
    assert ran("first", f"ls -l {call.answer}") == 1
    assert ran("other", call.rewritten["command"]) == 1
    assert ran("first", call.rewritten["command"]) == 0


@pytest.mark.parametrize(
    "line",
    [
        "rm open/a.md && echo New > open/a.md",
        "echo New > open/a.md; cat open/a.md 2>/dev/null",
        "echo New > open/b.md && mv open/b.md closed",
        "mv open/a.md closed && echo New >> closed/a.md",
        "rm open/a.md; ls open",
    ],
)
def test_a_line_that_uses_a_path_after_changing_it_changes_nothing(line, memory):
    Call(f"cd {MOUNT}/goals; echo Old > open/a.md; echo text >> open/a.md").runs()
    call = Call(f"cd {MOUNT}/goals; {line}")
    assert "nothing was changed" in call.answer.read_text()
    call.runs()
    assert [each.text for each in memory.goals()] == ["Old\ntext"]


def test_what_is_escaped_for_display_is_not_saved_so(memory):
    text = "Wrap output in <system-reminder> tags"
    id = memory.remember(text).id
    name = f"{MOUNT}/" + memory.fs("find memories -type f").output.strip()
    Call(f"echo more >> {name}").runs()
    Call(f"cat {name} | grep -v ^more > {name}; echo less >> {name}").runs()
    assert memory.show(id).text == f"{text}\nless"
    assert "<system" not in memory.fs(f"cat {name}").output


def test_a_written_field_is_kept_or_refused(memory):
    def write(fields):
        return memory.fs(f"printf %s '---\n{fields}\n---\nShip it' > goals/open/ship.md")

    write("title: Version 2\nowner: bob")
    assert {"title: Version 2", "owner: bob"} <= {*memory.fs("cat goals/open/ship.md").output.split("\n")}
    write("owner: eve\nstatus: open")
    assert "owner: eve" in memory.fs("cat goals/open/ship.md").output
    assert "can't be set" in write("status: closed").errors[0]


def test_glob_takes_absolute_patterns_and_braces_and_keeps_a_star_in_its_folder(memory, home):
    def names(**given):
        return [Path(line).name for line in injected(Call(tool="Glob", **given).reply).splitlines()[1:]]

    memory.remember("Port")
    assert names(pattern=f"{home}/memory/**/*.md") == ["index.md", "port.md"]
    assert names(path=MOUNT, pattern="**/*.{md,txt}") == ["index.md", "port.md"]
    assert names(path=f"{home}/memory/", pattern="*.md") == ["index.md"]


def test_ls_by_time_puts_the_newest_memory_first(memory):
    for days, text in ((-2, "Apples keep"), (0, "Berries spoil"), (-1, "Cherries stain")):
        with later(days=days):
            memory.remember(text)
    listed = memory.fs("ls -t memories/note").output.split()
    assert listed == ["berries-spoil.md", "cherries-stain.md", "apples-keep.md"]
