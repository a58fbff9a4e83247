"""A VaultMind vault."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from afterword.importers import foreign, wiki
from afterword.importers.foreign import Found, id_of, strings, time_of
from afterword.importers.job import Job
from afterword.model import limits
from afterword.model.errors import BadInput, Problem
from afterword.model.times import iso, now
from afterword.vault import frontmatter, reading
from afterword.vault.frontmatter import Value

NAME = "vaultmind"
_KINDS = {"decision": "decision", "principle": "preference", "episode": "summary", "journal": "note"}
_USED = ("type", "related_ids", "source_ids", "parent_id", "created", "date")


def find(env: Mapping[str, str], cwd: str) -> list[Path]:
    here = Path(cwd)
    return [
        mark.parent for mark in (here / ".vaultmind", *sorted(here.glob("*/.vaultmind"))) if mark.is_dir()
    ]


def _config(folder: Path) -> tuple[list[str], dict[str, str]]:
    """What it excludes, and the field that each other spelling stands for."""
    import yaml

    path = folder / ".vaultmind/config.yaml"
    if not (folder / ".vaultmind").is_dir():
        raise BadInput(f"{folder} is no vault of VaultMind: it has no .vaultmind. Try `import markdown`.")
    try:
        config: Any = (
            yaml.load(reading.read_text(path, limits.MEMORY_BYTES), yaml.BaseLoader) if path.exists() else {}
        )
        vault, schema = ((config or {}).get(name) or {} for name in ("vault", "schema"))
        excluded = strings(vault.get("exclude")) or ["README.md"]
        aliases = {
            other: name for name, some in (schema.get("aliases") or {}).items() for other in strings(some)
        }
    except (yaml.YAMLError, AttributeError, RecursionError):
        raise BadInput(f"{path} is torn, or not the YAML that VaultMind writes. Correct it.") from None
    return [name for name in excluded if name != "episodes"], aliases


def _page(folder: Path, path: Path, text: str, aliases: dict[str, str]) -> wiki.Page:
    head, body = frontmatter.split(text)
    head = {aliases.get(name, name): each for name, each in head.items()} | {
        n: f for n, f in head.items() if n not in aliases
    }

    def many(name: str) -> list[str]:
        return head[name].values if name in head else []

    def one(name: str) -> str:
        return ", ".join(many(name))

    place, status = path.relative_to(folder).as_posix(), one("status")
    created = time_of(one("created") or one("date") or one("started_at"))
    fields: dict[str, Value] = wiki.own_fields(head, _USED) | {
        "recorded": created,
        "tags": [NAME, *many("tags")],
        "paths": [each for each in many("paths") if not each.startswith("repo:")],
        "pinned": one("pinned").lower() == "true",
        "trust": "candidate" if status in ("draft", "proposed") or one("type") == "gap" else "",
    }
    if status in ("superseded", "rejected"):
        fields["valid_until"] = time_of(one("updated")) or created or iso(now())
    id = id_of(NAME, one("id") or place)
    found = Found(path, id, "", body, _KINDS.get(one("type"), "doc"), one("title") or path.stem, fields)
    mentions = [*many("related_ids"), *many("source_ids"), *many("parent_id"), *wiki.links_in(body)]
    return wiki.Page(found, [one("id"), one("title"), place, path.stem, *many("aliases")], mentions)


def run(job: Job) -> None:
    for folder in job.paths:
        (excluded, aliases), pages = _config(folder), []
        for path, text in foreign.texts(job, wiki.files_in(folder, excluded)):
            try:
                pages.append(_page(folder, path, text, aliases))
            except BadInput as error:
                job.report.skip(Problem.of(path, error))
        foreign.keep(job, wiki.linked(pages))
