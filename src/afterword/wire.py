"""The daemon's socket, and what travels over it.

The hook imports this before every prompt. Even `socket` would take half as
long as Python's own start, so it uses the C module beneath.
"""

import _socket
import os
import sys

from afterword import __version__

BUILD = f"{__version__} {os.path.dirname(__file__)}"
"""A daemon serves only hooks of its own installation."""
STATUS, STOP = "status", "stop"
ANSWERED = b"+"
INSIDE = "AFTERWORD_INSIDE"
"""Set for a host that we started ourselves, whose hooks must then do nothing."""
AS_PLUGIN = "AFTERWORD_AS_PLUGIN"
HOST_PROCESS = "AFTERWORD_HOST_PROCESS"

_NAME = "daemon.sock"
_LONGEST_ADDRESS = 100
_FORWARDED = ("HOME", "USERPROFILE", "PATH", "SYSTEMROOT", "TZ", "USER", "HF_HOME", "HF_HUB_CACHE",
              "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "CLAUDE_PROJECT_DIR", "CLAUDE_CONFIG_DIR",
              "CODEX_HOME", "GEMINI_CLI_HOME", "HERMES_HOME", "PI_CODING_AGENT_DIR", "SSH_AUTH_SOCK",
              "OPENCLAW_STATE_DIR", "APPDATA", "LOCALAPPDATA", "TEMP", "PATHEXT")  # fmt: skip
_ADDRESSES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy",
              "ANTHROPIC_BASE_URL", "ANTHROPIC_BEDROCK_BASE_URL", "ANTHROPIC_VERTEX_BASE_URL",
              "ANTHROPIC_FOUNDRY_BASE_URL", "OPENAI_BASE_URL")  # fmt: skip
_NETWORK = ("NO_PROXY", "no_proxy", "SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS",
            "CODEX_CA_CERTIFICATE", "CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX",
            "CLAUDE_CODE_USE_FOUNDRY", "AWS_REGION", "CLOUD_ML_REGION")  # fmt: skip
"""Without these and the addresses, a job fails or sends the person's text past their gateway."""


def forwarded(env: "dict[str, str] | os._Environ[str]") -> dict[str, str]:
    """Return the variables that may be passed on. The rest of a host's environment holds its keys."""
    names = _FORWARDED + _NETWORK
    kept = {name: env[name] for name in env if name in names or name.startswith("AFTERWORD_")}
    return kept | {name: without_keys(env[name]) for name in env if name in _ADDRESSES}


def without_keys(address: str) -> str:
    """Return a URL without its user, password, query and fragment. Like a proxy's, it needs no scheme."""
    scheme, mark, rest = address.partition("://") if "://" in address else ("", "", address)
    return scheme + mark + rest.rpartition("@")[2].partition("?")[0].partition("#")[0]


def socket_path(home: str) -> str:
    return os.path.join(home, "state", _NAME)


def attach(sock: _socket.socket, home: str, verb: str) -> None:
    """Connect or bind. An address has room for about 100 bytes, so a deep home is reached by its folder."""
    path, act = socket_path(home), getattr(sock, verb)
    if sys.platform == "win32" or len(os.fsencode(path)) < _LONGEST_ADDRESS:
        act(path)
        return
    here = os.open(".", os.O_RDONLY)
    try:
        os.chdir(os.path.dirname(path))
        act(_NAME)
    finally:
        os.fchdir(here)
        os.close(here)


def ask(home: str, subject: str, env: dict[str, str], payload: bytes, timeout: float) -> bytes | None:
    """Return the daemon's answer, or None if there is no daemon. Raise TimeoutError if it is slow."""
    if sys.platform == "win32":
        return None
    header = "\0".join([BUILD, subject, *(f"{name}={value}" for name, value in env.items())])
    sock = _socket.socket(_socket.AF_UNIX)
    try:
        sock.settimeout(timeout)
        attach(sock, home, "connect")
        sock.sendall(os.fsencode(header) + b"\0\0" + payload)
        sock.shutdown(_socket.SHUT_WR)
        answer = read_all(sock)
    except TimeoutError:
        raise
    except OSError:
        return None
    finally:
        sock.close()
    return answer[1:] if answer.startswith(ANSWERED) else None


def read_all(sock: _socket.socket) -> bytes:
    return b"".join(iter(lambda: sock.recv(1 << 16), b""))


def parse(request: bytes) -> tuple[str, str, dict[str, str], bytes]:
    """Split a request into its build, subject (a host, STATUS or STOP), environment and payload."""
    header, _, payload = request.partition(b"\0\0")
    build, subject, *env = os.fsdecode(header).split("\0")
    return build, subject, dict(entry.split("=", 1) for entry in env), payload
