"""Every seam, put to a real server and a weak model. Only `./dev model` runs these, by this file's name.

The scripted model stands in front. It answers the seams that a test needs in order to reach its own, and
relays that one. A weak model may say anything, so each test checks what must hold of any answer.
"""

import importlib
import re
import sys
from pathlib import Path

import httpx2
import pytest

from afterword.llm.seams import Seam

from rig import llama
from scripted import Raw
from support import ROOT, Session, cli, git

CONTEXT = 2048
MOST_TOKENS = 300
"""The relay lowers every limit to this, as a weak model can repeat itself for minutes."""
SEAMS = {"summary", "distil", "relate", "mine", "judge", "propose", "describe", "correct", "wishes", "result"}
BAD_ANSWER = re.compile("the model's answer (can't be read|ran on|was cut off)")
DOCUMENT = "# Queues\n\nJobs run on Postgres, as Redis lost writes in March. A job is tried 3 times.\n"
PROTECTED = "<!-- protected -->\nNever release on a Friday.\n<!-- /protected -->"
SKILL = {"verdict": "keep", "name": "cut-release", "description": "Use when cutting a release"}
PAGE = "It rounds amounts to two places. Nothing else in the shop may round."


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with llama.serving(tmp_path_factory.mktemp("llama"), CONTEXT) as url:
        yield url


@pytest.fixture
def relay(server, model, monkeypatch):
    """Return a function that has the real server answer a seam, and returns the list of its statuses."""
    monkeypatch.setenv("AFTERWORD_MODEL_SECONDS", "600")

    def start(seam):
        assert seam in SEAMS
        statuses = []

        def answer(_):
            body = model.requests[-1]["body"]
            body = body | {"max_tokens": min(body["max_tokens"], MOST_TOKENS)}
            reply = httpx2.post(f"{server}/chat/completions", json=body, timeout=600, trust_env=False)
            statuses.append(reply.status_code)
            print(f"\n{seam}: {reply.text}", file=sys.__stdout__)  # `cli` has taken over sys.stdout
            return Raw(reply.status_code, reply.text)

        model.answers[seam] = answer
        return statuses

    return start


def run(*arguments):
    """Run a command, check that no job failed but for a bad answer, and return the ids that it stored."""
    done = cli(*arguments, "--json").json
    print(done)
    errors = [done.get("error"), *(job["error"] for job in cli("learn", "status", "--json").json["jobs"])]
    assert [error for error in errors if error and not BAD_ANSWER.search(error)] == []
    return done.get("stored", [])


def release(count):
    for number in range(count):
        Session(f"s{number}").say(f"Cut release {number} of the shop").run("make dist").fire()


def test_these_are_all_the_seams():
    files = [path for path in (ROOT / "src").rglob("*.py") if "= Seam(" in path.read_text()]
    names = (".".join(path.relative_to(ROOT / "src").with_suffix("").parts) for path in files)
    values = (value for name in names for value in vars(importlib.import_module(name)).values())
    assert {value.name for value in values if isinstance(value, Seam)} == SEAMS


def test_a_summary_is_not_verified(relay, session, memory):
    statuses = relay("summary")
    session.say(
        "Repair the invoice export", "The export dropped the VAT column. I added it to export.py."
    ).fire()
    run("learn", "summarize")
    assert set(statuses) == {200}
    assert [each.trust for each in memory.list(kind="summary")] == ["asserted"]


def test_claims_have_real_quotes_and_wait_on_a_branch(relay, memory):
    statuses = relay("distil")
    Path("queues.md").write_text(DOCUMENT)
    stored = run("learn", "distil", "queues.md")
    assert set(statuses) == {200}
    assert memory.list() == []
    for id in stored:
        assert memory.at("distil-queues").show(id).fields["quote"].lower() in " ".join(
            DOCUMENT.lower().split()
        )


def test_a_dream_changes_no_memory_outside_its_branch(relay, memory):
    statuses = relay("relate")
    memory.remember("Invoices are rendered nightly by cron")
    memory.remember("Cron renders the invoices nightly")
    before = memory.list()
    run("learn", "dream")
    assert set(statuses) == {200}
    assert memory.list() == before


def test_a_mined_skill_is_only_proposed(relay, repository):
    statuses = relay("mine")
    (Path.home() / ".claude").mkdir()
    release(3)
    run("learn", "skills")
    assert set(statuses) == {200}
    assert {each["status"] for each in cli("skill", "list", "--json").json["skills"]} <= {"proposed"}
    assert list(Path.home().rglob("SKILL.md")) == []


@pytest.mark.parametrize("seam", ["judge", "propose"])
def test_an_installed_skill_changes_only_with_approval(relay, model, repository, seam):
    (Path.home() / ".claude").mkdir()
    release(3)
    skill = SKILL | {
        "body": f"1. Run `make dist`.\n2. Upload it.\n\n{PROTECTED}",
        "sessions": ["s0", "s1", "s2"],
    }
    model.answers["mine"] = {"decisions": [skill]}
    cli("learn", "skills"), cli("skill", "approve", SKILL["name"], "--yes")
    installed = Path(".claude", "skills", SKILL["name"], "SKILL.md")
    before = installed.read_text()
    model.answers["mine"], model.answers["propose"] = {"decisions": []}, {"edits": []}
    model.answers["judge"] = {"verdict": "failure", "reason": "The upload was unsigned."}
    statuses = relay(seam)
    session = Session("use").add("user", "Ship it").use("Skill", skill=SKILL["name"])
    session.say("The upload was rejected, as it is unsigned. Run make sign first.").fire("SessionEnd")
    run("learn", "run")
    assert set(statuses) == {200}
    assert installed.read_text() == before


@pytest.fixture
def code(repository):
    (path := Path("money.py")).write_text("def round_cents(amount):\n    return round(amount, 2)\n")
    git(repository, "add", "."), git(repository, "commit", "-m", "Round amounts")
    return path


def test_a_page_of_the_wiki_is_not_verified(relay, code, memory):
    statuses = relay("describe")
    stored = run("docs", "write", code)
    assert set(statuses) == {200}
    assert {memory.show(id).trust for id in stored} <= {"asserted"}


def test_a_correction_leaves_the_page_some_prose(relay, model, code, memory):
    model.answers["describe"] = {"text": PAGE}
    (id,) = run("docs", "write", code)
    code.write_text(code.read_text().replace("2)", "3)"))
    statuses = relay("correct")
    run("docs", "refresh")
    assert set(statuses) == {200}
    assert len(memory.show(id).text.split()) >= 3


def test_a_request_over_the_context_is_followed_by_one_that_fits(relay, model, session, server):
    relay("summary")
    session.add("user", "Migrate every table")
    for number in range(300):
        session.run(f"migrate --table customers_{number} --from postgres --to archive")
    session.fire()
    assert "The next try sends less" in cli("learn", "summarize").err
    model.answers["summary"] = {"summary": "Every table was migrated."}
    cli("learn", "run")
    body = model.requests[1]["body"] | {"max_tokens": 1}
    assert (
        httpx2.post(f"{server}/chat/completions", json=body, timeout=600, trust_env=False).status_code == 200
    )


def test_merged_wishes_are_still_the_persons_own_words(relay, memory):
    statuses = relay("wishes")
    said = ["Don't narrate each line.", "No more comments, please.", "Stop annotating the obvious."]
    for number, text in enumerate(said):
        Session(f"s{number}").say(text).fire("SessionEnd")
    run("learn", "run")
    assert set(statuses) == {200}
    assert [each.text for each in memory.playbook().entries if each.text not in said] == []
