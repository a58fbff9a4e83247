"""Numbers, paths and names that look alike are told apart, and one amount in two spellings is not."""

from datetime import UTC, datetime, timedelta

import pytest

from support import as_agent, by_hand, cli, import_events, texts

PADDING = "The gardener waters the roses, and then rakes the gravel paths. " * 9


def conflict(memory, statement, old, new):
    memory.remember(statement.format(old))
    return bool(memory.remember(statement.format(new)).conflicts)


def after_a_person(verified, text):
    """Return what becomes of an agent's text, once a person has written another."""
    by_hand(verified)
    with as_agent():
        return cli("remember", text, "--json").json["status"]


def saved(memory, *notes):
    for text in notes:
        memory.remember(text)
    memory.index()


@pytest.mark.parametrize(
    ("statement", "is_value"),
    [
        ("PAY-{} is assigned to Ana.", False),
        ("Ana is now working on #{}.", False),
        ("Error {} is retried.", False),
        ("We retry on HTTP {}.", False),
        ("The client retries on {}.", False),
        ("Room {} is booked for the team.", False),
        ("Tenant {} uses the Frankfurt region.", False),
        ("The linter ignores E{}.", False),
        ("The export batch size is {}.", True),
        ("Use {} workers for the export.", True),
        ("The client retries {} times.", True),
        ("A limit of {} is enforced on exports.", True),
        ("An exhausted quota returns HTTP {}.", True),
        ("The release blocker is PAY-{}.", True),
        ("The estimate for PAY-12 is {} hours.", True),
    ],
)
def test_another_number_is_a_conflict_only_if_it_is_a_value(memory, statement, is_value):
    assert conflict(memory, statement, 502, 503) == is_value


@pytest.mark.parametrize(
    "statement", ["PAY-{} is open and is due in {} days.", "PAY-{} is open. It takes {} days."]
)
@pytest.mark.parametrize("ticket", [12, 13])
def test_a_later_clause_is_about_the_same_ticket(memory, statement, ticket):
    memory.remember(statement.format(12, 3))
    assert bool(memory.remember(statement.format(ticket, 5)).conflicts) == (ticket == 12)


@pytest.mark.parametrize(
    ("text", "status"), [("PAY-13 is assigned to Ana.", "stored"), ("PAY-12 is not assigned to Ana.", "held")]
)
def test_an_agent_is_held_only_against_the_same_verified_ticket(text, status):
    assert after_a_person("PAY-12 is assigned to Ana.", text) == status


@pytest.mark.parametrize(
    ("statement", "is_kept"),
    [
        ("PAY-{} is assigned to Ana.", True),
        ("Ticket #{} is now assigned to Ana.", True),
        ("The client retries on HTTP {}.", True),
        ("Room {} is booked for the team.", True),
        ("The export batch size is {}.", False),
    ],
)
def test_resume_drops_an_old_amount_but_not_a_thing_with_another_number(memory, statement, is_kept):
    older, newer = statement.format(502), statement.format(503)
    for text, days in ((older, 5), (newer, 1)):
        memory.remember(text, valid_from=datetime.now(UTC) - timedelta(days))
    memory.index()
    text = memory.resume(statement.format("")).text
    assert newer in text
    assert (older in text) == is_kept


@pytest.mark.parametrize(
    ("statement", "amount", "same", "other"),
    [
        ("The cloud budget is {}.", "$5k", "$5,000", "$5m"),
        ("The cloud budget is {}.", "$1.5m", "1.5 million dollars", "$1.5bn"),
        ("The export batch size is {}.", "10k", "10,000", "10M"),
        ("The export batch size is {}.", "twenty-five", "25", "twenty"),
        ("The export batch size is {}.", "two thousand five hundred", "2500", "two hundred"),
        ("The backup starts at {}.", "12am", "00:00", "12pm"),
        ("The backup starts at {}.", "9:00 UTC+2", "9am UTC+02:00", "9:00 UTC-2"),
        ("The freezer alarm is set to {}.", "-5", "minus five", "5"),
        ("The credit floor is {}.", "-$50", "$-50", "$50"),
        ("The contract ends on {}.", "31 March 2027", "2027-03-31", "31 March 2028"),
        ("The contract ends on {}.", "31 March 2027", "March 31", "30 March"),
        ("The Studio plan costs {}.", "$10 per month", "$120 a year", "$10 per year"),
        ("The Studio plan costs {}.", "$10/mo", "$10", "$12"),
        ("Audit logs are kept for {}.", "a year", "365 days", "300 days"),
        ("Audit logs are kept for {}.", "three months", "90 days", "a year"),
        ("Audit logs are kept for {}.", "365 days", "twelve months", "360 days"),
    ],
)
def test_an_amount_conflicts_with_another_but_not_with_its_other_spelling(
    memory, statement, amount, same, other
):
    first = memory.remember(statement.format(amount)).id
    assert first not in memory.remember(statement.format(same)).conflicts
    assert first in memory.remember(statement.format(other)).conflicts


@pytest.mark.parametrize(("price", "status"), [("$100 per year", "stored"), ("$12 per month", "held")])
def test_a_yearly_price_may_stand_beside_a_monthly_one(price, status):
    assert after_a_person("The plan costs $10 per month.", f"The plan costs {price}.") == status


@pytest.mark.parametrize(
    ("query", "exact", "near_miss"),
    [
        ("#4521", "#4521", "It has 4521 rows."),
        ("api/users.py", "src/api/users.py", "See src/api/user.py."),
        ("src/api/users.py:42", "src/api/users.py", "See src/api/user.py."),
    ],
)
def test_every_exact_match_beats_a_near_miss(either_ranker, memory, query, exact, near_miss):
    saved(memory, near_miss, long := f"{PADDING}She said {exact} once.", short := f"Look at {query} first.")
    assert texts(memory.search(query)) == [short, long, near_miss]


@pytest.mark.parametrize("query", ["api/users.py", "src/api/users.py:42"])
def test_a_path_beats_the_same_file_name_in_another_folder(either_ranker, memory, query):
    saved(memory, other := "See src/api/v2/users.py.", long := f"{PADDING}She said src/api/users.py once.")
    assert texts(memory.search(query)) == [long, other]


@pytest.mark.parametrize(
    ("query", "near_miss", "own"),
    [("#4521", "It has 4521 rows.", "4521"), ("api/users.py", "See src/api/user.py.", "api/user.py")],
)
def test_a_near_miss_names_no_memory(vectors, memory, query, near_miss, own):
    saved(memory, near_miss, f"{PADDING}She said {query} once.")

    def is_named(asked):
        return any(
            "named" in hit.features
            for hit in memory.search(asked, explain=True).hits
            if hit.text == near_miss
        )

    assert not is_named(query)
    assert is_named(own)


@pytest.mark.parametrize(
    ("one", "other", "count"),
    [
        ("The assets bucket is Assets-Prod.", "The assets bucket is assets-prod.", 2),
        ("Assets-prod is the assets bucket.", "assets-prod is the assets bucket.", 2),
        ("The assets bucket is assets-prod.", "the assets bucket is assets-prod", 1),
    ],
)
def test_the_case_of_a_name_makes_another_text(memory, one, other, count):
    import_events(memory, [{"text": one, "id": "a"}, {"text": other, "id": "b"}])
    assert len(memory.recall("which is the assets bucket?").items) == count


@pytest.mark.parametrize(
    ("prompt", "count"), [("画像を圧縮する方法は？", 1), ("テストを実行する方法は？", 0)]
)
def test_a_japanese_question_of_how_recalls_only_the_note_on_its_subject(memory, prompt, count):
    saved(
        memory, "画像はアップロード前にWebPで圧縮します。", "ログを削除する方法は管理者だけが知っています。"
    )
    assert len(memory.recall(prompt).items) == count


def test_a_name_from_code_does_not_outweigh_a_sentence_about_the_subject(memory):
    fix = memory.remember("add_index no longer fails on columns containing spaces").id
    memory.remember("Rename the argument of table.add_index")
    hits = memory.search("fixed `table.add_index` failing on columns containing spaces").hits
    assert hits[0].id == fix
