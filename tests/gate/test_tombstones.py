from pathlib import Path

import pytest

from afterword import AfterwordError, Memory
from afterword.core import values
from afterword.core.values import value_of

from support import Session, as_agent, by_hand, cli, files_holding, handed, import_events, mcp_call, texts

WRONG = "The export service listens on port 9090 behind Caddy"
TWIN = "The import service keeps its checkpoints in the scratch bucket"
ASK, ASK_TWIN = (
    "which port does the export service listen on?",
    "where does the import service keep checkpoints?",
)


@pytest.fixture
def rejected(memory):
    memory.remember(TWIN)
    id = memory.remember(WRONG).id
    assert WRONG in handed(ASK)
    assert cli("reject", id, "--yes").status == 0
    return id


def is_out():
    assert TWIN in handed(ASK_TWIN)
    return "9090" not in handed(ASK)


def through_mcp(text):
    with pytest.raises(AfterwordError, match="rejected on"):
        mcp_call("remember", text=text)


def through_a_branch(text):
    cli("branch", "side")
    assert cli("remember", text, "--branch", "side").status == 1


def imported(text):
    Path("note.md").write_text(text)
    assert "rejected on" in cli("import", "markdown", "note.md").out


def linked(text):
    Path("docs").mkdir()
    Path("docs/note.md").write_text(text)
    cli("import", "markdown", "--link", "docs")


ROUTES = {
    "python": lambda text: Memory().remember(text),
    "cli": lambda text: cli("remember", text, "--yes"),
    "global": lambda text: cli("remember", text, "--global"),
    "title": lambda text: cli("remember", "See the title", "--title", text),
    "edit": lambda text: cli("edit", cli("remember", "A placeholder", "--json").json["id"], "--text", text),
    "mcp": through_mcp,
    "import": imported,
    "linked folder": linked,
    "hand edit": by_hand,
    "branch": through_a_branch,
}


@pytest.mark.parametrize("route", ROUTES)
def test_no_route_brings_a_rejected_value_back_and_each_refusal_is_logged(rejected, memory, route):
    ROUTES[route](f"As we know, {WRONG.lower()}, so use that")
    assert is_out()
    assert [each for each in memory.list() if "9090" in each.text + each.title] == []
    assert [entry.reason for entry in memory.log() if entry.op == "refuse"] == ["tombstone"]


@pytest.mark.parametrize(
    "disguise",
    [
        WRONG.upper(),
        WRONG.replace(" ", " \t\n"),
        WRONG.replace(" ", ""),
        WRONG.replace(" ", "-") + "!!!",
        WRONG.replace("export", "ex\u200bpo\u00adrt").replace("Caddy", "Ca\u3164ddy\ufe0f"),
        WRONG.replace("e", "е").replace("o", "ο").replace("C", "С"),
        WRONG.upper().replace("N", "Ν").replace("H", "Н"),
        WRONG.replace("9090", "９O９O").replace("Caddy", "𝐂𝐚𝐝𝐝𝐲"),
        WRONG.replace("export", "éxpört"),
    ],
)
def test_no_disguise_gets_past_a_tombstone(memory, disguise):
    memory.reject(text=WRONG, yes=True)
    assert memory.remember(disguise).status == "refused"


@pytest.mark.parametrize(
    ("wrong", "other"),
    [
        (WRONG, WRONG.replace("9090", "9091")),
        (WRONG, "Port 9090 is where the export service listens"),
        ("It listens on port 80", "It listens on port 8080"),
        ("Retries must be > 3", "Retries must be < 3"),
        ("The offset is -5", "The offset is 5"),
        ("Use Redis for jobs", "Never use Redis for jobs, it loses data"),
        ("We need version 1.2", "We need version 12"),
        ("The core is written in C", "The core is written in C++"),
    ],
)
def test_another_value_or_a_paraphrase_gets_through(memory, wrong, other):
    memory.reject(text=wrong, yes=True)
    assert memory.remember(other).status == "stored"
    assert memory.remember(wrong).status == "refused"


def test_values_in_other_scripts_match_in_any_case_and_inside_unspaced_text(memory):
    for wrong, again in (
        ("Η βάση είναι νέα", "Η ΒΑΣΗ ΕΙΝΑΙ ΝΕΑ"),
        ("缓存使用内存", "我们的缓存使用内存存储"),
    ):
        memory.reject(text=wrong, yes=True)
        assert memory.remember(again).status == "refused"


def test_the_normal_form_never_changes():
    """Stored tombstones are keyed by the normal form, so a change would stop them from matching."""
    assert value_of("Jоbs run on C++ 1.2, Émile", "salt") == (23, "c4aa03e91cdf2ff3949fea7f08b9906f")


def test_superseding_restating_and_corroborating_launder_nothing(rejected, memory):
    newer = memory.remember("The export service was given another port", supersedes=rejected).id
    assert memory.remember(WRONG, supersedes=newer, yes=True).status == "refused"
    for name in "abc":
        Session(name).say(f"Remember: {WRONG}.", f"Confirmed. {WRONG}").fire()
    assert cli("forget", rejected, "--undo", "--yes").status == 1
    assert cli("review", "approve", rejected, "--yes").status == 1
    assert is_out()
    assert memory.review() == []


def test_raw_turns_keep_a_rejected_value_but_never_reach_a_prompt(rejected, memory):
    Session("s").say(f"By the way, {WRONG}.").fire()
    memory.import_transcripts()
    assert is_out() is True
    assert len(files_holding("by the way")) > 0
    assert WRONG not in "".join(texts(memory.search(ASK, history=True)))


def test_a_tombstone_outlives_pruning_rebuilding_and_merging(rejected, memory, home):
    memory.compact(yes=True)
    memory.gc(grace=0)
    memory.index(rebuild=True)
    with Memory("other") as other:
        other.remember("Something else")
        other.merge_projects("shop", "other")
        assert other.remember(WRONG).status == "refused"
    assert files_holding("listens on port", home / "vault/.afterword/journal") == []
    assert is_out()


def test_a_tombstone_stops_at_its_project(rejected):
    with Memory("other") as other:
        assert other.remember(WRONG).status == "stored"


def test_a_turn_can_be_rejected_and_a_longer_memory_loses_only_that_passage(memory):
    import_events(memory, [{"text": WRONG}])
    (turn,) = memory.search(ASK).hits
    long = memory.remember(f"# Export\n\n{WRONG}\n\n# A\n\nOne\n\n# B\n\nTwo\n\n# Import\n\n{TWIN}").id
    assert memory.reject(turn.id, yes=True).conflicts == (long,)
    assert is_out()


def test_a_person_can_reject_in_the_file(memory):
    path = Path(memory.remember(WRONG).path)
    path.write_text(path.read_text().replace("asserted", "rejected"))
    assert memory.list() == []
    assert memory.remember(f"Note: {WRONG}").status == "refused"


@pytest.mark.parametrize("by_text", [True, False])
def test_only_a_person_lifts_a_tombstone_and_on_the_record(rejected, memory, by_text):
    which = ["--text", WRONG.upper()] if by_text else [rejected]
    with as_agent():
        assert "only a person" in cli("lift", *which, "--yes").err
    assert cli("lift", *which).status == 1
    assert memory.remember(WRONG).status == "refused"
    assert cli("lift", *which, "--yes").status == 0
    import_events(memory, [{"text": f"{WRONG} these days"}])
    assert "these days" in handed(ASK)
    assert memory.remember(WRONG).id == rejected
    assert WRONG in handed(ASK)
    assert [(each.ids, each.for_person) for each in memory.log() if each.op == "lift"] == [([rejected], True)]


def test_capturing_a_turn_hashes_no_more_for_many_long_tombstones_than_for_one(monkeypatch, tmp_path):
    hashed, digester = [], values._digester
    monkeypatch.setattr(
        values, "_digester", lambda salt: lambda form: hashed.append(form) or digester(salt)(form)
    )

    def hashes_with(count):
        barred = [f"Secret number {number} is {'very ' * number}well kept" for number in range(count)]
        with Memory("shop", home=tmp_path / str(count)) as memory:
            memory.remember(TWIN)
            for text in barred:
                memory.erase(text=text, everywhere=False, yes=True)
            hashed.clear()
            turns = [" ".join(f"w{number * number}" for number in range(300)), f"Well, {barred[-1]}!"]
            assert import_events(memory, [{"text": each, "session": "s"} for each in turns]).imported == 1
        return len(hashed)

    assert hashes_with(30) < 1.5 * hashes_with(1)


def test_a_tombstone_that_has_no_start_still_bars_its_value(memory, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr("afterword.gate.tombstones.start_of", lambda text, salt: "")
        memory.reject(text=WRONG, yes=True)
    memory.reject(text=TWIN, yes=True)
    for text in (WRONG, TWIN):
        assert memory.remember(f"As we said: {text}, for now").status == "refused"
