"""The ways in which real servers and models differ from OpenAI's plain case."""

import json
from pathlib import Path

import pytest

from scripted import Raw, completion, finished
from support import cli, files_holding, later

GOOD = {"summary": "The invoice export was repaired."}
ANSWER = json.dumps(GOOD)


@pytest.fixture
def ended(session):
    session.say("Repair the invoice export", "Done. Now commit the next step.").fire()


@pytest.fixture
def long_session(session):
    for number in range(40):
        session.say(f"Repair export {number}. " + "It has to be done by the end of the day, so go on. " * 12)
    session.fire()


def serve(model, reply):
    """Answer each request for a summary with a function of its whole body."""
    model.answers["summary"] = lambda _: reply(model.requests[-1]["body"])


def rejection(message, status=400):
    return Raw(status, json.dumps({"error": {"message": message}}))


def limits(model):
    return [each["body"]["max_tokens"] for each in model.requests]


def summarize():
    return cli("learn", "summarize")


def meter():
    return cli("learn", "status", "--json").json["model"]


def test_thinking_is_turned_off(model, ended):
    serve(model, lambda body: GOOD if body.get("reasoning_effort") == "none" else finished("", "length"))
    assert summarize().status == 0
    assert len(model.requests) == 1


@pytest.mark.parametrize(
    "reply",
    [
        rejection("Unrecognized request argument supplied: reasoning_effort"),
        rejection("Reasoning is mandatory for this endpoint and cannot be disabled."),
        rejection("Extra inputs are not permitted", 422),
    ],
)
def test_a_server_that_cannot_turn_thinking_off_still_gets_the_schema(model, ended, reply):
    serve(model, lambda body: reply if "reasoning_effort" in body else GOOD)
    assert summarize().status == 0
    assert model.requests[-1]["body"]["response_format"]["type"] == "json_schema"


@pytest.mark.parametrize("partial", [None, "", "<think>First I", "First I", '{"summary": "The inv'])
def test_a_cut_off_answer_is_asked_for_again_with_a_higher_limit(model, ended, partial):
    serve(model, lambda body: GOOD if body["max_tokens"] > 5000 else finished(partial, "length"))
    assert summarize().status == 0
    assert limits(model) == [800, 4000, 16000]


def test_an_answer_that_took_a_higher_limit_is_replayed(model):
    Path("notes.md").write_text("Jobs run on Postgres.")
    model.answers["distil"] = lambda _: {"claims": []} if model.requests[1:] else finished("", "length")
    cli("learn", "distil", "notes.md")
    assert cli("learn", "distil", "notes.md", "--json").json["replayed"] == 1


def test_an_answer_that_is_always_cut_off_names_the_cause(model, ended):
    model.answers["summary"] = finished("", "length")
    assert "cut off at 16,000 tokens" in summarize().err


def test_the_limit_is_raised_only_within_the_cap(model, ended, monkeypatch):
    monkeypatch.setenv("AFTERWORD_MODEL_TOKENS", "4000")
    model.answers["summary"] = finished("", "length")
    assert "Raise `model_tokens`" in summarize().err
    assert len(model.requests) == 2
    assert meter()["tokens"] <= 4000


def test_an_answer_that_runs_on_is_given_no_higher_limit(model, ended):
    model.answers["summary"] = finished('{"summary": "' + "and so on " * 1000, "length")
    assert "ran on" in summarize().err
    assert len(model.requests) == 1


def test_a_whole_answer_is_kept_though_padding_reached_the_limit(model, ended):
    model.answers["summary"] = finished(ANSWER + "\n" * 700, "length")
    assert summarize().status == 0
    assert len(model.requests) == 1


def test_a_limit_of_the_server_is_not_taken_for_a_small_context(model, long_session):
    model.answers["summary"] = finished('{"summary": "The', "length", 7200, 300)
    assert "the server's own limit" in summarize().err
    cli("learn", "run")
    assert model.asked("summary")[1] == model.asked("summary")[0]


def size(body):
    return sum(len(each["content"]) for each in body["messages"]) // 4


TOO_LONG = {
    "cut to the context": finished(ANSWER, "stop", 4096, 20),
    "cut to an unusual size": finished(ANSWER, "stop", 3000, 20),
    "no room to answer": finished('{"summ', "length", 7165, 3),
    "llama.cpp": rejection("request (7000 tokens) exceeds the available context size (4096 tokens)"),
    "OpenAI": rejection("This model's maximum context length is 4096 tokens."),
    "a proxy": Raw(413, "Payload Too Large"),
}


@pytest.mark.heavy
@pytest.mark.parametrize("case", TOO_LONG)
def test_a_small_context_is_named_and_then_sent_every_turn_in_smaller_parts(model, long_session, case):
    serve(
        model, lambda body: TOO_LONG[case] if size(body) > 4096 else finished(ANSWER, "stop", size(body), 20)
    )
    assert "OLLAMA_CONTEXT_LENGTH" in summarize().err
    assert files_holding(GOOD["summary"]) == []
    assert cli("learn", "run").status == 0
    assert files_holding(GOOD["summary"]) != []
    assert sum(len(message["new_turns"]) for message in model.asked("summary")[1:]) == 80


@pytest.mark.parametrize("change", ["a week passes", "another model"])
def test_a_small_context_is_not_assumed_for_ever(model, long_session, monkeypatch, change):
    model.answers["summary"] = TOO_LONG["cut to the context"]
    summarize()
    model.answers["summary"] = GOOD
    if change == "another model":
        monkeypatch.setenv("AFTERWORD_MODEL", "larger")
    with later(days=8 if change == "a week passes" else 0):
        cli("learn", "run")
    assert model.asked("summary")[1] == model.asked("summary")[0]


@pytest.mark.parametrize("read", [5, 7200])
def test_a_cached_prompt_or_a_thrifty_tokeniser_is_not_taken_for_truncation(model, long_session, read):
    model.answers["summary"] = finished(ANSWER, "stop", read, 20)
    assert summarize().status == 0


def test_the_model_is_shown_the_schema(model, ended):
    summarize()
    assert '"properties":{"summary":{"type":"string"}}' in model.requests[0]["body"]["messages"][0]["content"]


@pytest.mark.parametrize(
    ("taken", "complaint"),
    [
        ("json_object", "This response_format type is unavailable now"),
        ("json_object", "Bad request"),
        (None, "response_format is not supported"),
    ],
)
def test_a_server_that_takes_no_schema_is_asked_more_plainly(model, ended, taken, complaint):
    serve(
        model,
        lambda body: GOOD if body.get("response_format", {}).get("type") == taken else rejection(complaint),
    )
    assert summarize().status == 0


def test_a_rejection_that_nothing_cures_is_reported_without_the_key(model, ended, monkeypatch):
    monkeypatch.setenv("AFTERWORD_MODEL_KEY", "open-sesame")
    model.answers["summary"] = rejection("open-sesame may not ask this")
    assert "(the key may not ask this)" in summarize().err
    assert len(model.requests) == 3


@pytest.mark.parametrize(
    ("body", "said", "pauses"),
    [
        ({"error": {"code": 429, "message": "Slow down"}}, "429 (Slow down)", True),
        ({"error": {"code": "401", "message": "Who?"}}, "401 (Who?). Check `model_key`", True),
        ({"error": {"code": 400, "message": "Flagged"}}, "400 (Flagged)", False),
        ({"error": {"code": "server_error", "message": "Broke"}}, "502 (Broke)", True),
        ({"error": "Out of memory"}, "502 (Out of memory)", True),
        (
            {"choices": [{"message": {"content": "{"}, "error": {"code": 503, "message": "Gone"}}]},
            "503 (Gone)",
            True,
        ),
        (
            {"choices": [{"message": {"content": "{"}, "finish_reason": "error"}]},
            "while it was answering",
            True,
        ),
    ],
)
def test_an_error_with_status_200_counts_as_its_own_status(model, ended, body, said, pauses):
    model.answers["summary"] = Raw(200, json.dumps(body))
    assert said in summarize().err
    assert bool(meter()["paused_until"]) == pauses


@pytest.mark.parametrize("error", [None, {}, ""])
def test_an_empty_error_beside_an_answer_is_no_error(model, ended, error):
    model.answers["summary"] = Raw(
        200, json.dumps({"error": error, "choices": [{"message": {"content": ANSWER}}]})
    )
    assert summarize().status == 0


@pytest.mark.parametrize(
    "thinking",
    [
        "Let me see.\n</think>\n\n",
        '{"summary": "A first draft of it."} No.</think>',
        "I end with </think>, so.</think>",
        "<thinking>hm</thinking>",
        "[THINK]hm[/THINK]",
    ],
)
def test_the_answer_is_what_follows_the_thinking(model, ended, memory, thinking):
    model.answers["summary"] = completion(thinking + ANSWER)
    summarize()
    assert GOOD["summary"] in memory.list(kind="summary")[0].text


@pytest.mark.parametrize("thinking", ["", "hm</think>"])
def test_an_answer_may_quote_the_closing_tag(model, ended, thinking):
    model.answers["summary"] = completion(
        thinking + json.dumps({"summary": "The parser now drops </think> tags."})
    )
    assert summarize().status == 0


def test_a_proxy_that_cannot_be_used_pauses_the_queue(model, ended, monkeypatch):
    # 127.1 is loopback, but is not one of the names that skip the proxy.
    monkeypatch.setenv("AFTERWORD_MODEL_URL", model.url.replace("127.0.0.1", "127.1"))
    monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{model.server_port}")
    assert "such as ALL_PROXY" in summarize().err
    assert meter()["paused_until"]
