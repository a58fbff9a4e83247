import json
import sys
from contextlib import suppress
from pathlib import Path

import msgspec
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from afterword.core.errors import BadInput
from afterword.llm import endpoint, programs, recordings
from afterword.llm.seams import Fault, Nonsense, Seam, Unavailable

from support import fuzzing

pytestmark = pytest.mark.heavy


class Answer(msgspec.Struct):
    text: str
    more: list[str] = []


SEAM = Seam("test", "", Answer, 10)
NAMES = """text more choices message content refusal usage prompt_tokens input_tokens result is_error
type item structured_output error key seam answer version code finish_reason"""
strings = st.sampled_from(["\ud800", "\u2028", "\0", "turn.completed"]) | st.text(max_size=4)
leaves = st.none() | st.booleans() | st.sampled_from([1, -5, 10**30]) | st.floats() | strings


def objects_of(values):
    return st.dictionaries(st.sampled_from(NAMES.split()), values, max_size=4)


values = st.recursive(leaves, lambda inner: st.lists(inner, max_size=2) | objects_of(inner), max_leaves=6)
printed = objects_of(values).map(json.dumps) | st.text(max_size=8)
DEEP = "[" * 100_000


def check_response(get):
    """Assert that a call's answer or fault has a token count and a text that can be stored."""
    try:
        text, tokens, *_ = get()
    except Fault as fault:
        text, tokens = str(fault), fault.tokens
    assert tokens is None or 0 <= tokens < sys.maxsize
    assert text is None or text.encode().decode() == text


@fuzzing(60)
@given(
    st.text(),
    st.sampled_from(["{}", "```json\n{}\n```", "```JSON\n{}```", " <think>hm</think>\n```\n{}\n```"]),
)
@example("</think>```", "{}")
def test_an_answer_is_read_through_its_wrapping_and_cleaned(text, wrapping):
    given = wrapping.format(json.dumps({"text": text, "more": [text]}))
    assert SEAM.parse(given, str.upper) == Answer(text.upper(), [text.upper()])


@fuzzing(60)
@given(printed | strings)
@example('{"text": "", "other": ' + DEEP)
def test_any_other_answer_is_nonsense(text):
    with suppress(Nonsense):
        assert SEAM.parse(text, str).text == json.loads(text)["text"]


@fuzzing(60)
@given(st.sampled_from([200, 200, 400, 429]), printed)
@example(200, DEEP)
def test_any_reply_of_a_server_is_an_answer_or_a_fault(status, body):
    check_response(lambda: endpoint.response_in(endpoint.HttpReply(status, {}, body.encode())))


@pytest.mark.parametrize(
    ("value", "wait"),
    [
        ("90", 90),
        ("1e99", 86400),
        ("nan", None),
        ("soon", None),
        ("1 Jan 99999999999999999999 00:00:00 GMT", None),
        ("Wed, 01 Jan 2020 00:05:00 GMT", 300),
    ],
)
def test_a_wait_is_read_by_the_servers_own_clock(value, wait):
    headers = {"retry-after": value, "date": "Wed, 01 Jan 2020 00:00:00 GMT"}
    with pytest.raises(Unavailable) as raised:
        endpoint.response_in(endpoint.HttpReply(429, headers, b""))
    assert raised.value.wait == wait


def ask(name, out):
    output = programs.output_of(out, "")
    call = programs.Invocation(SEAM.request({}), [], Path.cwd(), {"HOME": str(Path.home())}, lambda _: output)
    return programs.PROGRAMS[name](call)


@fuzzing(60)
@given(st.sampled_from(["claude", "codex"]), st.lists(printed, max_size=2).map("\n".join))
@example("claude", '{"result": "\\ud800"}')
@example("codex", '{"error": "\\ud800"}')
@example("claude", json.dumps({"result": "", "usage": {"input_tokens": -5}}))
@example("claude", json.dumps({"result": "", "usage": {"input_tokens": 10**30}}))
def test_anything_that_a_host_prints_is_an_answer_or_a_fault(name, out):
    check_response(lambda: ask(name, out))


def test_a_line_separator_in_a_hosts_answer_ends_no_line():
    assert ask("claude", 'Updating…\n{"result": "one\u2028two"}\n').text == "one\u2028two"


@fuzzing(60)
@given(
    st.lists(
        printed | values.map(lambda answer: json.dumps({"key": "k", "seam": "s", "answer": answer})),
        max_size=2,
    )
)
@example(['{"key": "k", "seam": "s", "answer": "\\ud800"}'])
@example(['{"key": "\\ud800", "seam": "s", "answer": 1, "\\ud800": 2}'])
def test_a_file_of_recordings_can_be_replayed_or_its_fault_is_named(lines):
    (path := Path("recordings.jsonl")).write_bytes("\n".join(lines).encode())
    try:
        found = recordings.read_file(path)
    except BadInput as error:
        assert str(error).startswith(str(path))
    else:
        assert all(msgspec.json.encode(each.answer) for each in found.values())
