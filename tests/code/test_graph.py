from pathlib import Path

import pytest

from afterword import AfterwordError, Memory
from afterword.code import anchors, store
from afterword.home.call import open_call

from support import Session, cli, git, handed, interrupting_a_write, write_files

pytestmark = pytest.mark.usefixtures("repository")
PYTHON = {
    "shop/money.py": '"""Amounts."""\n\n\ndef round_cents(x):\n    return round(x, 2)\n'
    "\n\nclass Base:\n    pass\n",
    "shop/cart.py": "from .money import Base, round_cents\n\n\nclass Cart(Base):\n"
    "    def total(self):\n        return round_cents(1)\n",
    "shop/web.py": "from shop import cart\n\n\ndef show_page():\n    return cart.Cart.total(None)\n",
}
SCRIPT = """import {{ Base, roundCents }} from './money'
export class Cart extends Base {{ total(){} {{ return roundCents(1) }} }}
"""
LANGUAGES = {
    "python": (PYTHON, "round_cents", "Cart.total"),
    "javascript": (
        {
            "money.js": "export const roundCents = (x) => x\nexport class Base {}\n",
            "cart.js": SCRIPT.format(""),
        },
        "roundCents",
        "Cart.total",
    ),
    "typescript": (
        {
            "money.ts": "export function roundCents(x: number) { return x }\nexport abstract class Base {}\n",
            "cart.tsx": SCRIPT.format(": number"),
        },
        "roundCents",
        "Cart.total",
    ),
    "go": (
        {
            "money/money.go": "package money\n\ntype Base struct{}\n\n"
            "func RoundCents(x int) int { return x }\n",
            "cart/cart.go": 'package cart\n\nimport "example.com/shop/money"\n\n'
            "type Cart struct{ money.Base }\n\n"
            "func (c *Cart) Total() int { return money.RoundCents(1) }\n",
        },
        "RoundCents",
        "Cart.Total",
    ),
    "rust": (
        {
            "src/lib.rs": "mod cart;\nmod money;\n",
            "src/money.rs": "pub trait Base {}\npub fn round_cents(x: i32) -> i32 { x }\n",
            "src/cart.rs": "use crate::money::{round_cents, Base};\npub struct Cart;\nimpl Base for Cart {}\n"
            "impl Cart { fn total(&self) -> i32 { round_cents(1) } }\n",
        },
        "round_cents",
        "Cart.total",
    ),
}


def names(answer):
    return [each.name for each in answer.symbols]


def edit(path, old, new):
    Path(path).write_text(Path(path).read_text().replace(old, new))


@pytest.mark.parametrize(("files", "function", "method"), LANGUAGES.values(), ids=LANGUAGES)
def test_the_graph_knows_definitions_imports_calls_and_inheritance(files, function, method, memory):
    write_files(files)
    assert memory.build_graph().problems == []
    assert names(memory.graph("find", "cents")) == [function]
    assert names(memory.graph("impact", function))[0] == method
    assert names(memory.graph("impact", "Base"))[0] == "Cart"
    assert [Path(layer[0]).stem for layer in memory.graph("layers").layers][:2] == ["money", "cart"]


def test_each_question_is_answered_in_the_cli_and_the_mount(memory):
    write_files(PYTHON)
    assert names(memory.graph("path", "show_page", "round_cents")) == [
        "show_page",
        "Cart.total",
        "round_cents",
    ]
    assert names(memory.graph("impact", "round_cents")) == ["Cart.total", "show_page"]
    assert names(memory.graph("neighborhood", "Cart")) == ["Cart.total", "Base", "round_cents", "show_page"]
    assert [each.path for each in memory.graph("tour").symbols] == [*PYTHON]
    for question in (
        "find cart",
        "show Cart",
        "impact Base",
        "neighborhood Cart",
        "path Cart Base",
        "layers",
        "tour",
        "diff HEAD",
    ):
        said = cli("graph", *question.split()).out
        assert said == memory.fs(f"cat graph/{question.replace(' ', '/')}").output
        assert "shop/" in said


def test_a_wrong_or_doubtful_name_says_what_to_do(memory):
    write_files({"a.py": "def run(): ...\n", "b.py": "def run(): ...\n"})
    with pytest.raises(AfterwordError, match=r"a\.py::run, b\.py::run"):
        memory.graph("show", "run")
    assert memory.graph("show", "b.py::run").symbols[0].path == "b.py"
    assert "no symbol" in cli("graph", "show", "walk").err
    assert cli("graph", "diff", "--", "--output=x").status != 0
    assert not Path("x").exists()


def test_only_new_content_is_parsed(memory):
    write_files(PYTHON | {".gitignore": "built/\n", "built/copy.py": "def copy(): ...\n"})
    assert (memory.build_graph().parsed, memory.build_graph().parsed) == (3, 0)
    Path("shop/web.py").rename("shop/site.py")
    edit("shop/money.py", "2)", "3)")
    assert memory.build_graph().parsed == 1
    assert memory.graph("show", "show_page").symbols[0].path == "shop/site.py"


def test_any_two_commits_can_be_compared(memory, repository):
    def commit():
        git(repository, "add", ".")
        git(repository, "commit", "-m", "Change")

    write_files(PYTHON)
    commit()
    edit("shop/money.py", "2)", "3)")
    edit("shop/web.py", "show_page", "render")
    expected = [("changed", "round_cents"), ("removed", "show_page"), ("added", "render")]
    assert [(each.relation, each.name) for each in memory.graph("diff").symbols] == expected
    commit()
    assert [(each.relation, each.name) for each in memory.graph("diff", "HEAD~", "HEAD").symbols] == expected
    assert memory.graph("diff").symbols == []


def test_a_file_that_does_not_parse_is_reported_and_skipped(memory):
    write_files(PYTHON | {"broken.py": "def fine(): ...\ndef (:\n", "deep.js": "[" * 50_000})
    Path("binary.go").write_bytes(bytes(range(256)))
    built = memory.build_graph()
    assert built.files == 3
    assert len(built.problems) == 3
    assert any("broken.py, line 2" in each for each in built.problems)


def test_a_prompt_that_names_a_symbol_finds_its_neighbours_memories(memory):
    write_files(PYTHON | {"shop/mail.py": "def send_mail(): ...\n"})
    memory.remember("round_cents must use banker's rounding, as the auditors require")
    memory.remember("send_mail goes through the relay, as the firewall requires")
    assert "banker" not in handed("Make Cart.total faster")
    memory.build_graph()
    given = handed("Make Cart.total faster")
    assert "banker" in given
    assert "relay" not in given
    assert "banker" in memory.graph("show", "round_cents").text


def test_a_memory_is_stale_once_its_symbol_changes_or_goes(memory):
    def caveat():
        return memory.search("banker's rounding").hits[0].caveat or ""

    write_files(PYTHON)
    memory.build_graph()
    id = memory.remember("round_cents must use banker's rounding").id
    edit("shop/money.py", "class Base", "class Root")
    assert "stale" not in caveat()
    edit("shop/money.py", "2)", "3)")
    assert "round_cents has changed" in caveat()
    assert "stale" in Session("later").ask("Does round_cents use banker's rounding?")
    memory.edit(id, "round_cents must use banker's rounding, to three places")
    assert "stale" not in caveat()
    edit("shop/money.py", "round_cents", "to_cents")
    assert "round_cents is gone" in caveat()


def test_a_memory_that_is_anchored_during_an_erasure_keeps_its_anchor(memory):
    def anchor_another():
        with Memory() as other:
            other.remember("round_cents must use banker's rounding")

    write_files(PYTHON)
    memory.build_graph()
    id = memory.remember("show_page is never cached").id
    with interrupting_a_write(lambda path: "anchors" in path.parent.name, anchor_another):
        anchors.keep_only(
            home := open_call("python", None).home, home.projects.all()[0].id, lambda each, _: each == id
        )
    edit("shop/money.py", "2)", "3)")
    assert "round_cents has changed" in (memory.search("banker's rounding").hits[0].caveat or "")


PAY = "def pay_all(xs):\n    for x in xs:\n        x.pay()\n    commit()\n"


def test_moving_or_laying_out_a_function_is_no_change_but_indenting_a_line_is(memory):
    def caveat():
        return memory.search("commits once").hits[0].caveat or ""

    write_files({"a.py": PAY})
    memory.build_graph()
    memory.remember("pay_all commits once")
    write_files({"a.py": "", "b.py": PAY.replace("    ", "  ").replace("(xs)", "(\n xs\n)")})
    assert caveat() == ""
    write_files({"a.py": PAY.replace("    commit", "        commit"), "b.py": ""})
    assert "pay_all has changed" in caveat()


def test_a_stale_memory_is_marked_in_its_file_and_beside_its_symbol(memory):
    def marked():
        texts = memory.fs("cat memories/*/*").output, memory.graph("show", "pay_all").text
        return ["stale: pay_all has changed" in text for text in texts]

    write_files({"a.py": PAY})
    memory.build_graph()
    memory.remember("pay_all commits once")
    assert marked() == [False, False]
    edit("a.py", "commit", "flush")
    assert marked() == [True, True]


GO = {
    "go.mod": "module example.com/shop\n",
    "shop.go": "package shop\nfunc Open() {}\n",
    "http/h.go": "package http\nfunc Get() {}\n",
    "a/a.go": 'package a\nimport ("net/http"\n"example.com/shop")\nfunc Far() { http.Get(); shop.Open() }\n',
    "b/b.go": 'package b\nimport "example.com/shop/http"\nfunc Near() { http.Get() }\n',
}
DB = {
    "db.py": "import subprocess\ndef parse(): ...\ndef retry(f): ...\n"
    "class Db:\n    def __init__(self): ...\n    def wait(self): ...\n"
    "@retry\ndef apply(parse):\n    parse()\n    subprocess.Popen('x').wait()\n"
    "def start():\n    parse()\n    Db().wait()\n"
}
RUST = {
    "Cargo.toml": '[package]\nname = "my-shop"\n',
    "src/lib.rs": "pub mod money;\n",
    "src/money.rs": 'pub fn cents() {}\npub fn label() { format!("{}", cents()); }\n',
    "src/main.rs": "use my_shop::money::cents;\nfn main() { cents(); }\n",
}
JS = {
    "cart.js": "export default function makeCart() { return 'x' }\n",
    "mail.js": "exports.send = function () {}\n",
    "row.tsx": "import create from './cart'\nconst Row = memo(() => create())\nexport default Row\n",
    "tell.js": "const { send } = require('./mail')\nfunction tell() { send() }\n",
}


@pytest.mark.parametrize(
    ("files", "callers"),
    [
        (GO, {"Get": ["Near"], "Open": ["Far"]}),
        (DB, {"parse": ["start"], "Db.wait": ["start"], "Db.__init__": ["start"], "retry": ["apply"]}),
        (RUST, {"cents": ["label", "main"]}),
        (JS, {"makeCart": ["Row"], "send": ["tell"]}),
    ],
    ids=["go", "python", "rust", "javascript"],
)
def test_a_symbol_has_its_own_callers_and_not_those_of_its_namesakes(files, callers, memory):
    write_files(files)
    assert {name: sorted(names(memory.graph("impact", name))) for name in callers} == callers


def test_a_name_may_have_any_letters(memory):
    write_files({"a.py": "def größe(): ...\ndef über_alles():\n    return größe()\n"})
    memory.build_graph()
    memory.remember("über_alles is slow")
    assert names(memory.graph("impact", "größe")) == ["über_alles"]
    assert "is slow" in memory.graph("show", "über_alles").text


def test_a_name_with_require_in_it_is_imported_like_any_other(memory):
    page = "import { requireAuth as guard } from './auth'\nfunction page() { guard() }\n"
    write_files({"auth.js": "export function requireAuth() {}\n", "page.js": page})
    assert names(memory.graph("impact", "requireAuth")) == ["page"]


def test_only_commits_are_dropped_for_their_age_however_a_checkouts_path_is_spelled(
    repository, tmp_path, monkeypatch
):
    monkeypatch.setattr(store, "_COMMITS_KEPT", 0)
    with store.opened(tmp_path / "cache", 1) as database:
        with database:
            database.execute(r"INSERT INTO trees VALUES ('C:\shop', 0), ('/shop', 0), ('abc123', 0)")
        store.snapshot(database, repository, "HEAD")
        assert {name for (name,) in database.execute("SELECT name FROM trees")} == {r"C:\shop", "/shop"}


DISPATCH = {
    "go": {
        "go.mod": "module example.com/shop\n",
        "disk/disk.go": "package disk\n\ntype Disk struct{}\n\n"
        "func (d Disk) Save() { sync() }\n\nfunc sync() {}\n",
        "cart/cart.go": 'package cart\n\nimport "other.org/lib"\n\ntype Store interface{ Save() }\n\n'
        "func checkout(s Store) { s.Save() }\n\nfunc unrelated() { lib.Save() }\n",
        "tool.py": "def unrelated(x):\n    x.Save()\n",
    },
    "python": {
        "cart.py": "import lib\n\nclass Store:\n    def Save(self): ...\n\ndef checkout(s):\n    s.Save()\n\n"
        "def unrelated():\n    lib.Save()\n    Store.Save(None)\n",
        "disk.py": "from cart import Store\n\ndef sync(): ...\n\n"
        "class Disk(Store):\n    def Save(self):\n        sync()\n",
    },
    "typescript": {
        "cart.ts": "export interface Store { Save(): void }\n"
        "export function checkout(s: Store) { s.Save() }\n",
        "disk.js": "function sync() {}\nexport class Disk { Save() { sync() } }\n",
    },
    "rust": {
        "src/lib.rs": "mod cart;\nmod disk;\n",
        "src/cart.rs": "pub trait Store { fn Save(&self); }\npub fn checkout(s: &dyn Store) { s.Save() }\n",
        "src/disk.rs": "use crate::cart::Store;\nfn sync() {}\npub struct Disk;\n"
        "impl Store for Disk { fn Save(&self) { sync() } }\n",
    },
}


def relations(answer):
    return [(each.relation, each.name) for each in answer.symbols]


@pytest.mark.parametrize("files", DISPATCH.values(), ids=DISPATCH)
def test_a_call_through_an_interface_is_a_possible_caller(files, memory):
    write_files(files)
    assert relations(memory.graph("impact", "Disk.Save")) == [("may call", "checkout")]
    assert relations(memory.graph("impact", "sync")) == [("calls", "Disk.Save"), ("may call", "checkout")]


def test_a_base_class_may_call_an_override_and_an_unrelated_class_may_not(memory):
    calling = "    def step(self): ...\n    def run(self):\n        self.step()\n"
    write_files(
        {"a.py": f"class Base:\n{calling}class Other:\n{calling}class Job(Base):\n    def step(self): ...\n"}
    )
    assert relations(memory.graph("impact", "Job.step")) == [("may call", "Base.run")]


def test_a_method_with_no_known_caller_is_not_said_to_be_unused(memory):
    write_files(
        {"a.go": 'package a\n\ntype T int\n\nfunc (T) String() string { return "" }\n\nfunc f() {}\n'}
    )
    assert "can't be known" in memory.graph("impact", "T.String").text
    assert "can't be known" not in memory.graph("impact", "f").text


def test_a_go_packages_tests_are_no_part_of_what_it_uses_or_offers():
    write_files(
        {
            "go.mod": "module x.org/shop\n",
            "cart/cart.go": 'package cart\n\nimport "x.org/shop/money"\n',
            "cart/cart_test.go": 'package cart\n\nimport "x.org/shop/fakes"\n',
            "money/money.go": "package money\n",
            "money/money_test.go": "package money\n",
            "fakes/fakes.go": "package fakes\n",
        }
    )
    assert cli("docs", "show", "cart").out.partition("## Uses")[2].split() == ["-", "money/"]
    assert cli("docs", "show", "cart/cart.go").out.partition("## Imports")[2].split() == [
        "-",
        "money/money.go",
    ]
    assert "fakes/fakes.go" in cli("docs", "show", "cart/cart_test.go").out
