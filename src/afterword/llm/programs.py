"""Asking the person's own `claude` or `codex` one question, with its tools, hooks and transcript off."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from afterword import wire
from afterword.core.records import HOST_MARKS
from afterword.core.settings import Settings, read_toml, user_home
from afterword.core.text import one_line, storable
from afterword.llm.seams import Request, Response, Unavailable, billed

OVERHEAD = 3000
"""Tokens that a host adds to a request, and that the cap must allow for."""
_CLAUDE_TOKENS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens")
_CODEX_ISOLATION = ("--ephemeral", "--skip-git-repo-check", "--ignore-user-config", "--ignore-rules")
_CODEX_KEPT = ("model", "model_provider", "model_providers", "openai_base_url", "chatgpt_base_url",
               "cli_auth_credentials_store", "forced_login_method", "forced_chatgpt_workspace_id",
               "analytics")  # fmt: skip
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


class Output(NamedTuple):
    objects: list[dict[str, Any]]
    """The JSON objects that a program printed, or one empty object if it printed none."""
    text: str
    """The program's standard output or, if that is empty, its standard error."""


class Invocation(NamedTuple):
    """What is needed to put one request to a program. `run` runs it with the given arguments."""

    request: Request
    model_flags: list[str]
    folder: Path
    env: Mapping[str, str]
    run: Callable[[list[str]], Output]


def ask(settings: Settings, env: Mapping[str, str], request: Request) -> Response:
    name, _, model = settings.model.partition(":")
    if not (program := shutil.which(name, path=env.get("PATH", ""))):
        raise Unavailable(f"{name} is not on the PATH. Install it, or set `model` to another.")
    env = {key: value for key, value in env.items() if key not in HOST_MARKS} | {wire.INSIDE: "1"}
    # Windows can't delete a folder that a straggling child still works in.
    with tempfile.TemporaryDirectory(prefix="afterword-", ignore_cleanup_errors=True) as folder:
        run = partial(_run, program, request.message, folder, env, settings.model_seconds)
        model_flags = ["--model", model] if model else []
        return PROGRAMS[name](Invocation(request, model_flags, Path(folder), env, run))


def output_of(out: str, err: str) -> Output:
    objects = [each for each in map(_object, out.split("\n")) if each]
    return Output(objects or [_object(out)], out or err)


def _object(text: str) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        found = json.loads(text)
        if isinstance(found, dict):
            return found
    return {}


def _run(
    program: str, message: str, folder: str, env: Mapping[str, str], seconds: float, arguments: list[str]
) -> Output:
    with subprocess.Popen(
        [program, *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        cwd=folder,
        env=env,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    ) as child:
        try:
            out, err = child.communicate(message.encode(), seconds)
        except BaseException as error:
            if sys.platform != "win32":
                with suppress(OSError):  # the child has just ended
                    os.killpg(child.pid, signal.SIGKILL)
            child.kill()
            if isinstance(error, subprocess.TimeoutExpired):
                raise TimeoutError from None
            raise
    return output_of(out.decode(errors="replace"), err.decode(errors="replace"))


def _tokens(usage: object, names: tuple[str, ...]) -> int | None:
    counts = map(usage.get, names) if isinstance(usage, dict) else ()
    return billed(sum(count for count in counts if isinstance(count, int)))


def _no_answer(name: str, said: object, tokens: int | None) -> Unavailable:
    cause = one_line(storable(str(said)), 120)
    reason = f"{name} gave no answer ({cause}). Check that it runs and is logged in."
    return Unavailable(reason, tokens=tokens)


def _claude(invocation: Invocation) -> Response:
    isolated = ["--safe-mode", "--strict-mcp-config", "--tools", "", "--no-session-persistence"]
    request = invocation.request
    asked = ["--system-prompt", request.instructions, "--json-schema", json.dumps(request.schema)]
    output = invocation.run(["-p", *isolated, *asked, "--output-format", "json", *invocation.model_flags])
    result = output.objects[-1]
    tokens = _tokens(result.get("usage"), _CLAUDE_TOKENS)
    if result.get("stop_reason") == "refusal":
        return Response(None, tokens)
    if not result or result.get("is_error"):
        cause = result.get("result") or output.text
        raise _no_answer("claude", cause, tokens or (0 if output.text else None))
    answer = result.get("structured_output")
    text = json.dumps(answer) if answer else storable(str(result.get("result") or ""))
    return Response(text, tokens, is_cut_off=result.get("stop_reason") == "max_tokens")


def _inline(value: object) -> str:
    """Return a value as inline TOML, for Codex's `-c` flag."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{json.dumps(name)}={_inline(each)}" for name, each in value.items()) + "}"
    return json.dumps(value, default=str, ensure_ascii=False)


def _codex_flags(env: Mapping[str, str], instructions: Path) -> list[str]:
    """Return the flags that run Codex in isolation.

    The person's config is left out, as it starts MCP servers. Only the settings in `_CODEX_KEPT` are carried
    over, which choose the model, the server and the account. The default profile overrides the top level.
    """
    own = read_toml(Path(env.get("CODEX_HOME") or user_home(env) / ".codex", "config.toml"))
    with suppress(KeyError, TypeError, ValueError):
        own |= own["profiles"][own["profile"]]
    settings = {name: own[name] for name in _CODEX_KEPT if name in own} | _CODEX_SETTINGS
    settings["model_instructions_file"] = str(instructions)
    flags = list(_CODEX_ISOLATION)
    for feature in _CODEX_FEATURES:
        flags += ["--disable", feature]
    for name, value in settings.items():
        flags += ["-c", f"{name}={_inline(value)}"]
    return [*flags, "-s", "read-only"]


def _codex(invocation: Invocation) -> Response:
    schema = invocation.folder / "schema.json"
    schema.write_text(json.dumps(invocation.request.schema), encoding="utf-8")
    instructions = invocation.folder / "system.md"
    instructions.write_text(invocation.request.instructions, encoding="utf-8")
    answer = invocation.folder / "answer.json"
    flags = [
        *_codex_flags(invocation.env, instructions),
        *invocation.model_flags,
        "--output-schema",
        str(schema),
    ]
    output = invocation.run(["exec", "--json", *flags, "-o", str(answer), "-"])
    last = output.objects[-1]
    tokens = _tokens(last.get("usage"), ("input_tokens", "output_tokens"))
    if last.get("type") != "turn.completed" or not answer.exists():
        # A turn that fails reports no usage, but any item other than an error came from the model.
        items = (each.get("item") for each in output.objects)
        began = any(isinstance(item, dict) and item.get("type") != "error" for item in items)
        cause = last.get("error") or last.get("message") or output.text
        raise _no_answer("codex", cause, tokens or (None if began or not output.text else 0))
    return Response(answer.read_text("utf-8", "replace"), tokens)


PROGRAMS: dict[str, Callable[[Invocation], Response]] = {"claude": _claude, "codex": _codex}
