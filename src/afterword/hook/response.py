"""Answering one hook call. The daemon and the hook's own fallback both come through here."""

import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import islice

from afterword.admin import jobs
from afterword.core.deadline import Deadline
from afterword.core.errors import AfterwordError, NotReady, describe
from afterword.handlers import dispatch
from afterword.handlers.calls import Reply
from afterword.home import background
from afterword.home.call import Call
from afterword.home.home import Home
from afterword.hook.warning import is_news

_WARNINGS = 3
"""The most warnings in one reply. Any others come with a later one."""


def serve(
    open_home: Callable[[], Home],
    host: str,
    env: dict[str, str],
    payload: bytes,
    deadline: Deadline,
    send: Callable[[bytes], None],
    *,
    in_daemon: bool,
) -> Call | None:
    """Send the answer, and then do what can wait. Returns the call, unless it was passed over or failed."""
    home = None
    try:
        home = open_home()
        reply = dispatch.handle(home, env, host, payload, deadline, in_daemon=in_daemon)
    except Exception as error:
        reply = Reply(warnings=[describe(error)])
        if not home:
            dispatch.note_unreadable_settings(env, host, payload)
        elif not isinstance(error, AfterwordError | OSError):
            home.log("".join(traceback.format_tb(error.__traceback__)[-4:]) + type(error).__name__)
    news = list(islice((each for each in reply.warnings if is_news(env["AFTERWORD_HOME"], each)), _WARNINGS))
    try:
        send(answer := dispatch.render(host, payload, reply, news))
    except OSError:  # the host has stopped waiting
        reply.account_for(b"")
        return reply.call
    reply.account_for(answer)
    for steps in (reply.afterwards, [partial(_hand_to_background, reply)], reply.upkeep):
        with suppress(AfterwordError, NotReady, OSError):  # as when the home can't be written
            for step in steps:
                step()
    return reply.call


def _hand_to_background(reply: Reply) -> None:
    if call := reply.call:
        jobs.start_due(call, reply.event)
        if reply.needs_index and call.home.vault.check_format():
            background.request_index(call, call.find_project())
