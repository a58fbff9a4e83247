"""Nothing that one side sends gives the other a traceback."""

import itertools
from contextlib import suppress

import httpx2
import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterword import AfterwordError, Memory
from afterword.core.team import Change, Text, digest_of

from support import FACT, fuzzing

IDS = ["m" + "a" * 12, "m" + "b" * 12, "m" + "c" * 12, "e" + "a" * 12, "s" + "a" * 12, "", "z" * 64]
OPS = ["put"] * 5 + ["forget", "reject", "erase", "lift", "approve", "withdraw", "success"]
MARKDOWN = [
    *(
        FACT,
        "",
        "\0",
        "---\nkind: [\n---\nx",
        "---\nkind: rule\n---\nBe brief",
        "---\nkind: kpi\ncurrent: x\n---\n",
    ),
    *(
        "---\nkind: skill\nname: ../../x\n---\nRun it",
        "---\ntitle: ../../x\nkind: ../y\n---\nx",
        "<private>x",
    ),
    *(f"---\nsupersedes: [{id}]\nid: x\nvalid_from: 0001-01-01\n---\nExports run by cron" for id in IDS[:2]),
]
ODD = ["", "shop", "\0", "'; \\ &", "é" * 300, "x" * 3000, "0001-01-01T00:00:00+23:00", "AAAA" * 128, *IDS]
odd = (
    st.sampled_from(ODD) | st.text(max_size=5) | st.integers() | st.floats() | st.none() | st.lists(st.none())
)
changes = st.fixed_dictionaries(
    {"op": st.sampled_from(OPS), "id": st.sampled_from(IDS), "text": st.sampled_from(MARKDOWN)},
    optional={
        "earlier": st.lists(st.integers(0, 5), max_size=2),
        "ids": st.lists(st.sampled_from(IDS), max_size=2).map(tuple),
        "digest": st.sampled_from(["a", "f" * 32]),
        "count": st.sampled_from([1, 16, 2**31]),
        "by_person": st.booleans(),
    },
)


def chain(drafts, replica):
    """Return the drafts as sealed changes, each with parents among the earlier ones, and their objects."""
    made, objects = [], {}
    for number, draft in enumerate(drafts):
        fields = dict(
            draft, replica=replica, source=f"{replica}x{number}", prev=made[-1].hash if made else ""
        )
        data = msgspec.json.encode(Text(fields.pop("text"), "salt"))
        objects[digest_of(data)] = data.decode()
        parents = tuple(made[place].hash for place in fields.pop("earlier", ()) if place < len(made))
        made.append(Change(**fields, parents=parents, object=digest_of(data)).sealed())
    return made, objects


@pytest.mark.heavy
def test_a_member_takes_in_any_log_within_the_vault(canned_hub, tmp_path):
    numbers = itertools.count()

    @fuzzing(30)
    @given(st.lists(st.tuples(changes, st.booleans()), min_size=1, max_size=6))
    def check(drafts):
        made, canned_hub.objects = chain([draft for draft, _ in drafts], "one")
        log = [canned_hub.entry(seq, each, drafts[seq - 1][1]) for seq, each in enumerate(made, 1)]
        home = tmp_path / f"home{next(numbers)}"
        with Memory("shop", home=home) as memory:
            memory.join_team(canned_hub.url, "token", yes=True)
            memory.share(yes=True)
            for canned_hub.entries in (log[: len(log) // 2], log):
                memory.sync_team()
            with suppress(AfterwordError):
                memory.team_review()
            assert all(each.path.startswith(str(home / "vault" / "projects")) for each in memory.list())
            memory.review()
            memory.search(FACT)

    check()


@pytest.mark.real
def test_the_hub_answers_any_request_and_can_be_read_afterwards(team):
    passage = {"event": IDS[3], "part": 0, "session": IDS[4], "speaker": "user", "at": None, "text": FACT}
    usual = {
        "members/add": {"name": "bob", "role": "reader", "days": 1},
        "members/revoke": {"name": "bob"},
        "pull": {"after": 1, "last": ""},
        "objects": {"names": IDS},
        "search": {"text": FACT, "k": 5, "model": "off", "vector": "AQID" * 128},
        "passages": {"model": "off", "passages": [passage | {"vector": None}]},
    }
    replicas = map(str, itertools.count())
    headers = {"authorization": f"Bearer {team.token('ada', 'admin')}"}

    def post(route, body):
        project = {} if route.startswith("members") else {"project": "shop"}
        response = http.post(f"{team.url}/v1/{route}", content=msgspec.json.encode(project | body))
        assert response.status_code == 200 or (response.status_code < 500 and response.json()["error"])
        return response.status_code

    @fuzzing(150)
    @given(st.sampled_from(list(usual)), st.data())
    def with_an_odd_value(route, data):
        body = msgspec.json.decode(msgspec.json.encode(usual[route]))
        record = body["passages"][0] if route == "passages" else body
        record[data.draw(st.sampled_from([*record, "project"]))] = data.draw(odd)
        post(route, body)

    @fuzzing(60)
    @given(st.lists(changes, min_size=1, max_size=3))
    def with_odd_changes(drafts):
        made, objects = chain(drafts, next(replicas))
        post("push", {"changes": made, "objects": objects})

    with httpx2.Client(headers=headers, trust_env=False) as http:
        assert {post(route, body) for route, body in usual.items()} == {200}
        with_an_odd_value()
        with_odd_changes()
    assert team.member("cy").sync_team().received
