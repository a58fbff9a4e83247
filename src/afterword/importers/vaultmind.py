"""Importing a VaultMind vault."""

from collections.abc import Mapping
from pathlib import Path

from afterword.core import inputs
from afterword.core.errors import BadInput
from afterword.core.times import iso, now
from afterword.hosts.records import table
from afterword.importers import foreign, wiki
from afterword.importers.foreign import ForeignMemory, id_of, strings, time_of
from afterword.importers.request import ImportRequest
from afterword.vault import notes
from afterword.vault.frontmatter import Value

NAME = "vaultmind"
_KINDS = {"decision": "decision", "principle": "preference", "episode": "summary", "journal": "note"}
_USED = ("type", "related_ids", "source_ids", "parent_id", "created", "date")


def find(env: Mapping[str, str], cwd: str) -> list[Path]:
    here = Path(cwd)
    marks = (here / ".vaultmind", *sorted(here.glob("*/.vaultmind")))
    return [mark.parent for mark in marks if mark.is_dir()]


def _config(folder: Path) -> tuple[list[str], dict[str, str]]:
    """Return the patterns that a vault excludes, and the frontmatter field that each alias stands for."""
    path = folder / ".vaultmind/config.yaml"
    if not (folder / ".vaultmind").is_dir():
        raise BadInput(f"{folder} is no vault of VaultMind: it has no .vaultmind. Try `import markdown`.")
    config = table(inputs.read_yaml(path)) if path.exists() else {}
    excluded = strings(table(config.get("vault")).get("exclude")) or ["README.md"]
    spellings = table(table(config.get("schema")).get("aliases"))
    aliases = {other: name for name, others in spellings.items() for other in strings(others)}
    return [name for name in excluded if name != "episodes"], aliases


def _page(
    request: ImportRequest, folder: Path, path: Path, text: str, aliases: dict[str, str]
) -> wiki.WikiNote:
    head, body = foreign.split(request, path, text)
    renamed = {aliases[name]: each for name, each in head.items() if name in aliases}
    head = renamed | {name: each for name, each in head.items() if name not in aliases}

    def many(name: str) -> list[str]:
        return head[name].values if name in head else []

    def one(name: str) -> str:
        return ", ".join(many(name))

    place, status = path.relative_to(folder).as_posix(), one("status").lower()
    created = time_of(one("created") or one("date") or one("started_at"))
    fields: dict[str, Value] = wiki.own_fields(head, _USED) | {
        "recorded": created,
        "tags": [NAME, *(notes.tags_of(head["tags"]) if "tags" in head else ())],
        "paths": [each for each in many("paths") if not each.startswith("repo:")],
        "pinned": one("pinned").lower() == "true",
        "trust": "candidate" if status in ("draft", "proposed") or one("type").lower() == "gap" else "",
    }
    if status in ("superseded", "rejected"):
        fields["valid_until"] = time_of(one("updated")) or created or iso(now())
    id, kind = id_of(NAME, one("id") or place), _KINDS.get(one("type").lower(), "doc")
    found = ForeignMemory(path, id, "", body, kind, one("title") or path.stem, fields)
    mentions = [*many("related_ids"), *many("source_ids"), *many("parent_id"), *wiki.links_in(body)]
    return wiki.WikiNote(found, [one("id"), one("title"), place, path.stem, *many("aliases")], mentions)


def run(request: ImportRequest) -> None:
    for folder in request.paths:
        excluded, aliases = _config(folder)
        files = foreign.texts(request, wiki.files_in(folder, excluded))
        pages = [_page(request, folder, path, text, aliases) for path, text in files]
        foreign.keep(request, wiki.linked(pages))
