"""Background jobs start and end rightly when something else is broken."""

import subprocess
import sys

from support import FACT, Session


def test_a_job_that_fails_says_so_in_the_log_and_in_its_exit_status(memory, home):
    memory.remember(FACT)
    (home / "state/chores").mkdir()
    (home / "state/chores/global").touch()
    (home / "state/locks/worker").mkdir()
    assert subprocess.run([sys.executable, "-m", "afterword.daemon", "index", "", "."]).returncode == 1
    assert memory.auto_log()[-1].outcome.startswith("failed: ")


def test_a_fault_in_tidying_holds_up_no_job(memory, home, monkeypatch):
    started = []
    monkeypatch.setattr("afterword.home.background.start", lambda call, job, subject: started.append(job))
    memory.remember(FACT)
    memory.set_auto("dream", on=True)
    (home / "state/tidied").symlink_to(home / "missing/tidied")
    Session("s").fire("SessionStart")
    assert started == ["dream"]
