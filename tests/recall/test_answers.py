"""A pack has what the prompt is about, as it stands now, and nothing that only looks like it."""

from datetime import UTC, datetime, timedelta

import pytest

from support import Session, by_hand, handed, import_events, texts

JEST = "Tests use Vitest, never Jest."
NEIGHBOURS = [
    "Contract tests use Pact, and its broker must be up.",
    "Workouts are saved in SQLite on the phone.",
    "Feature flags are defined in Unleash.",
    "The new package layout keeps sources under src.",
]


def ago(days):
    return datetime.now(UTC) - timedelta(days)


def packed(memory, prompt):
    return [hit.text for hit in memory.recall(prompt).items]


def saved(memory, *notes):
    ids = [memory.remember(text).id for text in notes]
    memory.index()
    return ids


def four_days_apart(memory, older, newer):
    ids = [memory.remember(text, valid_from=ago(days)).id for text, days in ((older, 5), (newer, 1))]
    memory.index()
    return ids


@pytest.mark.parametrize(
    ("older", "newer", "question"),
    [
        (
            "The export worker is written in Go.",
            "The export worker is deployed in Frankfurt.",
            "what language is the export worker written in?",
        ),
        (
            "The importer supports CSV files.",
            "The importer supports Parquet files.",
            "what can the importer read?",
        ),
        ("Debug logs are kept for 3 days.", "Audit logs are kept for 90 days.", "how long are logs kept?"),
        (
            "Usernames have at least 3 letters.",
            "Usernames have at most 32 letters.",
            "how long is a username?",
        ),
        ("Bug triage starts at 2pm.", "Bug triage starts at 14:00.", "when does bug triage start?"),
    ],
)
def test_two_true_facts_about_one_thing_both_stand(either_ranker, memory, older, newer, question):
    four_days_apart(memory, older, newer)
    text = memory.resume(question).text
    assert older in text
    assert newer in text
    assert "replace" not in text
    assert [hit.caveat for hit in memory.search(question).hits] == ["", ""]


@pytest.mark.parametrize(
    ("older", "newer", "question"),
    [
        (
            "We use yarn as the package manager.",
            "We use pnpm as the package manager.",
            "which package manager?",
        ),
        (
            "Invite links expire after 48 hours.",
            "Invite links expire after seven days.",
            "invite link expiry",
        ),
        ("Our uptime target is 99.9%.", "Our uptime target is 99.99%.", "what is the uptime target?"),
        (
            "Attachments can be up to 10 MB.",
            "Raised the attachment limit to 25 MB.",
            "are attachments limited to 10 MB?",
        ),
        ("The free tier includes SSO.", "There is no SSO on the free tier.", "does the free tier have SSO?"),
        (
            "Migrations run before the pods start.",
            "Migrations run after the pods start.",
            "when do migrations run?",
        ),
        *(
            (
                f"The export job retries when {old}",
                f"The export job retries when {new}",
                "when does the export job retry?",
            )
            for old, new in (("status == failed", "status != failed"), ("rows > 500", "rows < 500"))
        ),
    ],
)
def test_a_newer_value_comes_first_and_the_older_is_marked(either_ranker, memory, older, newer, question):
    _, new = four_days_apart(memory, older, newer)
    given = [(hit.text, hit.caveat) for hit in memory.recall(question).items]
    assert given == [(newer, ""), (older, f"may be replaced by {new}")]


def test_resume_hides_an_older_value_only_if_it_is_sure(memory):
    four_days_apart(memory, "We use yarn as the package manager.", "We use pnpm as the package manager.")
    four_days_apart(memory, "The seat hold lasts ten minutes.", "The seat hold now lasts twelve minutes.")
    tools, hold = memory.resume("which package manager?"), memory.resume("how long is a seat hold?")
    assert ["may be replaced" in hit.caveat for hit in tools.hits] == [True, False]
    assert [hit.text for hit in hold.hits] == ["The seat hold now lasts twelve minutes."]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("The billing service calls the ledger service", "The ledger service calls the billing service"),
        (
            "The billing service must not call the ledger service",
            "The billing service must call the ledger service",
        ),
    ],
)
def test_the_same_words_in_another_sense_are_no_duplicate(memory, one, other):
    saved(memory, one, other)
    assert set(packed(memory, "does the billing service call the ledger service?")) == {one, other}


def test_the_same_lines_in_another_order_are_no_duplicate(memory):
    both = [f"Gateway ports\nstaging:\n{a}\nproduction:\n{b}" for a, b in ((8080, 9090), (9090, 8080))]
    saved(memory, *both)
    assert set(packed(memory, "what are the gateway ports?")) == set(both)


def test_a_text_that_another_has_whole_is_a_duplicate(memory):
    said = {"a": "Invoices are rounded once. It is done in ledger.py.", "b": "invoices are  rounded once"}
    import_events(memory, [{"text": text, "id": id} for id, text in said.items()])
    import_events(memory, [{"text": "Invoices are rounded once!", "id": "c"}])
    assert len([text for text in packed(memory, "how are invoices rounded?") if text != said["a"]]) <= 1


@pytest.mark.parametrize(
    "amendment",
    [
        "Change of plan on Friday deploys: hotfixes may go out if the on-call engineer approves.",
        "Let's allow hotfix deploys on Friday, when the on-call engineer approves.",
        "Actually, Friday deploys are ok as long as the on-call engineer approves.",
        "From now on Friday deploys are fine for hotfixes, if the on-call engineer approves.",
    ],
)
@pytest.mark.parametrize("session", ["first", "second"])
def test_a_rule_does_not_come_without_its_amendment(either_ranker, memory, amendment, session):
    Session("first").say("Never deploy to production on a Friday.", "Understood.").fire()
    Session(session).say(amendment, "Noted.").fire()
    memory.index()
    text = handed("can I deploy to production on Friday?")
    assert "on-call engineer approves" in text


def test_an_amount_that_a_later_session_changed_comes_first(either_ranker, memory):
    turns = {
        "2026-03-01": ["How long should the basket hold seats?", "The basket holds seats for 20 minutes."],
        "2026-05-01": [
            "Abandoned baskets are blocking seats.",
            "I cut the basket's hold on seats to 8 minutes.",
        ],
    }
    import_events(
        memory,
        [
            {"text": text, "at": day, "session": day, "speaker": speaker}
            for day, said in turns.items()
            for speaker, text in zip(("user", "assistant"), said, strict=True)
        ],
    )
    memory.index()
    new, old = memory.recall("how long does the basket hold seats?").items
    assert "8 minutes" in new.text
    assert old.caveat == f"may be replaced by {new.id}"


def test_of_two_sessions_with_the_same_time_neither_replaces_the_other(memory):
    turns = {
        "one": ["How long should the basket hold seats?", "The basket holds seats for 20 minutes."],
        "other": [
            "How long does the basket hold seats at checkout?",
            "The basket holds seats for 8 minutes.",
        ],
    }
    import_events(
        memory,
        [
            {"text": text, "at": "2026-03-01", "session": session, "speaker": speaker}
            for session, said in turns.items()
            for speaker, text in zip(("user", "assistant"), said, strict=True)
        ],
    )
    assert [hit.caveat for hit in memory.recall("how long does the basket hold seats?").items] == ["", ""]


@pytest.mark.parametrize(
    ("exact", "near_miss", "query"),
    [
        ("3.11.4", "Python 3.11.", "3.11.4"),
        ("3.11.4", "Python 3.11 has a bug.", "the bug in Python 3.11.4"),
        ("SHOP-1234", "SHOP-1243 is about checkout.", "what is SHOP-1234 about?"),
        ("src/api/users.py", "See src/api/v2/users.py.", "src/api/users.py"),
        ("getUserName", "Get the user name.", "getUserName"),
    ],
)
def test_an_exact_identifier_beats_a_near_miss(either_ranker, memory, exact, near_miss, query):
    long = "The gardener waters the roses, and then rakes the gravel paths. " * 9 + f"She said {exact} once."
    saved(memory, near_miss, long)
    assert texts(memory.search(query)) == [long, near_miss]


@pytest.mark.parametrize(
    ("typed", "other", "word", "unmarked"),
    [
        ("दिन में बैकअप चलता है", "दान का पेज टूटा है", "दिन", "दन"),
        ("Trang bán hàng chạy rất chậm vào buổi sáng", "Cái bàn", "bán", "ban"),
    ],
)
def test_a_word_as_it_was_typed_comes_first(either_ranker, memory, typed, other, word, unmarked):
    saved(memory, typed, other)
    assert texts(memory.search(word)) == [typed, other]
    assert set(texts(memory.search(unmarked))) == {typed, other}


@pytest.mark.parametrize("question_last", [False, True])
def test_a_long_query_keeps_what_it_is_about(either_ranker, memory, question_last):
    noise = [f"  frame_{n:03}x at /opt/vendor/lib{n}q.so+0x{n * 7919:x}" for n in range(90)]
    others = [{"text": "\n".join(noise[n : n + 15])} for n in range(0, 90, 15)]
    others += [
        {"text": f"Step {n}: the {word} page loads."}
        for n in range(8)
        for word in ("invoice", "export", "empty")
    ]
    import_events(memory, [*others, {"text": (answer := "The invoice export crashed on an empty basket.")}])
    memory.index()
    lines = ["Why does the invoice export crash when the basket is empty?", "", *noise]
    assert texts(memory.search("\n".join(lines[::-1] if question_last else lines)))[0] == answer


@pytest.mark.parametrize("turns", [0, 3000])
def test_a_memory_speaks_when_it_is_named_however_much_else_is_stored(memory, turns):
    chatter = (f"Step {n}: set up the new package, and run jest for the new package." for n in range(turns))
    import_events(
        memory,
        [{"text": text, "session": f"s{n // 50}", "speaker": "user"} for n, text in enumerate(chatter)]
        or [{"text": "Hello"}],
    )
    memory.remember(JEST, kind="preference")
    saved(memory, *NEIGHBOURS[:3])
    assert [hit.text for hit in memory.recall("set up jest for the new package").items if not hit.host] == [
        JEST
    ]


@pytest.mark.parametrize(
    "prompt",
    [
        "bump the memory of the k8s deployment",
        "is the production cluster down?",
        "the kubernets job is stuck",
    ],
    ids=["alias", "title", "misspelt"],
)
def test_a_memory_is_named_by_its_title_or_another_name(either_ranker, memory, prompt):
    text = "It runs on Kubernetes, and changes go through the Helm chart."
    memory.remember(text, title="Production cluster", fields={"aliases": "k8s, kube"})
    saved(memory, *NEIGHBOURS)
    assert packed(memory, prompt) == [text]


def test_a_list_of_aliases_in_a_file_names_it(memory):
    by_hand("---\naliases:\n  - BOL\n  - waybill\n---\nIts legal footer may not be changed.")
    assert packed(memory, "put the phone number on the waybill") == ["Its legal footer may not be changed."]


def test_a_memory_that_only_mentions_the_name_stays_out(either_ranker, memory):
    memory.remember(own := "It holds only quotes, which expire in 15 minutes.", title="Redis")
    saved(memory, "The pricing engine is written in Go, and it asks Redis first.", *NEIGHBOURS)
    assert packed(memory, "put the draft form in Redis") == [own]


def test_an_everyday_word_names_no_memory(either_ranker, memory):
    saved(memory, JEST, *NEIGHBOURS)
    assert packed(memory, "add a --verbose flag to the script") == []
    assert packed(memory, "hide the map behind a feature flag") == [NEIGHBOURS[2]]


def test_resume_finds_a_task_that_is_worded_differently(vectors, memory):
    saved(memory, note := "Customers are charged through Stripe.", *NEIGHBOURS)
    assert [hit.text for hit in memory.resume("set up the payment provider").hits] == [note]


def test_resume_says_only_that_nothing_matched(memory):
    saved(memory, "Customers are charged through Stripe.")
    assert "Nothing matched this task." in memory.resume("repaint the bicycle shed").text


def test_resume_carries_what_followed_a_checkpoint_in_other_words(vectors, memory):
    memory.checkpoint(task="Rewrite the timetable importer", next="Delete the old parser", at=ago(3))
    saved(memory, note := "Don't remove the legacy parser yet, as one operator needs it.", *NEIGHBOURS[:3])
    text = memory.resume("carry on with the timetable importer").text
    assert note in text
    assert not any(other in text for other in NEIGHBOURS)


@pytest.mark.parametrize(
    ("note", "unrelated", "related"),
    [
        ("すべての画像を圧縮してください", "すべてのテストを直してください", "画像はどう圧縮しますか？"),
        ("请把所有的图片都压缩一下", "请把所有的变量都改一下", "图片怎么压缩？"),
        ("모든 이미지를 압축해 주세요", "모든 변수를 바꿔 주세요", "이미지는 어떻게 압축하나요?"),
        ("กรุณาบีบอัดรูปภาพทั้งหมดด้วยครับ", "กรุณาเปลี่ยนชื่อตัวแปรทั้งหมดด้วยครับ", "บีบอัดรูปภาพอย่างไร"),
        (
            "Пожалуйста, всегда сжимайте все картинки",
            "Пожалуйста, всегда проверяйте все кнопки",
            "Как сжимать картинки?",
        ),
        (
            "Bitte immer alle Bilder komprimieren",
            "Bitte immer alle Knöpfe zentrieren",
            "Wie soll ich die Bilder komprimieren?",
        ),
        (
            "Hay que comprimir todas las fotos",
            "Hay que centrar todas las tablas",
            "¿Cómo puedo comprimir las fotos?",
        ),
    ],
    ids=["ja", "zh", "ko", "th", "ru", "de", "es"],
)
def test_shared_function_words_recall_nothing(either_ranker, memory, note, unrelated, related):
    saved(memory, note)
    assert packed(memory, unrelated) == []
    assert packed(memory, related) == [note]


def test_another_languages_function_word_still_counts_in_english(memory):
    saved(memory, note := "The die in the press wears out after a week.", *NEIGHBOURS)
    assert packed(memory, "when does the die wear out?") == [note]
