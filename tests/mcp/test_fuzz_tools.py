import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterword.mcp.tools import TOOLS, answer

from support import FACT, Session, fuzzing

pytestmark = pytest.mark.heavy
ODD = [
    "",
    " ",
    "\0",
    "\ud800",
    "../x",
    "2024-13-45",
    "0001-01-01",
    "9999-12-31T23:59-23:00",
    "fact",
    "---\n[",
    "-1",
]
anything = st.recursive(
    st.none() | st.booleans() | st.floats() | st.sampled_from(ODD),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(ODD), inner, max_size=2),
    max_leaves=3,
)


def fitting(schema, known):
    """Return a strategy for values that mostly fit the schema, so that calls pass the argument check."""
    match schema.get("type"):
        case "object":
            fields = {name: fitting(each, known) for name, each in schema["properties"].items()}
            return st.fixed_dictionaries(
                {name: fields.pop(name) for name in schema["required"]}, optional=fields
            )
        case "array":
            return st.lists(fitting(schema["items"], known), max_size=2)
        case "integer":
            return st.integers() | st.sampled_from([0, -1, 10**400])
        case "boolean":
            return st.booleans()
    return st.sampled_from(known + ODD) | st.text(max_size=20)


@pytest.mark.parametrize("name", TOOLS)
def test_any_arguments_get_json_or_an_error_of_one_line(name, memory):
    Session("first").say(FACT).fire()
    known = [FACT, memory.remember(FACT).id, memory.search(FACT).recall_id, memory.turns()[0].id]
    schema = TOOLS[name].schema
    wrong = st.dictionaries(st.sampled_from([*schema["properties"], *ODD]), anything, max_size=1)

    @fuzzing(25)
    @given(fitting(schema, known), st.just({}) | wrong)
    def check(arguments, wrong):
        text, failed = answer(lambda: memory, name, arguments | wrong)
        assert text.encode()
        assert "\n" not in text if failed else isinstance(json.loads(text), dict)

    check()
