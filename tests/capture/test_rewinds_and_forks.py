"""A turn that was taken back is not recalled, and one that forks repeat counts once."""

import json
import shutil
from pathlib import Path

import pytest

from rollouts import message, meta, notice, rollout
from support import Session, cli, files_holding, stored_events, texts, write_lines

DROPPED, KEPT = "Thumbnails are now stored in Redis", "Thumbnails are now stored on disk"
ASKED = "Where are the thumbnails stored now?"


class Linked(Session):
    """A session whose records name their parent, as real ones do. Set `tip` to rewind or to branch."""

    tip = None

    def add(self, type, content=None, **fields):
        super().add(type, content, **{"parentUuid": self.tip} | fields)
        self.tip = self.records()[-1]["uuid"]
        return self

    def at(self, tip):
        self.tip = tip
        return self

    def records(self):
        return [*map(json.loads, self.path.read_text().splitlines())]

    def fork(self, id):
        fork = Linked(id).at(self.tip)
        write_lines(fork.path, [each | {"sessionId": id} for each in self.records()])
        return fork


@pytest.fixture
def session():
    return Linked("first").say("Speed up the gallery", "Images are resized on upload")


def demoted(reason="rewound"):
    return [each["text"] for each in stored_events() if each.get("demoted") == reason]


def hits(memory, text):
    return [hit for hit in memory.search(text).hits if hit.text == text]


def test_a_turn_that_was_captured_and_then_rewound_is_no_longer_recalled(session):
    before = session.tip
    session.say("Cache the thumbnails", DROPPED).fire()
    assert DROPPED in Session("second").ask(ASKED)
    session.at(before).say("Write the thumbnails to disk", KEPT).fire()
    pack = Session("third").ask(ASKED)
    assert KEPT in pack
    assert DROPPED not in pack


def test_a_rewind_reaches_back_over_several_turns_and_their_calls(session):
    before = session.tip
    session.say("Cache them", DROPPED).fire()
    session.add("user", "Test it").run("make test").queue("enqueue", "Quickly").queue("remove").fire()
    session.at(before).add("system").say("Use the disk", KEPT).fire()
    assert demoted() == ["Cache them", DROPPED, "Test it", "make test", "Quickly"]


def test_a_rewind_to_the_very_start_takes_back_everything(session, memory):
    session.at(None).say("Use the disk", KEPT)
    memory.import_transcripts()
    assert demoted() == ["Speed up the gallery", "Images are resized on upload"]


def test_a_subagents_work_is_rewound_with_its_turn(session, memory):
    Session("first/subagents/agent-a0").add("assistant", "Resizing is slow", agentId="a0", sessionId="first")
    before = session.tip
    session.add("user", "Cache them")
    Session("first/subagents/agent-a1").add("assistant", DROPPED, agentId="a1", sessionId="first")
    session.at(before).say("Use the disk", KEPT)
    memory.import_transcripts()
    assert set(demoted()) == {"Cache them", DROPPED}


def parallel_calls(session):
    def use(id):
        block = {"type": "tool_use", "id": id, "name": "Bash", "input": {"command": f"make {id}"}}
        return session.add("assistant", [block]).tip

    def result(id):
        return session.add("user", [{"type": "tool_result", "tool_use_id": id, "content": ""}])

    first, _ = use("a"), use("b")
    result("b").at(first)
    result("a")


def compaction(session):
    session.at(None).add("system", subtype="compact_boundary").add("user", "So far", isCompactSummary=True)


def missing_record(session):
    session.at("never written")


def second_terminal(session):
    shared = session.tip
    one = session.say("Fix the header").tip
    session.at(shared).say("Fix the footer").fire()
    session.at(one)


@pytest.mark.parametrize("branch", [parallel_calls, compaction, missing_record, second_terminal])
def test_other_breaks_in_the_chain_are_no_rewind(session, branch):
    branch(session)
    before = session.say("Go on with the captions").tip
    session.add("user", "Cache them").at(before).say("Use the disk", KEPT).fire()
    assert demoted() == ["Cache them"]


def test_codex_rolls_back_whole_turns(memory):
    said = [("Speed it up", "Resized"), ("Cache them", DROPPED), ("Test it", "It passes")]
    turns = [each for asked, told in said for each in (message("user", asked), message("assistant", told))]
    rollout(
        "a", meta("a"), *turns, notice("thread_rolled_back", num_turns=2), message("user", "Use the disk")
    )
    memory.import_transcripts()
    assert demoted() == ["Cache them", DROPPED, "Test it", "It passes"]


def when(second):
    return f"2026-03-01T09:00:{second:02}Z"


def test_gemini_rewinds_to_before_a_message(memory):
    said = [("user", "Speed it up"), ("user", "Cache them"), ("gemini", DROPPED), ("user", "Use the disk")]
    *first, last = (
        {"id": f"m{n}", "timestamp": when(n), "type": type, "content": text}
        for n, (type, text) in enumerate(said)
    )
    head = {"sessionId": "g", "projectHash": "0"}
    memory.import_transcripts(write_lines("g.jsonl", [head, *first, {"$rewindTo": "m1"}, last]))
    assert demoted() == ["Cache them", DROPPED]


def pi_session(id, *said):
    """Write a pi transcript. Each of `said` is a pair: the index of its parent message, and its text."""
    entries = [
        {"type": "message", "id": f"m{n}", "parentId": None if parent is None else f"m{parent}"}
        | {"timestamp": when(n), "message": {"role": "user", "content": text}}
        for n, (parent, text) in enumerate(said)
    ]
    return write_lines(f"{id}.jsonl", [{"type": "session", "id": id, "cwd": str(Path.cwd())}, *entries])


def test_in_pi_a_branch_that_the_person_returns_to_counts_again(memory):
    said = [(None, "Speed it up"), (0, "Cache them"), (0, "Use the disk")]
    memory.import_transcripts(pi_session("p", *said))
    assert demoted() == ["Cache them"]
    memory.import_transcripts(pi_session("p", *said, (1, "Test the cache")))
    assert demoted() == ["Use the disk"]


def opencode_export(said, id="o", **session):
    messages = [
        {"info": {"id": f"{id}{n}", "role": "user", "time": {"created": 1772355600000 + n}}}
        | {"parts": [{"type": "text", "text": text}]}
        for n, text in said.items()
    ]
    info = {"id": id, "directory": str(Path.cwd()), **session}
    return write_lines(f"{id}.json", [{"info": info, "messages": messages}])


@pytest.mark.parametrize(
    ("said", "session", "gone"),
    [
        pytest.param({0: "Speed it up", 2: "Use the disk"}, {}, ["Cache them"], id="deleted"),
        pytest.param(
            {0: "Speed it up", 1: "Cache them"}, {"revert": {"messageID": "o1"}}, ["Cache them"], id="marked"
        ),
        pytest.param({0: "Speed it up"}, {}, [], id="an older export"),
    ],
)
def test_what_opencode_has_undone_is_rewound(memory, said, session, gone):
    memory.import_transcripts(opencode_export({0: "Speed it up", 1: "Cache them"}))
    memory.import_transcripts(opencode_export(said, **session))
    assert demoted() == gone


def test_what_hermes_has_undone_is_rewound_and_what_it_has_compacted_is_not(memory):
    said = {"Speed it up": (0, 1), "Cache them": (0, 0), "Use the disk": (1, 0)}
    messages = [
        {"role": "user", "content": text, "timestamp": when(n), "active": active, "compacted": compacted}
        for n, (text, (active, compacted)) in enumerate(said.items())
    ]
    export = {"id": "h", "cwd": str(Path.cwd()), "started_at": 0, "messages": messages}
    memory.import_transcripts(write_lines("h.jsonl", [export]))
    assert demoted() == ["Cache them"]


@pytest.fixture(params=["by hooks", "by import"])
def forked(request, session, memory):
    """Return a captured session that has three forks, whose names sort before and after its own."""
    session.say("Use the disk", KEPT)
    for each in (
        session,
        *(session.fork(id).say(f"Style the {id} page") for id in ("about", "blog", "help")),
    ):
        if request.param == "by hooks":
            each.fire()
    if request.param == "by import":
        memory.import_transcripts()
    return session


def holders(text):
    return {each["session"]: each.get("demoted") for each in stored_events() if each["text"] == text}


def test_a_turn_that_forks_repeat_counts_only_where_it_was_said(forked, memory):
    assert holders(KEPT) == {"first": None, "about": "copy", "blog": "copy", "help": "copy"}
    assert len(hits(memory, KEPT)) == 1


def test_what_a_fork_adds_is_its_own(forked, memory):
    assert "Style the blog page" in texts(memory.search("blog page"))


def test_forgetting_a_turn_holds_in_every_fork_even_a_later_one(forked, memory):
    memory.forget(hits(memory, KEPT)[0].id)
    forked.fork("cart").say("Style the cart").fire()
    assert hits(memory, KEPT) == []


def test_erasing_a_session_takes_its_copies_out_of_its_forks(forked, memory):
    assert cli("erase", "--session", "first", "--yes").status == 0
    memory.import_transcripts()
    assert files_holding("blog page")
    assert files_holding(KEPT) == []


def test_erasing_a_fork_leaves_the_others(forked):
    assert cli("erase", "--session", "blog", "--yes").status == 0
    assert holders(KEPT) == {"first": None, "about": "copy", "help": "copy"}


def said():
    return [each["text"] for each in stored_events()]


@pytest.mark.parametrize("way", ["hook", "import"])
def test_a_fork_made_after_its_parent_was_erased_brings_nothing_back(session, memory, way):
    session.run("make thumbnails").add("ai-title", aiTitle="A faster gallery", uuid=None).fire()
    memory.erase(session="first", yes=True)
    fork = session.fork("blog").say("Style the blog", "Styled")
    fork.fire() if way == "hook" else memory.import_transcripts()
    assert said() == ["Style the blog", "Styled"]


def test_a_fork_made_after_a_short_turn_was_erased_lacks_only_that_turn(session, memory):
    session.fire()
    memory.erase(stored_events()[0]["id"], yes=True)
    session.fork("blog").say("Speed up the gallery", "Again?").fire()
    assert said() == ["Images are resized on upload", "Speed up the gallery", "Again?", said()[0]]


def test_a_fork_lacks_what_was_said_in_its_parent_after_the_erasure(session, memory):
    session.fire()
    memory.erase(session="first", yes=True)
    session.say("Cache them", DROPPED).fire()
    session.fork("blog").say("Style the blog", "Styled").fire()
    assert said() == ["Style the blog", "Styled"]


def test_the_journal_alone_keeps_a_fork_out_on_another_machine(session, memory, home, monkeypatch):
    session.fire()
    memory.erase(session="first", yes=True)
    shutil.copytree(home / "vault", home.with_name("other") / "vault")
    monkeypatch.setenv("AFTERWORD_HOME", str(home.with_name("other")))
    session.fork("blog").say("Style the blog", "Styled").fire()
    assert said() == ["Style the blog", "Styled"]


def test_a_fork_is_whole_once_the_erasure_is_lifted(session, memory):
    session.fire()
    memory.erase(session="first", yes=True)
    memory.lift("first", yes=True)
    session.fork("blog").fire()
    assert said() == ["Speed up the gallery", "Images are resized on upload"]


def test_erasing_one_call_spares_the_other_calls_of_its_record(session, memory):
    calls = [{"type": "tool_use", "id": n, "name": "Bash", "input": {"command": f"make {n}"}} for n in "ab"]
    results = [{"type": "tool_result", "tool_use_id": n, "content": ""} for n in "ab"]
    session.add("assistant", calls).add("user", results).fire()
    memory.erase(stored_events()[-1]["id"], yes=True)
    session.fork("blog").fire()
    assert [each for each in said() if each.startswith("make")] == ["make a", "make a"]


def test_erasing_a_fork_spares_a_turn_that_it_rewound_and_its_parent_kept(session, memory):
    before = session.tip
    session.say("Use the disk", KEPT).fire()
    session.fork("blog").at(before).say("Style the blog").fire()
    memory.erase(session="blog", yes=True)
    assert holders(KEPT) == {"first": None}


def test_a_fork_that_keeps_only_the_times_of_erased_turns_lacks_them(memory):
    def write(id, *texts):
        turns = (
            {"type": "message", "timestamp": when(n), "message": {"role": "user", "content": text}}
            for n, text in enumerate(texts, 1)
        )
        header = {"type": "session", "version": 3, "id": id, "cwd": str(Path.cwd()), "timestamp": when(0)}
        write_lines(Path.home() / f".pi/agent/sessions/any/{id}.jsonl", [header, *turns])
        memory.import_transcripts()

    write("first", "Speed up the gallery")
    memory.erase(session="first", yes=True)
    write("blog", "Speed up the gallery", "Style the blog")
    assert said() == ["Style the blog"]


def test_a_turn_that_is_rewound_still_counts_in_a_fork_that_kept_it(session):
    before = session.tip
    session.say("Cache them", DROPPED).fire()
    session.fork("blog").say("Style the blog").fire()
    session.at(before).say("Use the disk", KEPT).fire()
    assert holders(DROPPED) == {"first": "rewound", "blog": None}


def test_the_same_words_said_again_in_another_session_are_no_copy(session):
    session.say("Use the disk", KEPT).fire()
    Linked("second").say("Use the disk", KEPT).fire()
    assert holders(KEPT) == {"first": None, "second": None}


def test_forks_in_pi_and_opencode_are_known_by_their_times(memory):
    memory.import_transcripts(pi_session("p", (None, "Speed it up")), opencode_export({0: "Cache them"}))
    forks = (
        pi_session("q", (None, "Speed it up"), (0, "More")),
        opencode_export({0: "Cache them", 1: "More"}, "f"),
    )
    memory.import_transcripts(*forks)
    assert holders("Speed it up") | holders("Cache them") == {"p": None, "q": "copy", "o": None, "f": "copy"}


def test_the_history_that_a_codex_fork_opens_with_is_a_copy(memory):
    later = {"timestamp": "2026-03-02T00:00:00Z"}
    rollout(
        "b",
        meta("b"),
        meta("a"),
        message("user", "Cache them"),
        message("user", "Use the disk") | later,
        step=0.001,
    )
    memory.import_transcripts()
    assert demoted("copy") == ["Cache them"]
    assert holders("Use the disk") == {"b": None}
