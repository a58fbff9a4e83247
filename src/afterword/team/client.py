"""Talking to a hub."""

import ssl
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from ipaddress import ip_address
from typing import TypeVar
from urllib.parse import quote, urlsplit

import httpx2
import msgspec

from afterword.core.errors import AfterwordError, UsageError
from afterword.core.team import (
    BATCH,
    VERSION_HEADER,
    WORKSPACE_HEADER,
    Fetch,
    Fetched,
    Refusal,
    Text,
    digest_of,
)
from afterword.core.text import one_line

T = TypeVar("T")
_TRIES = 10
"""How often a request is sent while the hub answers that it gets too many."""


class TurnedDown(AfterwordError):
    """The hub refused a request. `source` is that of the change at fault, if there is one."""

    def __init__(self, refusal: Refusal) -> None:
        super().__init__(one_line(refusal.error, 400))
        self.source = refusal.source


def _is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


def check_url(url: str) -> str:
    """Return a hub's address in its normal form. It must use HTTPS, unless the hub is on this machine."""
    with suppress(ValueError):
        parts = urlsplit(url.strip().rstrip("/"))
        is_safe = parts.scheme == "https" or (parts.scheme == "http" and _is_loopback(parts.geturl()))
        is_plain = not ("@" in parts.netloc or parts.query or parts.fragment)
        if is_safe and is_plain and parts.hostname and parts.port != 0:
            return parts.geturl()
    raise UsageError("a hub's address starts with https://, unless it is on this machine. Check the URL.")


class Client:
    """A connection to a hub, as one member of one workspace."""

    def __init__(self, url: str, token: str, workspace: str = "", seconds: float = 120) -> None:
        if not token.isprintable():
            raise UsageError("that is no token. Copy it again.")
        self._url = url
        headers = {
            b"authorization": f"Bearer {token}".encode(),
            WORKSPACE_HEADER.encode(): quote(workspace).encode(),
        }
        self._http = httpx2.Client(
            headers=headers,
            timeout=httpx2.Timeout(seconds, connect=min(seconds, 5)),
            trust_env=not _is_loopback(url),
            # Loading the certificates is slow. They are the same on loopback, where only proxies are ignored.
            verify=urlsplit(url).scheme != "http" and httpx2.create_ssl_context(),
        )
        self._tries = _TRIES if seconds > _TRIES else 1

    def close(self) -> None:
        self._http.close()

    def _post(self, route: str, body: bytes) -> httpx2.Response:
        for _ in range(self._tries - 1):
            if (response := self._http.post(f"{self._url}/v1/{route}", content=body)).status_code != 429:
                return response
            time.sleep(1)
        return self._http.post(f"{self._url}/v1/{route}", content=body)

    def ask(self, route: str, request: object, answer: type[T]) -> T:
        """Post a request to one of the hub's routes, and return the reply decoded as the type `answer`."""
        try:
            response = self._post(route, msgspec.json.encode(request))
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise self._not_reached(error) from None
        try:
            if response.status_code == 200:
                return msgspec.json.decode(response.content, type=answer)
            raise TurnedDown(msgspec.json.decode(response.content, type=Refusal))
        except (ValueError, RecursionError) as error:
            raise self._not_understood(response, error) from None

    def _not_reached(self, error: BaseException | None) -> AfterwordError:
        while error and not isinstance(error, ssl.SSLCertVerificationError):
            error = error.__cause__ or error.__context__
        if not error:
            return AfterwordError(
                f"the hub at {self._url} can't be reached. Nothing is lost; try again later."
            )
        reason = one_line(getattr(error, "verify_message", None) or str(error), 200).rstrip(".")
        return AfterwordError(
            f"the certificate of the hub at {self._url} is not trusted ({reason}), so nothing was sent. "
            "Check the URL. If your team has its own certificate authority, add it to the system's, or name "
            "its file in SSL_CERT_FILE."
        )

    def _not_understood(self, response: httpx2.Response, error: Exception) -> AfterwordError:
        if version := response.headers.get(VERSION_HEADER):
            return AfterwordError(
                f"the hub, of version {one_line(version, 20)}, sent what this Afterword does not understand "
                f"({one_line(str(error), 200)}). Nothing is lost; upgrade Afterword."
            )
        return AfterwordError(
            f"{self._url} does not answer as a hub does (HTTP {response.status_code}). Check it."
        )

    def texts(self, project: str, names: Sequence[str]) -> Iterator[tuple[str, str]]:
        """Yield the name and the Markdown of each of these objects that the hub still has."""
        while names:
            got = self.ask("objects", Fetch(project, list(names[:BATCH])), Fetched)
            yield from ((name, _markdown(name, data)) for name, data in got.objects.items())
            names = names[max(got.looked_at, 1) :]


def _markdown(name: str, data: str) -> str:
    if digest_of(data.encode()) == name:
        with suppress(ValueError, RecursionError):
            return msgspec.json.decode(data, type=Text).markdown
    raise AfterwordError(f"the hub's object {name[:12]} is damaged. Tell its admin.")
