"""`afterword-hook HOST [--home FOLDER] [--plugin]`: hands the payload to the daemon, and prints its answer.

It runs before every prompt, so it imports next to nothing. It always exits 0,
as status 2 makes a host drop the user's prompt.
"""

import _thread
import os
import sys
import time

from afterword import wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType

_SECONDS = 0.9
_PROMPTS = (b'"UserPromptSubmit"', b'"BeforeAgent"', b'"chat.message"', b'"before_agent_start"',
            b'"pre_llm_call"', b'"beforeSubmitPrompt"', b'"before_prompt_build"')  # fmt: skip
_printing = _thread.allocate_lock()


def main(clock: "ModuleType" = time) -> None:
    """Answer the hook event on stdin, and exit with 0. Tests give a `clock` of their own."""
    try:
        _run(clock)
    finally:
        os._exit(0)


def _run(clock: "ModuleType") -> None:
    arguments, env = sys.argv[1:], wire.forwarded(os.environ)
    if not arguments or not arguments[0] or arguments[0].startswith("-"):
        os.write(2, b"usage: afterword-hook HOST, with the payload on stdin. `afterword setup` wires it.\n")
        return
    if env.get(wire.INSIDE):
        return
    if arguments[1:2] == ["--home"] and arguments[2:]:
        env["AFTERWORD_HOME"] = arguments[2]
    if "--plugin" in arguments:
        env[wire.AS_PLUGIN] = "1"
    home = env["AFTERWORD_HOME"] = os.path.abspath(
        os.path.expanduser(env.get("AFTERWORD_HOME") or "~/.afterword")
    )
    env[wire.HOST_PROCESS] = str(os.getppid())
    seconds = _allowed_seconds()
    deadline = clock.monotonic() + seconds
    _thread.start_new_thread(_watch, (home, seconds, clock))
    payload = b"".join(iter(lambda: os.read(0, 1 << 16), b""))
    # A prompt can't wait for a stuck daemon. Any other event, it will still handle when it gets to it.
    urgent = any(name in payload for name in _PROMPTS)
    try:
        answer = wire.ask(home, arguments[0], env, payload, seconds * (0.5 if urgent else 0.8))
    except TimeoutError:
        answer = None if urgent else b""
    if answer is not None:
        _print(answer or b"{}" * (arguments[0] == "cursor"))
        return
    from afterword.hook.fallback import answer_here

    answer_here(arguments[0], env, payload, deadline, _print)


def _allowed_seconds() -> float:
    try:
        return max(0.1, min(float(os.environ.get("AFTERWORD_HOOK_SECONDS") or _SECONDS), 600))
    except ValueError:
        return _SECONDS


def _print(answer: bytes) -> None:
    """Write the answer, but only once, as a second JSON object would make the first unreadable."""
    if _printing.acquire(blocking=False):
        while answer:
            answer = answer[os.write(1, answer) :]


def _watch(home: str, seconds: float, clock: "ModuleType") -> None:
    """End the process at its deadline. That is safe, as every write survives a kill."""
    clock.sleep(seconds)
    try:
        from afterword.hook.warning import is_news

        if not _printing.locked() and is_news(home, "late"):
            _print(b'{"systemMessage": "Afterword ran out of time. If it goes on, run `afterword doctor`."}')
    finally:
        os._exit(0)
