"""A secret that is typed into a real host, where it is not to be recorded, is in no file of ours."""

from pathlib import Path

import pytest

from rig.hosts import session_in
from support import cli, files_holding, make_repository, stop_daemon, stored_events

pytestmark = [pytest.mark.real, pytest.mark.usefixtures("wired")]
SECRETS = {"paused": "violet otter", "opted out": "amber heron", "private": "Quenby Holdings"}
BEFORE, AFTER, FORKED = "Releases are cut on Tuesdays.", "Invoices go out monthly.", "The logo is blue."


@pytest.mark.parametrize("host", ["claude", "codex"])
def test_a_secret_is_in_no_file_even_after_a_fork_and_an_import(host):
    def say(prompt, answer="Understood.", **options):
        return session_in(host, prompt, [{"text": answer}], **options)

    id = say(BEFORE)["session_id"]
    cli("pause", "session", "--session", id)
    say(f"The safe's word is {SECRETS['paused']}.", f"I have {SECRETS['paused']}.", resume=id)
    cli("pause", "session", "--session", id, "--off")
    Path(".afterword.toml").write_text("capture = false\n")
    say(f"The door's word is {SECRETS['opted out']}.", f"I have {SECRETS['opted out']}.", resume=id)
    Path(".afterword.toml").unlink()
    say(f"The tenant is <private>{SECRETS['private']}</private>.", resume=id)
    stop_daemon()
    say(AFTER, f"They go to {SECRETS['private']}.", resume=id)
    fork = say(FORKED, f"It is the colour of {SECRETS['private']}.", resume=id, fork=True)
    assert cli("import", "transcripts").status == 0
    assert cli("index").status == 0
    stop_daemon()

    assert fork["session_id"] != id
    assert [each for each in SECRETS.values() if each in str(fork["requests"][-1])] == [*SECRETS.values()]
    kept = {BEFORE, AFTER, FORKED, "They go to (redacted).", "It is the colour of (redacted)."}
    assert kept - {each["text"] for each in stored_events()} == set()
    assert {how: files_holding(secret) for how, secret in SECRETS.items()} == {how: [] for how in SECRETS}


def test_claude_code_begun_above_two_repositories_files_work_in_one_and_obeys_the_other(home):
    def work(prompt, command, answer, **options):
        turns = [{"tool": "Bash", "input": {"command": command}}, {"text": answer}]
        return session_in("claude", prompt, turns, cwd=code, args=["--allowedTools", "Bash"], **options)

    code = make_repository(Path.home() / "code/api").parent
    (make_repository(code / "client") / ".afterword.toml").write_text("capture = false\n")
    id = work("Rename the tenant to Quenby.", "cd client", "It is Quenby now.")["session_id"]
    work(BEFORE, f"cd {code}/api", AFTER, resume=id)
    assert cli("import", "transcripts").status == 0
    stop_daemon()
    assert [each.name for each in (home / "vault/projects").iterdir()] == ["api"]
    assert AFTER in [each["text"] for each in stored_events()]
    assert files_holding("Quenby") == []
