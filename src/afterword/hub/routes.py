"""The table of routes, and the OpenAPI description that is made from it."""

from collections.abc import Callable
from typing import Any, NamedTuple, get_type_hints

import msgspec

from afterword import __version__
from afterword.core.team import Member, Refusal, Role
from afterword.hub import log, members, passages
from afterword.hub.database import Database


class Route(NamedTuple):
    """The lowest role that may use a route, and the function that answers it.

    The function's docstring is the route's description in `/openapi.json`.
    """

    role: Role
    answer: Callable[[Database, Member, Any], object]

    @property
    def types(self) -> list[Any]:
        """The types of the route's request and response, from the annotations of its function."""
        return list(get_type_hints(self.answer).values())[-2:]


ROUTES = {
    "/v1/whoami": Route("reader", members.whoami),
    "/v1/members": Route("reader", members.list_members),
    "/v1/members/add": Route("admin", members.add),
    "/v1/members/revoke": Route("admin", members.revoke),
    "/v1/push": Route("writer", log.push),
    "/v1/pull": Route("reader", log.pull),
    "/v1/objects": Route("reader", log.fetch),
    "/v1/passages": Route("writer", passages.store),
    "/v1/search": Route("reader", passages.search),
}


def description() -> dict[str, object]:
    """Return the hub's OpenAPI description."""
    types = [Refusal, *(each for route in ROUTES.values() for each in route.types)]
    schemas, components = msgspec.json.schema_components(types, ref_template="#/components/schemas/{name}")
    refusal, *bodies = ({"content": {"application/json": {"schema": each}}} for each in schemas)
    paths = {
        path: {
            "post": {
                "description": f"{route.answer.__doc__} It takes the role {route.role}.",
                "requestBody": request,
                "responses": {
                    "200": {"description": "Done", **response},
                    "4XX": {"description": "Refused", **refusal},
                },
            }
        }
        for (path, route), request, response in zip(ROUTES.items(), bodies[::2], bodies[1::2], strict=True)
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "Afterword hub", "version": __version__},
        "paths": paths,
        "security": [{"token": []}],
        "components": {
            "schemas": components,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }
