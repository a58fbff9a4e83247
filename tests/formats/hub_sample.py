"""Makes a hub's database and one member's home by using the product. Run it once for each new format."""

import gzip
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from afterword import Memory
from afterword.vault.layout import FORMAT

from rig.postgres import PROGRAMS, Postgres, hub

ROLES = {"ada": "writer", "bob": "reviewer"}
FACT, EDITED = "Invoices are rendered by the ledger service", "Exports are run by cron"
RULE, WAITING = "Every migration is reversible", "Every release has a changelog"
FORGOTTEN, REJECTED = "The logo is blue and white", "The vault opens at noon on Sundays"
ERASED, SAID = "The quokka ledger is in the cellar", "My automobile would not start this morning"


def live(ada, bob):
    ada.remember(FACT)
    edited, forgotten, rejected, erased = (
        ada.remember(text).id for text in ("Exports are run by hand", FORGOTTEN, REJECTED, ERASED)
    )
    ada.remember(RULE, kind="rule")
    Path("events.jsonl").write_text(f'{{"text": "{SAID}", "session": "s1", "speaker": "user"}}\n')
    ada.import_events("events.jsonl")
    ada.sync_team()
    bob.approve_for_team(bob.team_review()[0].version, yes=True)
    bob.edit(edited, EDITED)
    bob.forget(forgotten)
    bob.reject(rejected, yes=True)
    bob.erase(erased, yes=True)
    bob.sync_team()
    ada.remember(WAITING, kind="rule")
    ada.sync_team()


def member(name, url, database):
    """Return the memory of a new member, whose token is kept in the file NAME.token."""
    command = [Path(sys.executable).with_name("afterword"), "hub", "add-member", "acme", name]
    added = subprocess.check_output([*command, "--role", ROLES[name], "--database-url", database, "--json"])
    token = added.decode().split('"')[3]
    Path("kept", f"{name}.token").write_text(token)
    memory = Memory("shop", home=name)
    memory.join_team(url, token, yes=True)
    memory.share(sessions=True, yes=True)
    return memory


if __name__ == "__main__":
    target = Path(__file__).absolute().with_name(str(FORMAT))
    with tempfile.TemporaryDirectory() as folder, Postgres() as postgres:
        os.chdir(folder)
        os.mkdir("kept")
        os.environ.clear()
        os.environ.update(HOME=folder, PATH=os.defpath, AFTERWORD_DAEMON="off")
        os.environ.update(HF_HUB_CACHE=str(PROGRAMS.with_name("models")))
        with hub(database := postgres.new_database()) as served:
            with member("ada", served.url, database) as ada, member("bob", served.url, database) as bob:
                live(ada, bob)
            dump = subprocess.check_output([PROGRAMS / "bin" / "pg_dump", database])
        (target / "hub.sql.gz").write_bytes(gzip.compress(dump))
        for name in ("vault", "state/teams-1.json", "state/team-1"):
            (copy := Path("kept", "ada", name)).parent.mkdir(parents=True, exist_ok=True)
            Path("ada", name).rename(copy)
        shutil.make_archive(target / "members", "zip", "kept")
