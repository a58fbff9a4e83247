"""HTTP: limits on size and rate, one transaction for each request, health and metrics."""

import socket
import threading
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

from afterword.hub import database, members, routes
from afterword.hub.database import Denied
from afterword.model.errors import AfterwordError
from afterword.model.team import BODY_BYTES, WORKSPACE_HEADER, Member, Refusal

_CONNECTIONS = 10
_BURST_SECONDS = 10
_NO_DATABASE = Refusal("the hub can't reach its database. Try again later.")


def _json(body: object, status: int = 200) -> Response:
    headers = {"Retry-After": "1"} if status in (429, 503) else {}
    return Response(msgspec.json.encode(body), status, headers, "application/json")


async def _body(request: Request) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > BODY_BYTES:
            raise Denied(413, f"the request is over {BODY_BYTES:,} bytes. Send less at once.")
    return bytes(body)


class Hub:
    def __init__(self, pool: ConnectionPool, rate: float) -> None:
        """`rate` is each member's requests in a second, at this one hub."""
        self._pool, self._rate, self._lock = pool, rate, threading.Lock()
        self._busy_until: dict[Member, float] = {}
        self._types = {path: route.types[0] for path, route in routes.ROUTES.items()}
        self._registry = CollectorRegistry()
        self._seconds = Histogram(
            "afterword_request_seconds", "Requests to the hub", ["route", "status"], registry=self._registry
        )

    def _pace(self, member: Member) -> None:
        with self._lock:
            until = max(self._busy_until.get(member, 0), moment := time.monotonic())
            if until - moment > _BURST_SECONDS:
                raise Denied(
                    429, f"the hub takes {self._rate:g} requests a second from a member. Wait a moment."
                )
            self._busy_until[member] = until + 1 / self._rate

    def _answer(self, request: Request, body: bytes) -> Response:
        path, token = request.url.path, request.headers.get("authorization", "").removeprefix("Bearer ")
        with self._pool.connection() as connection:
            member = members.authenticate(connection, token.encode("latin-1").decode(errors="replace"))
            if unquote(request.headers.get(WORKSPACE_HEADER, "")) not in ("", member.workspace):
                raise Denied(
                    403, "this token is another workspace's. Run `afterword team join` with the right one."
                )
            self._pace(member)
            members.require(member, routes.ROUTES[path].role)
            try:
                asked = msgspec.json.decode(body or b"{}", type=self._types[path])
            except (ValueError, RecursionError) as error:
                raise Denied(400, f"the request is not understood: {error}. See /openapi.json.") from None
            return _json(routes.ROUTES[path].answer(connection, member, asked))

    async def call(self, request: Request) -> Response:
        started = time.monotonic()
        try:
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
        return Starlette(
            routes=[
                routing.Route("/health", self.health),
                routing.Route("/metrics", self.metrics),
                routing.Route("/openapi.json", lambda request: _json(routes.description())),
                *(routing.Route(path, self.call, methods=["POST"]) for path in routes.ROUTES),
            ]
        )


def serve(url: str, host: str, port: int, rate: float, announce: Callable[[str], None]) -> None:
    with database.opened(url):
        pass
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except (OSError, OverflowError) as error:
        raise AfterwordError(
            f"the hub can't listen on {host}:{port} ({error}). Choose another --port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    # A prepared plan that was made while a table was small would go on scanning it once it is large.
    options = {"prepare_threshold": None, "options": "-c jit=off"}

    def check(connection: database.Database) -> None:
        try:
            pool.check_connection(connection)
        except psycopg.OperationalError:
            pool.drain()  # the database has restarted, so the others are dead too
            raise

    pool = ConnectionPool(
        url, min_size=2, max_size=_CONNECTIONS, kwargs=options, open=False, timeout=20, check=check
    )
    with listener, pool:
        announce(f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
        config = uvicorn.Config(Hub(pool, rate).application(), log_level="warning", timeout_keep_alive=30)
        uvicorn.Server(config).run([listener])
