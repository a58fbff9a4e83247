from pathlib import Path

import pytest

from support import cli, git, write_files

PROSE = "It rounds to two places. It never raises."


@pytest.fixture(autouse=True)
def code(repository):
    write_files(
        {
            "shop/money.py": '"""Amounts in cents."""\n\n\ndef round_cents(x):\n    return round(x, 2)\n',
            "shop/mail.py": "def send_mail(to):\n    return to\n",
        }
    )
    git(repository, "add", ".")
    git(repository, "commit", "-m", "Add the shop")


@pytest.fixture
def written(model, memory):
    model.answers["describe"] = lambda asked: {
        "text": PROSE if "money" in asked["path"] else "It sends the mail."
    }
    model.answers["correct"] = {"corrections": [{"false": "two places", "true": "three places"}]}
    memory.write_wiki()
    Path("shop/money.py").write_text(Path("shop/money.py").read_text().replace("2)", "3)"))


def test_the_outline_needs_no_model_and_leaves_the_repository_alone(memory, repository):
    assert [each.path for each in memory.wiki_pages()] == ["./", "shop/", "shop/mail.py", "shop/money.py"]
    assert "def round_cents(x)" in memory.wiki_page("shop/money.py").text
    assert "shop/money.py: Amounts in cents." in cli("docs", "show", "shop").out
    assert memory.wiki_pages("who sends mail to")[0].path == "shop/mail.py"
    assert memory.fs("grep -rl 'def round_cents' docs").output == "docs/shop/money.py.md\n"
    assert git(repository, "status", "--porcelain") == ""
    assert "model" in cli("docs", "write").err


def test_it_is_exported_only_into_a_new_folder(memory):
    assert memory.export_wiki("wiki") == 4
    assert Path("wiki/shop/index.md").read_text() == memory.wiki_page("shop").text
    assert "never overwritten" in cli("docs", "export", "shop").err


def test_a_refresh_corrects_only_what_the_change_made_false(written, memory, model):
    assert PROSE in (page := memory.wiki_page("shop/money.py")).text
    assert page.stale == ["round_cents"]
    model.answers["correct"]["corrections"].append({"false": "It is not on the page.", "true": "Anything"})
    assert len(memory.write_wiki(only_refresh=True).dropped) == 1
    assert ["+    return round(x, 3)" in each["change"] for each in model.asked("correct")] == [True]
    page = memory.wiki_page("shop/money.py")
    assert "It rounds to three places. It never raises." in page.text
    assert page.stale == []


def test_a_branchs_pages_are_laid_over_mains(written, memory, repository):
    git(repository, "checkout", "-qb", "precise")
    git(repository, "commit", "-qam", "Round to three places")
    memory.write_wiki(only_refresh=True)
    assert "three places" in memory.wiki_page("shop/money.py").text
    assert "It sends the mail." in memory.wiki_page("shop/mail.py").text
    git(repository, "checkout", "-q", "main")
    assert PROSE in (page := memory.wiki_page("shop/money.py")).text
    assert page.stale == []
