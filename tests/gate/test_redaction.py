import random
import string

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from afterword.core.ids import stable_id
from afterword.core.records import Caller
from afterword.gate.memories import Draft, compose
from afterword.gate.redaction import redact
from bench.secrets import cases_of

from support import Session, cli, files_holding, import_events, stored_events


def made_up(length, alphabet=string.ascii_letters + string.digits):
    return "".join(random.Random(length).choices(alphabet, k=length))


HEX = made_up(32, "0123456789abcdef")
KEY = "PRIVATE KEY-----"
SECRETS = [
    ("token ghp_{}", made_up(36), "token ghp_(redacted)"),
    ("github_pat_{}", made_up(70), "github_pat_(redacted)"),
    ("use sk-ant-{} now", made_up(80), "use sk-ant-(redacted) now"),
    ("sk-{}.", made_up(48), "sk-(redacted)."),
    ("xoxb-{}", made_up(40), "xoxb-(redacted)"),
    ("AKIA{}", made_up(16, string.ascii_uppercase), "AKIA(redacted)"),
    ("sk_live_{}", made_up(24), "sk_live_(redacted)"),
    ("eyJhbGciOiJIUzI1NiJ9.{}.c2ln", made_up(30), "eyJ(redacted)"),
    ("Authorization: Bearer {}", "plainwords", "Authorization: Bearer (redacted)"),
    ("curl -u deploy:{} example.com", "hunter2", "curl -u deploy:(redacted) example.com"),
    ("postgres://app:{}@db/shop", "p@ss1", "postgres://app:(redacted)@db/shop"),
    ("export DB_PASSWORD={}", "hunter2", "export DB_PASSWORD=(redacted)"),
    ('{{"api_key": "{}"}}', "abc123def456", '{"api_key": "(redacted)"}'),
    ("the password is {} today", "hunter2", "the password is (redacted) today"),
    ("a <private>{}</private> b", "my diagnosis", "a (redacted) b"),
    ("a <PRIVATE>x <private>y</private> {}</private> b", "nested", "a (redacted) b"),
    ("a <private>{} and all that follows", "unclosed", "a (redacted)"),
    (f"a -----BEGIN RSA {KEY}\n{{}}\n-----END RSA {KEY} b", made_up(64), "a (redacted) b"),
    (f"-----BEGIN OPENSSH {KEY}\n{{}}", made_up(64), "(redacted)"),
    *(
        (template, secret, template.format("(redacted)"))
        for template, secret in [
            ("DB_PASSWORD_STAGING={}", "hunter2"),
            ("API_KEY_OPENAI={}", HEX),
            ("STRIPE_KEY={}", HEX),
            ("**Password:** {} there", "hunter2"),
            ("**API key**: {}", HEX),
            ('const password: string = "{}";', "hunter2"),
            ("POSTGRES_PASSWORD={}", "mysecretpassword"),
            ('password: "{}"', "topsecret"),
            ("DB_PASSWORD={}", "Xk9(2mQ!vz"),
            ('password="{}"', "(Xk92mQvz"),
            ('dbPass = "{}"', "hunter2"),
            ("postgres://u:{}@db/x", "2024#Winter"),
            ("https://{}@example.com/a.git", HEX),
            ("mysql -u root -p{} shop", "S3cr3t"),
            ("CREATE ROLE app WITH PASSWORD '{}';", "two words"),
            ("<password>{}</password>", "hunter2"),
        ]
    ),
    ("it printed {}", made_up(44), "it printed (redacted)"),
]


@pytest.mark.parametrize(("template", "secret", "expected"), SECRETS)
def test_a_secret_is_removed_and_its_surroundings_stay(template, secret, expected):
    assert redact(template.format(secret)) == expected


@pytest.mark.parametrize(
    "text",
    [
        'key = os.environ["KEY"]',
        "password = getpass()",
        "token: ${{ secrets.TOKEN }}",
        "def login(password: str) -> None",
        "commit 9d356847d46ece3a0bbd3bd64eef89afc78dae74",
        "sha256:" + made_up(64, "0123456789abcdef"),
        "session 253fd5ef-38bf-4f4a-804a-98df5088a868",
        "src/components/Checkout/PaymentMethodSelectorContainer.test.tsx",
        "test_erased_text_does_not_return_with_its_transcript",
        "https://example.com:8443/a@b",
        "the token budget is 600",
        "connect(password=newPassword)",
        "password = read_secret(name,\n    default)",
        "DB_PASSWORD_FILE=secret1.txt",
        "PASSWORD_MIN_LENGTH=1024",
        f"CACHE_KEY={HEX}",
        "mysql -P3306 -p shop",
        "ssh://git@example.com/a",
    ],
)
def test_harmless_text_is_unchanged(text):
    assert redact(text) == text


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.sampled_from([t.format(s) for t, s, _ in SECRETS]) | st.text(max_size=20), max_size=5))
def test_redacting_twice_is_redacting_once(parts):
    once = redact("\n".join(parts))
    assert redact(once) == once


CASES = list(cases_of("open"))


def test_every_everyday_way_of_writing_a_secret_is_caught():
    assert [case.text for case in CASES if not case.is_caught_in(redact(case.text))] == []


def test_no_look_alike_is_masked():
    assert [case.text for case in CASES if not case.secrets and redact(case.text) != case.text] == []


def test_a_long_secret_is_masked_to_its_end():
    assert redact(f"DB_PASSWORD={'horse1' * 1000} ok") == "DB_PASSWORD=(redacted) ok"


def test_a_block_after_a_mention_of_its_tag_is_masked():
    assert redact("Use <private> tags: <private>my rash</private>.") == "Use <private> tags: (redacted)."


def test_a_memory_is_stored_as_it_is_redacted_whatever_its_title_holds():
    def stored(text):
        return compose(Draft(text, "note", "", {}), Caller("script", "cli", "script")).note

    notes = {case.text: stored(case.text) for case in CASES if redact(case.text) != "(redacted)"}
    assert [text for text, note in notes.items() if note.text != redact(text).strip()] == []


def test_no_route_leaves_a_secret_anywhere_in_the_home(memory, vectors, tmp_path):
    token, harmless = made_up(36), 'key = os.environ["KEY"]'
    leaky = f"deploy with ghp_{token} at https://ci:{token}@example.com\n{harmless}\n<private>{token}"
    session = (
        Session("s")
        .say(leaky, leaky)
        .use("Bash", f"error: {leaky}", True, command=f"{'x' * 390} ghp_{token}")
    )
    session.fire()
    session.ask(leaky)
    saved = cli("remember", leaky, "--title", f"ghp_{token}", "--tag", f"ghp_{token}", "--json").json
    cli("edit", saved["id"], "--text", f"again {leaky}")
    import_events(memory, [{"text": leaky, "session": f"ghp_{token}", "speaker": f"ghp_{token}"}])
    (tmp_path / f"ghp_{token}.md").write_text(leaky)
    memory.import_markdown(tmp_path / f"ghp_{token}.md")
    cli("search", leaky)
    cli("index")
    assert files_holding(token[:6]) == []
    assert harmless in stored_events()[0]["text"]
    assert len(memory.search("deploy with").hits) == 6


def test_a_memory_about_passwords_keeps_the_ids_in_its_frontmatter():
    ids = [stable_id("e", str(number)) for number in range(200)]
    fields = {"sources": ["session:ses_4f3aB9x2Kq7LmZ"], "links": ids, "signature": "xv435hqdp6zp"}
    named = {f"result-{id}": "The login works" for id in ids}
    draft = Draft("The login password is rotated", "note", "", fields | named)
    note = compose(draft, Caller("script", "cli", "script")).note
    assert (note.sources, note.links) == (tuple(fields["sources"]), tuple(ids))
    assert note.properties == (("signature", "xv435hqdp6zp"), *named.items())


@pytest.mark.parametrize("ending", ["5pw", "pwd", "key", "psk", "jwt"])
@pytest.mark.parametrize(
    "line",
    [
        "basis-ex3dntqc17{}: e5hfsf73vgkfe k844gcvbapw4 e2zf8j2z405k3",
        "basis-ex3dntqc17bjc: e5hfsf73v9{} k844gcvbapw4 e2zf8j2z405k3",
        "basis-ex3dntqc17bjc: e5hfsf73vgkfe k844gcvb9{} e2zf8j2z405k3",
        "result-ex3dntqc17{}: Queue2Worker now polls the table.",
        "See m5hfsf73v9{} m2zf8j2z405k3",
    ],
)
def test_our_own_id_names_no_secret_whatever_it_ends_in(line, ending):
    assert redact(line.format(ending)) == line.format(ending)


@pytest.mark.parametrize("lead", ["webserver1pw: ", "webserver1pw ", "masterdb001pw=", "e5hfsf73vgkfe pw: "])
def test_a_secret_is_masked_though_it_or_its_name_could_be_an_id(lead):
    assert redact(f"{lead}k844gcvbapw4") == f"{lead}(redacted)"
