"""Talking to a hub."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from ipaddress import ip_address
from typing import TypeVar
from urllib.parse import quote, urlsplit

import httpx2
import msgspec

from afterword.model.errors import AfterwordError, UsageError
from afterword.model.team import BATCH, WORKSPACE_HEADER, Fetch, Fetched, Refusal, Text, digest_of
from afterword.model.text import one_line

T = TypeVar("T")
_TRIES = 10


class TurnedDown(AfterwordError):
    def __init__(self, refusal: Refusal) -> None:
        super().__init__(one_line(refusal.error, 400))
        self.source = refusal.source


def _is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


def check_url(url: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(url := url.strip().rstrip("/"))
        is_safe = parts.scheme == "https" or (parts.scheme == "http" and _is_loopback(url))
        if (
            is_safe
            and parts.hostname
            and parts.port != 0
            and not (parts.username or parts.query or parts.fragment)
        ):
            return url
    raise UsageError("a hub's address starts with https://, unless it is on this machine. Check the URL.")


class Client:
    def __init__(self, url: str, token: str, workspace: str = "", seconds: float = 120) -> None:
        if not token.isprintable():
            raise UsageError("that is no token. Copy it again.")
        self._url = url
        headers = {
            b"authorization": f"Bearer {token}".encode(),
            WORKSPACE_HEADER.encode(): quote(workspace).encode(),
        }
        timeout = httpx2.Timeout(seconds, connect=min(seconds, 5))
        self._http = httpx2.Client(
            headers=headers, timeout=timeout, trust_env=not _is_loopback(url), verify=url.startswith("https")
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
        try:
            response = self._post(route, msgspec.json.encode(request))
        except (httpx2.HTTPError, httpx2.InvalidURL):
            raise AfterwordError(
                f"the hub at {self._url} can't be reached. Nothing is lost; try again later."
            ) from None
        with suppress(ValueError, RecursionError):
            if response.status_code == 200:
                return msgspec.json.decode(response.content, type=answer)
            raise TurnedDown(msgspec.json.decode(response.content, type=Refusal))
        raise AfterwordError(
            f"{self._url} does not answer as a hub does (HTTP {response.status_code}). Check it."
        )

    def texts(self, project: str, names: Sequence[str]) -> Iterator[tuple[str, str]]:
        """The Markdown of those objects that the hub still has."""
        while names:
            got = self.ask("objects", Fetch(project, list(names[:BATCH])), Fetched)
            for name, data in got.objects.items():
                if digest_of(data.encode()) != name:
                    raise AfterwordError(
                        f"the hub's object {name[:12]} does not match its digest. Tell its admin."
                    )
                yield name, msgspec.json.decode(data, type=Text).markdown
            names = names[max(got.looked_at, 1) :]
