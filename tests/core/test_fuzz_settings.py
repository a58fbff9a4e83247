"""Settings of any layout keep their meaning and their comments through our edits."""

import json
import re
import tomllib
from contextlib import suppress
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from afterword import AfterwordError
from afterword.core.errors import BadInput
from afterword.core.syntax import parse_json, parse_toml, parse_yaml
from afterword.hosts import shells
from afterword.hosts.editors.json import edited
from afterword.hosts.editors.originals import original_of
from afterword.hosts.editors.rewrite import Rewrite
from afterword.hosts.editors.toml import rewrite_table
from afterword.hosts.editors.yaml import rewrite_list

from support import fuzzing

KEYS = st.sampled_from(["a", "b", "hooks", "é", "x y", "//"])
SCALARS = st.none() | st.integers(2, 300) | st.text("a'\"\\/*,:{}]é\n", max_size=4)
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)
OBJECTS = st.dictionaries(KEYS, VALUES, max_size=4)
GAPS = ["", "", " ", "\n", "\n  ", "\n\t", "\xa0", " // NOTE, }\n", '/* NOTE " */', "\n  // NOTE'\n  "]


def as_json5(value, random):
    def gap():
        return random.choice(GAPS).replace("NOTE", f"NOTE{random.randrange(1000)}")

    def key(name):
        return name if name.isalpha() and random.random() < 0.5 else as_json5(name, random)

    if isinstance(value, str) and random.random() < 0.5:
        return "'" + json.dumps(value)[1:-1].replace("'", "\\'") + "'"
    if isinstance(value, int):
        return random.choice([str(value), hex(value), f"+{value}"])
    if isinstance(value, list):
        marks, items = "[]", [as_json5(each, random) for each in value]
    elif isinstance(value, dict):
        marks, items = "{}", [f"{key(k)}{gap()}:{gap()}{as_json5(v, random)}" for k, v in value.items()]
    else:
        return json.dumps(value)
    inner = ",".join(gap() + item + gap() for item in items) + random.choice(["", ","] if items else [""])
    return marks[0] + inner + gap() + marks[1]


def notes(text):
    return sorted(re.findall(r"NOTE\d+", text))


@pytest.mark.heavy
@fuzzing(60)
@given(OBJECTS, OBJECTS, st.randoms(use_true_random=False))
def test_json5_is_read_and_becomes_any_other_value_with_every_comment_kept(old, new, random):
    text = f"// NOTE0 {{\n{as_json5(old, random)} // NOTE1"
    assert parse_json(text) == old
    after = edited(text, old, new)
    assert parse_json(after) == new
    assert notes(after) == notes(text)


@fuzzing(40)
@given(OBJECTS.filter(bool), VALUES, st.sampled_from([None, 2, 4, "\t"]))
def test_plain_json_stays_plain_and_is_the_same_once_an_addition_is_taken_out(old, value, indent):
    new, text = old | {"ours": value}, json.dumps(old, indent=indent, ensure_ascii=False)
    after = edited(text, old, new)
    assert after == json.dumps(new, indent=indent, ensure_ascii=False)
    assert edited(after, new, old) == text


@fuzzing(30)
@given(OBJECTS, st.randoms(use_true_random=False), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_the_bytes_from_before_an_addition_can_be_had_back(old, random, encoding):
    text, path = as_json5(old, random), Path("settings.json")
    path.write_text(text, encoding, newline=random.choice(["\n", "\r\n"]))
    after = edited(text, old, old | {"ours": [1]})
    original = original_of(Rewrite(path, text, after))
    assert original.within(after) == path.read_bytes()
    assert original.within(after + " ") is None


TOML = [
    *("", "# NOTE1", 'model = "x"  # NOTE2', "[profiles.a]", "[[rules]]", "b = [\n  [1],  # NOTE3\n]"),
    *("[mcp_servers]", "[mcp_servers.other]", "mcp_servers.dotted.a = 1", "mcp_servers = {inline = {}}"),
    *("[mcp_servers.afterword]  # NOTE4", '[ mcp_servers."afterword".env ]', "afterword = {a = 1}"),
    'text = """\n[mcp_servers.afterword]\n# no comment\n"""',
]


@pytest.mark.heavy
@fuzzing(60)
@given(
    st.lists(st.sampled_from(TOML), max_size=6), st.sampled_from([{}, {"args": ["mcp"], "env": {"A": "#"}}])
)
def test_only_our_table_of_a_toml_file_changes_or_the_file_is_named(lines, wanted):
    def parts(text):
        rest = tomllib.loads(text)
        servers = rest.pop("mcp_servers", {})
        return servers.pop("afterword", {}), servers, rest, notes(text)

    (path := Path("config.toml")).write_text(text := "\n".join(lines))
    try:
        after = rewrite_table(path, "mcp_servers", "afterword", lambda entry: wanted).after
    except AfterwordError as error:
        assert str(error).startswith("config.toml")
    else:
        assert parts(after) == (wanted, *parts(text)[1:])


PLUGINS = [
    *("", "plugins:", "plugins: {}  # NOTE1", "plugins: null", "plugins: {enabled: [a]}"),
    *("plugins:\n  disabled: [afterword]", "plugins:\n# NOTE2\n    other: 1", "plugins:\n  enabled: []"),
    *("plugins:\n  enabled:  # NOTE3", "plugins:\n  enabled: [a, b]", "plugins:\n  enabled: ~"),
    *("plugins:\n  enabled:\n  # NOTE4\n  - a  # NOTE5", "plugins:\n  enabled: [\n    a,\n  ]"),
]
AROUND = st.sampled_from(["", "# NOTE6", "NAME: 1.10", "NAME:\n  enabled: [c]", "NAME:\n  enabled:"])


@pytest.mark.heavy
@fuzzing(60)
@given(AROUND, st.sampled_from(PLUGINS), AROUND)
def test_our_word_comes_and_goes_in_a_yaml_list_however_that_is_written(above, plugins, below):
    def parts(text):
        rest = yaml.safe_load(text) or {}
        siblings = rest.pop("plugins", None) or {}
        return set(siblings.pop("enabled", None) or ()), siblings, rest, notes(text)

    text = "\n".join([above.replace("NAME", "model"), plugins, below.replace("NAME", "tools")])
    (path := Path("config.yaml")).write_text(text)
    words, *rest = parts(text)
    path.write_text(rewrite_list(path, "plugins", "enabled", "afterword", present=True).after)
    assert parts(path.read_text()) == (words | {"afterword"}, *rest)
    assert parts(rewrite_list(path, "plugins", "enabled", "afterword", present=False).after) == parts(text)


PIECES = [*"{}[],:=\"'\\#&*!-. \t\n0aé", "//", "/*", "*/", "\\u", "\\U", "0x", '"""', "a: ", "a = ", "\x85"]


@fuzzing(80)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_any_text_parses_or_is_refused_in_one_line(text):
    for parse in (parse_json, parse_toml, parse_yaml):
        try:
            parse(text)
        except BadInput as error:
            assert "\n" not in str(error)
    with suppress(ValueError):
        plain = json.loads(text)
        assert parse_json(f"{text} // the same") == plain


@fuzzing(40)
@given(st.lists(st.text("aé '’\"$&(`%;,@", min_size=1, max_size=5), min_size=1, max_size=3), st.booleans())
def test_a_command_is_read_back_as_it_was_written(names, on_windows):
    argv = [f"{'C:' if on_windows else ''}/{name}" for name in names]
    assert shells.split(shells.join(argv, on_windows=on_windows)) == argv
