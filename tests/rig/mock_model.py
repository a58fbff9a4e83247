"""A scripted model on loopback: Anthropic Messages, OpenAI Responses and Chat Completions, and Gemini.

A script is a list of turns, each a dict:

    {"text": "done"}                                  a final answer
    {"tool": "Bash", "input": {"command": "ls"}}      one tool call

Optional keys:

    "when"       use this turn only for a request whose JSON body has this text
    "namespace"  Responses only: the namespace of the tool (MCP, sub-agents)
    "tokens"     input tokens to report (a large number forces auto-compaction)
    "delay"      seconds to wait before answering
    "status"     answer with this HTTP error instead

On the Responses API a string "input" makes a free-form (custom) tool call.
Each request takes the first unused turn that fits. A turn without "when" fits
only requests that offer tools, so side requests (titles, summaries) do not eat
the script. When no turn fits, the answer is the text "ok".
"""

import json
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ROUTES = ("messages", "responses", "completions", "generateContent", "streamGenerateContent")


def _id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:20]}"


def anthropic_message(turn, body):
    if "tool" in turn:
        block = {"type": "tool_use", "id": _id("toolu"), "name": turn["tool"], "input": turn.get("input", {})}
    else:
        block = {"type": "text", "text": turn["text"]}
    return {
        "id": _id("msg"),
        "type": "message",
        "role": "assistant",
        "model": body.get("model"),
        "content": [block],
        "stop_reason": "tool_use" if "tool" in turn else "end_turn",
        "stop_sequence": None,
        "usage": {"input_tokens": turn.get("tokens", 100), "output_tokens": 10},
    }


def anthropic_events(turn, body):
    message = anthropic_message(turn, body)
    block = message["content"][0]
    if "tool" in turn:
        empty = {**block, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
    else:
        empty = {**block, "text": ""}
        delta = {"type": "text_delta", "text": block["text"]}
    return [
        {"type": "message_start", "message": {**message, "content": [], "stop_reason": None}},
        {"type": "content_block_start", "index": 0, "content_block": empty},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {
            "type": "message_delta",
            "usage": message["usage"],
            "delta": {"stop_reason": message["stop_reason"], "stop_sequence": None},
        },
        {"type": "message_stop"},
    ]


def responses_events(turn, body):
    if "tool" not in turn:
        item = {
            "type": "message",
            "id": _id("msg"),
            "role": "assistant",
            "content": [{"type": "output_text", "text": turn["text"], "annotations": []}],
        }
    elif isinstance(turn.get("input"), str):
        item = {
            "type": "custom_tool_call",
            "id": _id("ctc"),
            "call_id": _id("call"),
            "name": turn["tool"],
            "input": turn["input"],
        }
    else:
        item = {
            "type": "function_call",
            "id": _id("fc"),
            "call_id": _id("call"),
            "name": turn["tool"],
            "arguments": json.dumps(turn.get("input", {})),
        }
    if "namespace" in turn:
        item["namespace"] = turn["namespace"]
    tokens = turn.get("tokens", 100)
    usage = {"input_tokens": tokens, "output_tokens": 10, "total_tokens": tokens + 10}
    response = {"id": _id("resp"), "object": "response", "model": body.get("model")}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {
            "type": "response.completed",
            "response": {**response, "status": "completed", "output": [item], "usage": usage},
        },
    ]


def chat_completion(turn, body):
    message = {"role": "assistant", "content": turn.get("text")}
    if "tool" in turn:
        function = {"name": turn["tool"], "arguments": json.dumps(turn.get("input", {}))}
        message["tool_calls"] = [{"index": 0, "id": _id("call"), "type": "function", "function": function}]
    kind, key = ("chat.completion.chunk", "delta") if body.get("stream") else ("chat.completion", "message")
    tokens = turn.get("tokens", 100)
    return {
        "id": _id("chatcmpl"),
        "object": kind,
        "created": int(time.time()),
        "model": body.get("model"),
        "choices": [{"index": 0, key: message, "finish_reason": "tool_calls" if "tool" in turn else "stop"}],
        "usage": {"prompt_tokens": tokens, "completion_tokens": 10, "total_tokens": tokens + 10},
    }


def gemini_content(turn):
    if "tool" in turn:
        part = {"functionCall": {"name": turn["tool"], "args": turn.get("input", {})}}
    else:
        part = {"text": turn["text"]}
    tokens = turn.get("tokens", 100)
    usage = {"promptTokenCount": tokens, "candidatesTokenCount": 10, "totalTokenCount": tokens + 10}
    return {
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": usage,
    }


def offers_tools(body):
    """Newer Codex models receive their tools as an input item, not under "tools"."""
    items = body.get("input")
    return bool(body.get("tools")) or (isinstance(items, list) and any(i.get("tools") for i in items))


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def send(self, status, content_type, text):
        data = text.encode()
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def send_json(self, value, status=200):
        self.send(status, "application/json", json.dumps(value))

    def send_events(self, events):
        self.send(
            200,
            "text/event-stream",
            "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events),
        )

    def send_data(self, *lines):
        self.send(200, "text/event-stream", "".join(f"data: {line}\n\n" for line in lines))

    def do_GET(self):
        self.server.record(self.command, self.path, None, None)
        self.send(404, "text/plain", "")

    do_HEAD = do_GET

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        route = self.path.split("?")[0].rsplit("/", 1)[-1].rsplit(":", 1)[-1]
        turn = self.server.next_turn(body) if route in ROUTES else None
        self.server.record("POST", self.path, body, turn)
        if route == "count_tokens":
            self.send_json({"input_tokens": len(json.dumps(body)) // 4})
            return
        if turn is None:
            self.send_json({}, 404)
            return
        time.sleep(turn.get("delay", 0))
        if "status" in turn:
            error = {"type": "invalid_request_error", "message": "scripted error"}
            self.send_json({"type": "error", "error": error}, turn["status"])
        elif route == "responses":
            self.send_events(responses_events(turn, body))
        elif route == "streamGenerateContent":
            self.send_data(json.dumps(gemini_content(turn)))
        elif route == "generateContent":
            self.send_json(gemini_content(turn))
        elif route == "completions" and body.get("stream"):
            self.send_data(json.dumps(chat_completion(turn, body)), "[DONE]")
        elif route == "completions":
            self.send_json(chat_completion(turn, body))
        elif body.get("stream"):
            self.send_events(anthropic_events(turn, body))
        else:
            self.send_json(anthropic_message(turn, body))


class MockModel(ThreadingHTTPServer):
    """Use as a context manager; see .url, .requests and .turns (those still unused)."""

    def __init__(self, turns, log_path=None, port=0, handler=Handler):
        super().__init__(("127.0.0.1", port), handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.turns = list(turns)
        self.requests = []
        self.log_path = log_path
        self._lock = threading.Lock()

    def next_turn(self, body):
        text = json.dumps(body, ensure_ascii=False)
        with self._lock:
            for index, turn in enumerate(self.turns):
                if turn["when"] in text if "when" in turn else offers_tools(body):
                    return self.turns.pop(index)
        return {"text": "ok"}

    def record(self, method, path, body, turn):
        entry = {"time": time.time(), "method": method, "path": path, "body": body, "turn": turn}
        with self._lock:
            self.requests.append(entry)
            if self.log_path:
                with open(self.log_path, "a", encoding="utf-8") as log:
                    log.write(json.dumps(entry) + "\n")

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *exc):
        self.shutdown()
        self.server_close()
