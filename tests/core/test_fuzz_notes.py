"""What a person writes: text in any encoding, times, frontmatter, checkpoints, auto.md, remotes."""

import json
import os
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterword.auto import switches
from afterword.core import inputs
from afterword.core.encodings import decode
from afterword.core.errors import BadInput, Refused, UsageError
from afterword.core.settings import load_settings
from afterword.core.times import iso, parse_time
from afterword.gate.redaction import redact
from afterword.vault import checkpoints, frontmatter, headers, notes
from afterword.vault.checkout import normalise_remote
from afterword.vault.layout import Vault

from support import fuzzing


def made_of(*pieces, size=12):
    return st.lists(st.sampled_from(pieces), max_size=size).map("".join)


TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0\r\ufeff"), max_size=20)
ENCODINGS = st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
NEWLINES = st.sampled_from(["\n", "\r\n", "\r"])
MARKDOWN = made_of(
    *(
        "---\n",
        "---\n",
        "---\n",
        "...\n",
        "\n",
        "# c\n",
        "text\n",
        "title: a\n",
        "title:\xa0b\n",
        "Tags: #a #b\n",
    ),
    *(
        "tags:\n",
        "\t- x\n",
        "  - y\n",
        "pinned: yes\n",
        "a: |\n",
        "  b: c\n",
        "k: [1,\n",
        "2]\n",
        "a: &x {}\n",
    ),
    *(
        "b: *x\n",
        "valid until: 2026-01-01\n",
        "{a: b}\n",
        "? q\n",
        "r: 'x\x85y'\n",
        "s: a\u2028\n",
        "  t: 1\n",
    ),
)
VALUES = st.dictionaries(
    st.sampled_from(["title", "tags", "a", "valid_until"]),
    TEXT | made_of(*" \xa0#:-[]\"'\na") | st.lists(TEXT.filter(bool), max_size=2),
)


def values_in(markdown):
    fields, body = frontmatter.split(markdown)
    return {name.replace(" ", "_"): each.values for name, each in fields.items() if each.values}, body


def as_lists(values):
    return {name: value if isinstance(value, list) else [value] for name, value in values.items() if value}


@pytest.mark.heavy
@fuzzing(40)
@given(TEXT, ENCODINGS, NEWLINES)
def test_text_is_the_same_in_any_unicode_encoding(text, encoding, newline):
    assert decode(f"ab{text}".replace("\n", newline).encode(encoding)) == f"ab{text}"


@fuzzing(30)
@given(st.sampled_from([b"", b"\xff\xfe", b"plain words " * 5]), st.binary(max_size=12))
def test_any_bytes_are_text_that_can_be_stored_or_are_refused(opening, data):
    with suppress(BadInput):
        assert not {0, 13} & {*decode(opening + data).encode()}


SPELLINGS = (
    *("%Y-%m-%dT%H:%M:%S%z", "%Y/%m/%d %H:%M:%S %z", "%d.%m.%Y %H:%M:%S %z", "%a, %d %b %Y %H:%M:%S %z"),
    *(
        "%a %b %d %H:%M:%S %Y %z",
        "%A, %B %d, %Y at %I:%M:%S %p %z",
        "%a %b %d %Y %H:%M:%S GMT%z (Local Time)",
    ),
)


@fuzzing(60)
@given(
    st.datetimes(datetime(1980, 1, 1), datetime(2200, 1, 1)), st.integers(-47, 47), st.sampled_from(SPELLINGS)
)
def test_a_time_is_the_same_in_each_spelling(moment, quarters, spelling):
    moment = moment.replace(microsecond=0, tzinfo=timezone(timedelta(minutes=15 * quarters)))
    assert parse_time(moment.strftime(spelling)) == parse_time(int(moment.timestamp()) * 1000) == moment


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("01.02.2026", "2026-02-01T00:00:00Z"),
        ("2026/01/02", "2026-01-02T00:00:00Z"),
        ("13/02/2026", "2026-02-13T00:00:00Z"),
        ("2/13/2026 2:00 PM", "2026-02-13T14:00:00Z"),
        ("Weds 2nd of Sept 2026 14:00 GMT+0100", "2026-09-02T14:00:00+01:00"),
    ],
)
def test_a_date_with_one_reading_is_read(text, expected):
    assert iso(parse_time(text)) == expected


@pytest.mark.parametrize(
    "text",
    [
        *("01/02/2026", "01/02/2026 10:00:00.5", "March 31", "March 2026", "Monday March 2026", "2026"),
        *("14:00", "Friday", "31/03/26", "1.2.3", "032026", "31 March 2026 14:00 CST"),
    ],
)
def test_a_date_that_would_need_a_guess_is_refused(text):
    with pytest.raises(UsageError, match="not a clear date"):
        parse_time(text)


@fuzzing(80)
@given(made_of(*"0123-/.:+ TZ٣", "2026", "0001-01-01", "9999-12-31", "23:59", "May", "pm", "9" * 9, size=8))
def test_any_text_is_a_time_that_can_be_written_again_or_is_refused(text):
    with suppress(UsageError):
        moment = parse_time(text, end_of_day=True)
        assert datetime.fromisoformat(iso(moment.astimezone(UTC))) == moment


@fuzzing(60)
@given(VALUES, MARKDOWN)
def test_a_new_file_reads_back_and_its_body_can_set_no_field(values, body):
    assert values_in(frontmatter.render(values, body)) == (as_lists(values), body)


@pytest.mark.heavy
@fuzzing(150)
@given(MARKDOWN, MARKDOWN, VALUES)
def test_an_edit_changes_only_what_it_means_to(head, body, values):
    markdown = f"---\n{head}---\n{body}"
    try:
        fields, text = values_in(markdown)
    except BadInput as error:
        assert 1 <= error.line <= markdown.count("\n") + 1
        return
    assert notes.parse(markdown, "note/a.md").text == text.strip("\n").rstrip()
    kept = {name: value for name, value in fields.items() if name not in values}
    assert values_in(frontmatter.with_body(markdown, body)) == (fields, body)
    try:
        assert values_in(frontmatter.with_fields(markdown, values)) == (kept | as_lists(values), text)
    except Refused:
        assert any(form in markdown for form in ("{a: b}", "? q", "\n  ", "\n\t"))


@fuzzing(30)
@given(st.lists(st.dictionaries(TEXT, TEXT, max_size=2), max_size=4), ENCODINGS, NEWLINES, st.integers(0, 3))
def test_json_lines_survive_blank_lines_and_a_last_line_cut_short(records, encoding, newline, blanks):
    text = "".join(json.dumps(each, ensure_ascii=False) + "\n" * (1 + blanks) for each in records)
    (path := Path("a.jsonl")).write_text(text + '{"cut": "sh', encoding, newline=newline)
    *whole, last = inputs.json_lines(path)
    assert [each.value for each in whole] == records
    assert last.value.line == text.count("\n") + 1


SAID = made_of("word", " ", "\n", "## Next", "- ", "1. ", "\\", "```", "#", size=5).map("{} x".format)


@fuzzing(50)
@given(SAID, st.lists(SAID, max_size=3))
def test_no_part_of_a_checkpoint_can_pose_as_another(task, failed):
    read = checkpoints.parse(checkpoints.render(checkpoints.Checkpoint(task=task, failed=tuple(failed))))
    flat = [" ".join(each.split()) for each in (task, *failed)]
    assert read == checkpoints.Checkpoint(task=flat[0], failed=tuple(flat[1:]))


AUTO = made_of(
    "\n", "\n", "- ", "auto", "Dream", "recall", ":", " = ", " ", "on", "OFF", "```\n", "**", "#", "."
)


@fuzzing(30)
@given(AUTO, st.booleans())
def test_setting_one_switch_leaves_the_others(text, on):
    (vault := Vault(load_settings(os.environ))).create()
    (vault.root / "auto.md").write_text(text)
    before = {name: each.on for name, each in switches.load(vault).switches.items()}
    switches.turn(vault, "dream", on=on)
    assert {name: each.on for name, each in switches.load(vault).switches.items()} == before | {"dream": on}


NAME = st.from_regex(r"[a-z][a-zA-Z0-9_-]{1,6}", fullmatch=True)
REMOTES = (
    "git@{}:{}.git",
    "ssh://git@{}:2222/{}",
    "https://me:p@ss@{}/{}.git/",
    "git+ssh://{}/{}",
    "http://{}/{}?t=1",
)


@fuzzing(30)
@given(NAME, NAME, NAME)
def test_each_spelling_of_a_remote_is_the_same_and_has_no_credentials(host, owner, name):
    spelled = {normalise_remote(form.format(f"{host}.com", f"{owner}/{name}")) for form in REMOTES}
    assert spelled == {f"{host}.com/{owner}/{name}".lower()}


NOISE = made_of(*"\"'=:<>@\\\n é\ud800", "password", "Bearer ", "://", "<private>", "key", "curl -u ", "İ")


@fuzzing(80)
@given(NOISE, NOISE)
def test_a_token_is_redacted_whatever_surrounds_it(before, after):
    secret = "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0hL3nR6"
    assert secret[:12].encode() not in redact(f"{before} ghp_{secret} {after}").encode()


HEADERS = made_of(
    *("---\n", "+++\n", "\n", "# c\n", "text\n", "title: a: b\n", "title:x\n", "a: {{d}}\n", "\t- y\n"),
    *("k: [1,\n", "]\n", "  z: w\n", "a = 1\n", '{"id": 1}\n', "? q\n", "id: &x 1\n", "kind: |\n", "'\x1b\n"),
)


@fuzzing(150)
@given(st.sampled_from(["", "---\n", "+++\n"]), HEADERS | MARKDOWN)
def test_any_header_is_mended_into_one_that_can_be_edited_and_the_body_stays(opening, header):
    markdown = headers.mend(f"{opening}{header}---\n\nThe body.\n").markdown
    edited = frontmatter.with_fields(markdown, {"id": "m", "title": "t"})
    assert "The body." in frontmatter.split(edited)[1]
