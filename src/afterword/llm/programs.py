"""The person's own `claude` or `codex`, asked one question with its tools, hooks and transcript off."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from afterword import wire
from afterword.llm.seams import Request, Response, Unavailable
from afterword.model.records import HOST_MARKS
from afterword.model.settings import Settings, read_toml, user_home
from afterword.model.text import one_line

OVERHEAD = 3000
"""Tokens that a host adds to a request, and that the cap must allow for."""
_CLAUDE_TOKENS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens")
_CODEX_FEATURES = ("hooks", "shell_tool", "view_image", "plugins", "apps", "goals", "sleep_tool",
                   "multi_agent", "image_generation")  # fmt: skip
_CODEX_SETTINGS = {
    "web_search": "disabled",
    "project_doc_max_bytes": 0,
    "approval_policy": "never",
    "skills.include_instructions": False,
    "agents.enabled": False,
    "include_permissions_instructions": False,
    "include_environment_context": False,
}


class _Call(NamedTuple):
    request: Request
    model: list[str]
    folder: Path
    env: Mapping[str, str]
    run: Callable[[list[str]], tuple[list[dict[str, Any]], str]]
    """Returns the JSON objects that the program printed, and all that it said."""


def ask(settings: Settings, env: Mapping[str, str], request: Request) -> Response:
    name, _, model = settings.model.partition(":")
    if not (program := shutil.which(name, path=env.get("PATH", ""))):
        raise Unavailable(f"{name} is not on the PATH. Install it, or set `model` to another.")
    env = {key: value for key, value in env.items() if key not in HOST_MARKS} | {wire.INSIDE: "1"}
    with tempfile.TemporaryDirectory(prefix="afterword-") as folder:

        def run(arguments: list[str]) -> tuple[list[dict[str, Any]], str]:
            out, err = _run([program, *arguments], request.message, folder, env, settings.model_seconds)
            return [each for each in map(_object, out.splitlines()) if each] or [_object(out)], out or err

        return PROGRAMS[name](_Call(request, ["--model", model] if model else [], Path(folder), env, run))


def _object(text: str) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(found := json.loads(text), dict):
            return found
    return {}


def _run(
    argv: list[str], message: str, folder: str, env: Mapping[str, str], seconds: float
) -> tuple[str, str]:
    pipe, hidden = subprocess.PIPE, getattr(subprocess, "CREATE_NO_WINDOW", 0)
    with subprocess.Popen(
        argv,
        stdin=pipe,
        stdout=pipe,
        stderr=pipe,
        cwd=folder,
        env=env,
        start_new_session=True,
        creationflags=hidden,
    ) as child:
        try:
            out, err = child.communicate(message.encode(), seconds)
        except BaseException as error:
            if os.name == "posix":
                os.killpg(child.pid, signal.SIGKILL)
            child.kill()
            raise TimeoutError if isinstance(error, subprocess.TimeoutExpired) else error from None
    return out.decode(errors="replace"), err.decode(errors="replace")


def _tokens(usage: object, names: tuple[str, ...]) -> int | None:
    counts = map(usage.get, names) if isinstance(usage, dict) else ()
    return sum(count for count in counts if isinstance(count, int)) or None


def _no_answer(name: str, said: object, tokens: int | None) -> Unavailable:
    return Unavailable(
        f"{name} gave no answer ({one_line(str(said), 120)}). Check that it runs and is logged in.",
        tokens=tokens,
    )


def _claude(call: _Call) -> Response:
    isolated = ["--safe-mode", "--strict-mcp-config", "--tools", "", "--no-session-persistence"]
    asked = ["--system-prompt", call.request.instructions, "--json-schema", json.dumps(call.request.schema)]
    (*_, result), said = call.run(["-p", *isolated, *asked, "--output-format", "json", *call.model])
    tokens = _tokens(result.get("usage"), _CLAUDE_TOKENS)
    if result.get("stop_reason") == "refusal":
        return Response(None, tokens)
    if not result or result.get("is_error"):
        raise _no_answer("claude", result.get("result") or said, tokens or (0 if said else None))
    answer = result.get("structured_output")
    return Response(json.dumps(answer) if answer else str(result.get("result") or ""), tokens)


def _inline(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{json.dumps(name)}={_inline(each)}" for name, each in value.items()) + "}"
    return json.dumps(value, default=str, ensure_ascii=False)


def _codex(call: _Call) -> Response:
    """Its own config is left out, as that starts MCP servers. Only the choice of model is carried over."""
    schema, instructions, answer = (
        call.folder / name for name in ("schema.json", "system.md", "answer.json")
    )
    schema.write_text(json.dumps(call.request.schema), encoding="utf-8")
    instructions.write_text(call.request.instructions, encoding="utf-8")
    own = read_toml(Path(call.env.get("CODEX_HOME") or user_home(call.env) / ".codex", "config.toml"))
    kept = ("model", "model_provider", "model_providers", "cli_auth_credentials_store", "analytics")
    settings = {name: own[name] for name in kept if name in own} | _CODEX_SETTINGS
    settings["model_instructions_file"] = str(instructions)
    argv = [
        "exec",
        "--json",
        "--ephemeral",
        "--skip-git-repo-check",
        "--ignore-user-config",
        "--ignore-rules",
    ]
    argv += [word for feature in _CODEX_FEATURES for word in ("--disable", feature)]
    argv += [word for name, value in settings.items() for word in ("-c", f"{name}={_inline(value)}")]
    (*earlier, last), said = call.run(
        [*argv, "-s", "read-only", *call.model, "--output-schema", str(schema), "-o", str(answer), "-"]
    )
    tokens = _tokens(last.get("usage"), ("input_tokens", "output_tokens"))
    if last.get("type") != "turn.completed" or not answer.exists():
        # A turn that fails reports no usage, but any item other than an error came from the model.
        items = (each.get("item") for each in (*earlier, last))
        began = any(isinstance(item, dict) and item.get("type") != "error" for item in items)
        cause = last.get("error") or last.get("message") or said
        raise _no_answer("codex", cause, tokens or (None if began or not said else 0))
    return Response(answer.read_text("utf-8", "replace"), tokens)


PROGRAMS: dict[str, Callable[[_Call], Response]] = {"claude": _claude, "codex": _codex}
