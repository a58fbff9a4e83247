"""A scripted model behind an OpenAI-compatible endpoint, on loopback."""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Raw:
    """A whole HTTP response."""

    status: int
    body: str = "{}"
    headers: dict = field(default_factory=dict)


def completion(content=None, **message):
    return Raw(200, json.dumps({"choices": [{"message": {"content": content, **message}}]}))


def finished(content, reason, read=0, written=0):
    """Return a completion that says why it ended, and how many tokens were read and written."""
    choice = {"message": {"content": content}, "finish_reason": reason}
    usage = {"prompt_tokens": read, "completion_tokens": written}
    return Raw(200, json.dumps({"choices": [choice], "usage": usage}))


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        instructions, message = (each["content"] for each in body["messages"])
        seam, message = json.loads(instructions.rpartition("\n")[2])["title"], json.loads(message)
        self.server.requests.append(
            {"seam": seam, "message": message, "body": body, "path": self.path, **self.headers}
        )
        answer = self.server.answers[seam]
        answer = answer(message) if callable(answer) else answer
        raw = answer if isinstance(answer, Raw) else completion(json.dumps(answer))
        self.send_response(raw.status)
        for name, value in raw.headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(raw.body.encode())


class Scripted(ThreadingHTTPServer):
    """`answers` has, for each seam, an answer or a function from the message to one."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.requests = f"http://127.0.0.1:{self.server_port}/v1", []
        self.answers = {
            "summary": {"summary": "The invoice export was repaired."},
            "mine": {"decisions": []},
            "wishes": {"groups": []},
        }
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def handle_error(self, request, client_address):
        """Print nothing when a client hangs up, since some tests make it do so."""

    def asked(self, seam):
        return [each["message"] for each in self.requests if each["seam"] == seam]
