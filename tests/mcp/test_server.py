import json
import subprocess

import pytest

from afterword import Memory
from afterword.core.text import count_tokens

from support import BIN, FACT, QUESTION, texts


class Client:
    def __init__(self, process):
        self.process = process
        hello = {
            "protocolVersion": "2025-06-18",
            "capabilities": {},
            "clientInfo": {"name": "t", "version": "1"},
        }
        self.instructions = self.request("initialize", **hello)["instructions"]
        self.send(method="notifications/initialized")

    def send(self, **message):
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self.process.stdin, flush=True)

    def request(self, method, **params):
        self.send(id=1, method=method, params=params)
        return json.loads(self.process.stdout.readline())["result"]

    def call(self, tool, **arguments):
        result = self.request("tools/call", name=tool, arguments=arguments)
        text = result["content"][0]["text"]
        return f"error: {text}" if result.get("isError") else json.loads(text)


@pytest.fixture
def client():
    argv = [BIN / "afterword", "mcp", "--project", "Storefront"]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        yield Client(process)
        process.stdin.close()
        assert process.wait(60) == 0


@pytest.mark.heavy
def test_the_tools_are_few_cheap_and_honestly_annotated(client):
    tools = client.request("tools/list")["tools"]
    read_only = {tool["name"]: tool["annotations"]["readOnlyHint"] for tool in tools}
    assert {name for name in read_only if read_only[name]} == {
        "search",
        "get",
        "resume",
        "tried",
        "why",
        "recall_observations",
    }
    assert {name for name in read_only if not read_only[name]} == {"remember", "link", "checkpoint", "distil"}
    schemas = {tool["name"]: tool["inputSchema"]["properties"] for tool in tools}
    assert all({"recall_id", "cited_memory_ids"} <= schemas[name].keys() for name in ("remember", "link"))
    assert count_tokens(json.dumps(tools) + client.instructions) <= 1500
    assert all(f"Call {tool}" in client.instructions[:250] for tool in ("search", "remember"))


@pytest.mark.heavy
def test_an_agent_remembers_finds_reads_and_links(client):
    first, second = (
        client.call("remember", text=FACT, kind="fact"),
        client.call("remember", text="long " * 2000),
    )
    (hit,) = client.call("search", query=QUESTION)["hits"]
    assert hit["id"] == first["id"]
    assert hit["text"] == FACT
    assert hit["trust"] == "asserted"
    assert hit["author"] == "agent"
    client.call("link", source=first["id"], target=second["id"])
    assert client.call("get", id=first["id"])["links"] == [second["id"]]
    page = client.call("get", id=second["id"])
    assert (
        page["text"] + client.call("get", id=second["id"], offset=page["next_offset"])["text"]
        == ("long " * 2000).strip()
    )
    with Memory("storefront") as memory:
        assert texts(memory.search(QUESTION)) == [FACT]
        memory.forget(first["id"])
    assert client.call("search", query=QUESTION)["hits"] == []
    assert "error" in client.call("get", id=first["id"])


@pytest.mark.heavy
def test_a_bad_call_is_an_error_that_names_its_cause(client):
    with Memory("other") as other:
        foreign = other.remember(FACT).id
    assert "in this project" in client.call("get", id=foreign)
    assert "unknown field `project`" in client.call("search", query=QUESTION, project="other")
    assert "unknown field `trust`" in client.call("remember", text=FACT, trust="verified")
    assert "missing required field `query`" in client.call("search")
    assert "over the limit" in client.call("remember", text="x" * 1_000_001)
    assert "no tool" in client.call("erase")
    assert client.call("search", query=QUESTION)["hits"] == []


@pytest.mark.heavy
def test_work_is_handed_over_through_the_tools(client):
    saved = client.call(
        "checkpoint", task="Speed up exports", failed=["A thread pool: the GIL"], next="Stream rows"
    )
    assert saved["status"] == "stored"
    assert "Next: Stream rows" in client.call("resume")["text"]
    assert [hit["id"] for hit in client.call("tried", approach="use a thread pool")["hits"]] == [saved["id"]]
