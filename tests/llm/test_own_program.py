"""The person's own `claude` or `codex` as the model: the offer of it, and the settings that reach it."""

import io
import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from afterword.core.settings import load_settings

from support import BIN, as_agent, cli, configure, eventually, write_files


@pytest.fixture(autouse=True)
def programs(tmp_path, monkeypatch):
    """A PATH whose `claude` and `codex` only note how they were started."""
    (folder := tmp_path / "bin").mkdir()
    for name in ("claude", "codex"):
        (folder / name).write_text(
            f"""#!{sys.executable}
import json, os, sys
with open(sys.argv[0] + ".partial", "w") as file:
    json.dump({{"argv": sys.argv, "env": dict(os.environ)}}, file)
os.replace(file.name, {str(folder / "started")!r})
"""
        )
        (folder / name).chmod(0o700)
    (folder / "git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{BIN}")
    return folder


def started(programs):
    eventually((programs / "started").exists)
    return json.loads((programs / "started").read_text())


def chosen():
    return load_settings(os.environ).model


@pytest.fixture
def typing(monkeypatch):
    """Return a function that runs `setup` at a terminal, where the person types this answer."""

    def run(answer, *arguments):
        monkeypatch.setattr("afterword.cli.options.at_terminal", lambda: True)
        monkeypatch.setattr("sys.stdin", io.StringIO(answer))
        return cli("setup", "--no-allow-tools", *arguments)

    return run


@pytest.mark.parametrize(("answer", "model"), [("y\n", "claude"), ("n\n", ""), ("\n", ""), ("", "")])
def test_only_a_yes_turns_the_model_on(typing, answer, model):
    typing(answer)
    assert chosen() == model


@pytest.mark.parametrize("words", ["75,000 tokens a day", "cap of 200,000", "your plan", "redacted text"])
def test_the_offer_says_what_it_would_cost(typing, words):
    assert words in typing("n\n").err


def test_the_yes_flag_is_no_answer_at_a_terminal(typing):
    typing("y\n", "--yes")
    assert chosen() == ""


@pytest.mark.parametrize("flags", [[], ["--yes"]])
def test_with_no_terminal_the_model_stays_off_and_the_flag_is_named(flags):
    assert "afterword setup --model claude" in " ".join(cli("setup", *flags).out.split())
    assert chosen() == ""


@pytest.mark.parametrize("model", ["claude", "claude:haiku", "codex", "off"])
def test_the_flag_sets_the_model_and_starts_no_program(programs, model):
    cli("setup", "--model", model)
    assert chosen() == model
    assert not (programs / "started").exists()


def test_a_dry_run_sets_no_model():
    assert "would be claude" in cli("setup", "--model", "claude", "--dry-run").out
    assert chosen() == ""


def test_the_program_of_a_named_host_is_offered(typing):
    typing("y\n", "codex")
    assert chosen() == "codex"


def test_a_program_that_is_not_installed_is_not_offered(programs, typing):
    (programs / "claude").unlink()
    typing("y\n")
    assert chosen() == "codex"


@pytest.mark.parametrize("setting", ['model = "off"', 'model = "codex"', 'model_url = "http://127.0.0.1:1"'])
def test_nothing_is_offered_once_the_person_has_chosen(typing, setting):
    configure(setting)
    assert "language model?" not in typing("y\n").err


@pytest.mark.parametrize(
    ("model", "setting", "cause"),
    [
        ("gpt", "", "Use claude, codex or off"),
        ("codex", "", "not on the PATH"),
        ("claude", 'model_url = "http://127.0.0.1:1"', "`model_url` is set"),
    ],
)
def test_a_model_that_would_not_work_stops_setup_before_any_change(programs, model, setting, cause):
    (programs / "codex").unlink()
    configure(setting)
    assert cause in cli("setup", "--model", model).err
    assert not (Path.home() / ".claude").exists()


def test_an_agent_may_not_turn_the_model_on():
    with as_agent():
        assert "only a person" in cli("setup", "--model", "claude").err
    assert chosen() == ""


@pytest.mark.parametrize(
    ("config", "flag"),
    [
        ('openai_base_url = "http://127.0.0.1:1/v1"', 'openai_base_url="http://127.0.0.1:1/v1"'),
        ('chatgpt_base_url = "http://127.0.0.1:1"', 'chatgpt_base_url="http://127.0.0.1:1"'),
        ('profile = "work"\n[profiles.work]\nmodel_provider = "gateway"', 'model_provider="gateway"'),
    ],
)
def test_codex_keeps_its_gateway(programs, session, config, flag):
    write_files({Path.home() / ".codex/config.toml": config})
    configure('model = "codex"')
    session.say("Repair the invoice export").fire()
    cli("learn", "summarize")
    assert flag in started(programs)["argv"]


@pytest.mark.heavy
def test_a_background_job_has_the_network_settings_and_no_key(programs, session, daemon, monkeypatch):
    proxies = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy")
    others = ("NO_PROXY", "no_proxy", "SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS")
    wanted = dict.fromkeys((*proxies, "ANTHROPIC_BASE_URL"), "http://127.0.0.1:1") | dict.fromkeys(
        others, "ours"
    )
    keys = dict.fromkeys(("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY"), "sesame")
    keys["HTTPS_PROXY"] = "http://me:open@sesame@127.0.0.1:1"
    keys["ANTHROPIC_BASE_URL"] = "http://127.0.0.1:1?key=sesame"
    for name, value in (wanted | keys).items():
        monkeypatch.setenv(name, value)
    configure('model = "claude"')
    session.say("Repair the invoice export").fire("SessionEnd")
    env = started(programs)["env"]
    assert {name: env.get(name) for name in wanted} == wanted
    assert "sesame" not in str(env)
