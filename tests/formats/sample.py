"""Makes a small home by using the product, and records how it reads. Run it once for each new format."""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import msgspec

sys.path.insert(0, str(Path(__file__).parents[1]))

from afterword import Memory
from afterword.core.times import iso, now
from afterword.vault.layout import FORMAT

from scripted import Scripted
from support import (
    FACT,
    QUESTION,
    Session,
    as_agent,
    by_hand,
    configure,
    import_events,
    mcp_call,
    write_files,
)

REJECTED, ERASED = "The vault opens at noon", "The quokka ledger is in the cellar"
_KEPT = ("vault", "config.toml", "state/ledger.db", "state/model.db")


def live(memory):
    configure('telemetry = "full"\n')
    fact = memory.remember(FACT, kind="fact", tags=["billing"], paths=["worker.py"], pin=True).id
    old = memory.remember("Jobs run on Redis", kind="decision", valid_from="2026-01-01").id
    memory.tag("before")
    memory.edit(
        memory.remember("Jobs run on Postgres", supersedes=old, links=[fact]).id, "Jobs run on Postgres 18"
    )
    memory.remember("Réponds en français", kind="preference", everywhere=True)
    memory.forget(memory.remember("The logo is blue").id)
    memory.reject(memory.remember(REJECTED).id, yes=True)
    memory.erase(memory.remember(ERASED).id, yes=True)
    by_hand("---\nowner: ada\n---\nThe API port is 8080 <private>for now</private>")
    mcp_call("remember", text="The API port is 9090")
    memory.branch("idea")
    memory.at("idea").remember("Try NATS")
    memory.checkpoint(task="Speed up the export", next="Stream the rows", failed=["A thread pool: no faster"])
    memory.remember("Never deploy on a Friday", kind="rule")
    memory.remember("Halve the export time", kind="goal")
    memory.set_kpi("Export time", 25, target=20, unit="s")
    memory.set_auto("dream", on=True)
    import_events(
        memory,
        [{"text": "The cache is flushed at noon", "session": "imported", "id": "7", "at": "2026-02-01"}],
    )
    session = Session("first")
    session.add("user", QUESTION).ask(QUESTION)
    session.add("assistant", f"See [{fact}].").run("make", "error: no rule").fire()
    session.fire("SessionEnd")
    with as_agent():
        memory.search("which queue runs the jobs?")
    write_files({
        "up/SKILL.md": "---\nname: up\ndescription: Upgrade\n---\nRun it",
        "kinds.toml": "[kinds.incident]\nrequired = ['severity']",
        "notebook.md": "# Kinds\n```sql\nSELECT kind FROM memories\n```",
    })  # fmt: skip
    memory.add_skill("up", yes=True)
    memory.declare("kinds.toml", yes=True)
    memory.publish_notebook("notebook.md")
    memory.save_query("facts", "SELECT text FROM memories WHERE kind = 'fact'")
    with Scripted() as model, Memory() as learner:
        model.answers.setdefault("result", {"quotes": [], "result": ""})
        learner._call.home.settings = msgspec.structs.replace(
            learner._call.home.settings, model="scripted", model_url=model.url
        )
        learner.summarize()


def reading(memory):
    """Return all that the home holds, read through public methods, with the home's own path left out."""
    found = {
        name: getattr(memory, name)() for name in ("list", "log", "review", "rules", "goals", "kpis", "kinds")
    }
    found |= {
        name: getattr(memory, name)()
        for name in ("branch", "tag", "notebooks", "usage", "observations", "jobs")
    }
    found["forgotten"] = memory.list(forgotten=True)
    found |= {point: memory.at(point).list() for point in ("before", "idea")}
    found |= {view: memory.query(f"SELECT * FROM {view}").rows for view in ("events", "recalls")}
    found |= {
        "saved": memory.query(name="facts").rows,
        "skill": memory.skill("up").versions,
        "dream": memory.auto().is_on("dream"),
    }
    return json.loads(msgspec.json.encode(found).decode().replace(os.environ["AFTERWORD_HOME"], "HOME"))


if __name__ == "__main__":
    (target := Path(__file__).absolute().with_name(str(FORMAT))).mkdir()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(
            HOME=folder,
            TMPDIR=folder,
            PATH=os.defpath,
            AFTERWORD_HOME=f"{folder}/home",
            AFTERWORD_PROJECT="shop",
        )
        os.environ.update(AFTERWORD_EMBEDDER="off", AFTERWORD_DAEMON="off")
        with Memory() as made:
            live(made)
            made.backup(target / "backup.zip")
            (target / "reading.json").write_text(
                json.dumps({"at": iso(now()), "reads": reading(made)}) + "\n"
            )
        for name in _KEPT:
            (copy := Path("kept", name)).parent.mkdir(parents=True, exist_ok=True)
            Path("home", name).rename(copy)
        shutil.make_archive(target / "home", "zip", "kept")
