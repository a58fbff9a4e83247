"""What the tests of teams do as members of one."""

import httpx2
import msgspec

SECRET = "The zorquiblex vault opens with the phrase purple monkey dishwasher"


def holding(memory):
    return {each.id: each.text for each in memory.list() if each.trust != "candidate"}


def waiting(memory):
    return {each.id: each.item.text for each in memory.review()}


def sync(*members):
    return [warning for each in members for warning in each.sync_team().warnings]


def post(team, route, token, body=None, **headers):
    content = body if isinstance(body, bytes) else msgspec.json.encode(body or {})
    return httpx2.post(
        team.url + route,
        content=content,
        headers={"authorization": f"Bearer {token}", **headers},
        trust_env=False,
    )
