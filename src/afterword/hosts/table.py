"""The hosts that Afterword serves."""

from afterword.hosts import claude_code, codex
from afterword.hosts.host import Host
from afterword.model.errors import UsageError

HOSTS = {host.name: host for host in (claude_code.HOST, codex.HOST)}


def host_named(name: str) -> Host:
    wanted = name.strip().lower()
    if host := next((host for host in HOSTS.values() if wanted in (host.name, host.program)), None):
        return host
    raise UsageError(f"there is no host {name[:40]!r}. Use one of: {', '.join(HOSTS)}.")
