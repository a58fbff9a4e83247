"""Talking to the real hosts from a test."""

import json
import os
import shutil
import subprocess

from rig.run_host import run
from support import BIN, ROOT

HOSTS = ROOT / ".dev" / "hosts" / "node_modules" / ".bin"
NODE = shutil.which("node")


def host_environment():
    path = [HOSTS, BIN, os.path.dirname(NODE), "/usr/bin", "/bin"]
    kept = {name: os.environ[name] for name in ("HOME", "HF_HUB_CACHE", "AFTERWORD_HOOK_SECONDS")}
    return kept | {"PATH": os.pathsep.join(map(str, path))}


def approve_codex_hooks():
    """What choosing to trust them in Codex's own review does."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    offline = ["unshare", "-n" if os.geteuid() == 0 else "-rn"]
    with subprocess.Popen(
        [*offline, "codex", "app-server"], env=host_environment(), text=True, **pipes
    ) as server:

        def call(method, params):
            print(
                json.dumps({"id": method, "method": method, "params": params}), file=server.stdin, flush=True
            )
            return next(reply for reply in map(json.loads, server.stdout) if reply.get("id") == method)[
                "result"
            ]

        call("initialize", {"clientInfo": {"name": "test", "version": "1"}})
        listed = call("hooks/list", {"cwds": [os.getcwd()]})["data"][0]
        assert listed["hooks"] and not listed["warnings"]
        trust = {hook["key"]: {"trusted_hash": hook["currentHash"]} for hook in listed["hooks"]}
        call(
            "config/batchWrite",
            {"edits": [{"keyPath": "hooks.state", "mergeStrategy": "upsert", "value": trust}]},
        )


def session_in(host, prompt, turns=({"text": "Understood."},), cwd=".", args=(), resume=None, **more):
    env = host_environment() | more
    # The scripted model answers at once, so Codex must be told to wait for the MCP server to start.
    flags = ["-m", "gpt-5.5", "-c", "mcp_servers.afterword.required=true", *args] if host == "codex" else args
    place = {"home": env["HOME"], "cwd": cwd, "path": env["PATH"]}
    result = run(host, prompt, list(turns), **place, env=env, args=flags, resume=resume)
    assert result["returncode"] == 0, result["stderr"] + result["stdout"]
    assert not result["unused_turns"]
    return result


def converse(*arguments, **options):
    """Everything that the host sent to the model in its last request."""
    return json.dumps(session_in(*arguments, **options)["requests"][-1]["body"])


def tool_call(host, name, **arguments):
    if host == "claude":
        return {"tool": f"mcp__afterword__{name}", "input": arguments}
    return {"tool": name, "namespace": "mcp__afterword", "input": arguments}
