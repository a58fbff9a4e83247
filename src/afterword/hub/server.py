"""The hub's HTTP server: limits on size and rate, one transaction for each request, health and metrics."""

import socket
import time
from collections.abc import Callable
from urllib.parse import unquote

import msgspec
import psycopg
import uvicorn
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Histogram, generate_latest
from psycopg_pool import ConnectionPool
from starlette import routing
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from afterword import __version__
from afterword.core.errors import AfterwordError
from afterword.core.team import BODY_BYTES, VERSION_HEADER, WORKSPACE_HEADER, Member, Refusal, digest_of
from afterword.core.text import one_line
from afterword.hub import database, members, retention, routes
from afterword.hub.database import Denied
from afterword.hub.rate_limits import RateLimiter

_CONNECTIONS = 10
_NO_DATABASE = Refusal("the hub can't reach its database. Try again later.")


def _json(body: object, status: int = 200) -> Response:
    headers = {VERSION_HEADER: __version__}
    if status in (429, 503):
        headers["Retry-After"] = "1"
    return Response(msgspec.json.encode(body), status, headers, "application/json")


async def _body(request: Request) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > BODY_BYTES:
            raise Denied(413, f"the request is over {BODY_BYTES:,} bytes. Send less at once.")
    return bytes(body)


def _token(request: Request) -> str:
    header = request.headers.get("authorization", "").encode("latin-1").decode(errors="replace")
    return header.removeprefix("Bearer ")


def _address(request: Request) -> str:
    return request.client.host if request.client else ""


def _no_such_route(request: Request, error: Exception) -> Response:
    path = one_line(request.url.path, 80)
    reason = f"this hub, of version {__version__}, has no {path}. Check the URL, or upgrade the hub."
    return _json(Refusal(reason), 404)


class Hub:
    def __init__(self, pool: ConnectionPool, rate: float) -> None:
        """`rate` limits the requests a second from each member, and from each address with no valid token."""
        self._pool = pool
        self._members, self._strangers = RateLimiter(rate), RateLimiter(rate)
        self._seen_valid: set[str] = set()
        """Digests of tokens that were valid. A stranger at the same address can't lock their holders out."""
        self._decoders = {path: msgspec.json.Decoder(route.types[0]) for path, route in routes.ROUTES.items()}
        self._registry = CollectorRegistry()
        self._seconds = Histogram(
            "afterword_request_seconds", "Requests to the hub", ["route", "status"], registry=self._registry
        )

    def _limit_strangers(self, request: Request) -> None:
        """Refuse an address that has sent too many invalid tokens, before the body or database is read."""
        is_known = digest_of(_token(request).encode()) in self._seen_valid
        if not is_known and self._strangers.is_over(_address(request)):
            raise Denied(429, "too many requests from this address had no valid token. Wait a moment.")

    def _member(self, connection: database.Database, request: Request) -> Member:
        """Return the member who sent the request, after checking their token, rate and workspace."""
        token = _token(request)
        try:
            member = members.authenticate(connection, token)
        except Denied:
            self._strangers.count(_address(request))
            self._seen_valid.discard(digest_of(token.encode()))
            raise
        self._seen_valid.add(digest_of(token.encode()))
        if self._members.is_over(member):
            rate = self._members.rate
            raise Denied(429, f"the hub takes {rate:g} requests a second from a member. Wait a moment.")
        self._members.count(member)
        if unquote(request.headers.get(WORKSPACE_HEADER, "")) not in ("", member.workspace):
            raise Denied(
                403, "this token is another workspace's. Run `afterword team join` with the right one."
            )
        return member

    def _decode(self, path: str, body: bytes) -> object:
        try:
            return self._decoders[path].decode(body or b"{}")
        except (ValueError, RecursionError) as error:
            raise Denied(
                400,
                f"the request is not understood: {one_line(str(error), 200)}. Nothing was stored. "
                f"If the client is newer than {__version__}, upgrade the hub; else see /openapi.json.",
            ) from None

    def _answer(self, request: Request, body: bytes) -> Response:
        route = routes.ROUTES[request.url.path]
        with self._pool.connection() as connection:
            member = self._member(connection, request)
            members.require(member, route.role)
            return _json(route.answer(connection, member, self._decode(request.url.path, body)))

    async def handle(self, request: Request) -> Response:
        started = time.monotonic()
        try:
            self._limit_strangers(request)
            response = await run_in_threadpool(self._answer, request, await _body(request))
        except Denied as denial:
            response = _json(Refusal(str(denial), denial.source), denial.status)
        except (ClientDisconnect, psycopg.DataError):
            response = _json(Refusal("the request is cut short, or has a value that can't be stored."), 400)
        except psycopg.OperationalError:
            response = _json(_NO_DATABASE, 503)
        self._seconds.labels(request.url.path, response.status_code).observe(time.monotonic() - started)
        return response

    def health(self, request: Request) -> Response:
        try:
            with self._pool.connection(timeout=2):
                return _json({"ok": True})
        except psycopg.OperationalError:
            return _json(_NO_DATABASE, 503)

    def metrics(self, request: Request) -> Response:
        return Response(generate_latest(self._registry), media_type=CONTENT_TYPE_LATEST)

    def application(self) -> Starlette:
        table = [
            routing.Route("/health", self.health),
            routing.Route("/metrics", self.metrics),
            routing.Route("/openapi.json", lambda request: _json(routes.description())),
            *(routing.Route(path, self.handle, methods=["POST"]) for path in routes.ROUTES),
        ]
        return Starlette(routes=table, exception_handlers={404: _no_such_route})


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise AfterwordError(
            f"the hub can't listen on {host}:{port} ({error}). Choose another --port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _pool(url: str) -> ConnectionPool:
    def check(connection: database.Database) -> None:
        try:
            pool.check_connection(connection)
        except psycopg.OperationalError:
            pool.drain()  # The database has restarted, so the other connections are dead too.
            raise

    # A prepared plan that was made while a table was small would go on scanning it once it is large.
    options = {"prepare_threshold": None, "options": "-c jit=off"}
    pool = ConnectionPool(
        url, min_size=2, max_size=_CONNECTIONS, kwargs=options, open=False, timeout=20, check=check
    )
    return pool


def serve(url: str, host: str, port: int, rate: float, announce: Callable[[str], None]) -> None:
    with database.opened(url) as connection:
        # If the database's user can't take the requests' role, fail now and not at each request.
        database.enter(connection, "")
    with _listen(host, port) as listener, _pool(url) as pool, retention.sweeping(pool):
        name = f"[{host}]" if ":" in host else host
        announce(f"http://{name}:{listener.getsockname()[1]}")
        config = uvicorn.Config(Hub(pool, rate).application(), log_level="warning", timeout_keep_alive=30)
        uvicorn.Server(config).run([listener])
