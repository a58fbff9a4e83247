"""Makes `1-secrets.zip`: a home in which the first release stored made-up secrets, with its transcripts.

Run it with that release's `src` (commit 2166af8) on PYTHONPATH.
"""

import json
import os
import shutil
import tempfile
import uuid
from pathlib import Path

from afterword import Memory

SECRET, OLD_SECRET, FILE_SECRET, CAUGHT = "Vx7mQ2rLp9", "Qz8rTw2Kd5", "Hn3Kd9Wq4z", "Jm5Tb8Vn1c"
LOGIN = f"For the registry, run docker login -u app -p {SECRET} first"
TURNS = [
    LOGIN,
    f"I tried {SECRET} and the push went through.",
    f"The cache takes password={CAUGHT} or else redis-cli -a {SECRET}",
    "Wrap it in <private> tags, then deploy on Friday.",
    f"Forgotten: the pooler has DB_PW={SECRET}",
    f"Erased: the mailer has SMTP_PW={SECRET} and password={CAUGHT}",
    "Erased: https://docs.google.com/document/d/1Hk4Tz9QwX2mVb7RcLp5NdYs8JfGa3UeK6oWi0BxZtMq/edit",
]
LONG_COMMAND = f"redis-cli -a {SECRET} mset {'shelf 1 ' * 80}"
PLAIN_EVENT = {"text": f"The queue has pwd={SECRET}", "session": "plain"}


def _transcript() -> str:
    call = [{"type": "tool_use", "id": "t1", "name": "Bash", "input": {"command": LONG_COMMAND}}]
    result = [
        {"type": "tool_result", "tool_use_id": "t1", "content": f"error: pwd={SECRET}", "is_error": True}
    ]
    said = [*(("user", text) for text in TURNS), ("assistant", call), ("user", result)]
    records = (
        {"type": role, "sessionId": "first", "cwd": "/shop", "uuid": str(uuid.uuid4())}
        | {"timestamp": f"2026-12-01T10:{minute:02}:07Z", "message": {"role": role, "content": content}}
        for minute, (role, content) in enumerate(said)
    )
    return "".join(f"{json.dumps(record)}\n" for record in records)


def _live(memory: Memory) -> None:
    Path("first.jsonl").write_text(_transcript())
    Path("plain.jsonl").write_text(f"{json.dumps(PLAIN_EVENT)}\n")
    memory.import_transcripts("first.jsonl")
    memory.import_events("plain.jsonl")
    for id, text in memory.query("SELECT id, text FROM events").rows:
        if text.startswith("Forgotten"):
            memory.forget(id)
        elif text.startswith("Erased"):
            memory.erase(id, yes=True)
    memory.remember(LOGIN)
    memory.remember(f"Globally, the proxy has PROXY_PW={SECRET}", everywhere=True)
    memory.forget(memory.remember(f"The old box had ROOT_PW={SECRET}").id)
    changed = memory.remember(f"DB_PW={OLD_SECRET} opens the warehouse").id
    memory.tag("before")
    memory.edit(changed, text="The warehouse now takes certificates")
    memory.branch("trial")
    memory.at("trial").remember(f"On trial, the broker has MQ_PW={SECRET}")
    Path("home/vault/projects/shop/mine.md").write_text(
        f"The kiosk has KIOSK_PW={FILE_SECRET} <private>and I dislike it</private>\n"
    )
    memory.search(LOGIN)
    memory.backup("backup.zip")


if __name__ == "__main__":
    target = Path(__file__).absolute().with_name("1-secrets")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(HOME=folder, AFTERWORD_HOME=f"{folder}/home", AFTERWORD_PROJECT="shop")
        os.environ.update(PATH=os.defpath, AFTERWORD_EMBEDDER="off", AFTERWORD_DAEMON="off")
        with Memory() as made:
            _live(made)
        shutil.rmtree("home/cache")
        Path("home/state/replica.json").unlink()
        shutil.make_archive(str(target), "zip", folder)
