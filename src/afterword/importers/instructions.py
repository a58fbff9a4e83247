"""Hosts' instruction files, and Claude Code's own memory. Each is marked with the hosts that load it."""

import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from afterword.hosts.table import host_named
from afterword.importers import foreign
from afterword.importers.foreign import Found, id_of, strings
from afterword.importers.job import Job
from afterword.vault import reading
from afterword.vault.checkout import inspect
from afterword.vault.frontmatter import Value

NAME = "claude-md"
_IN_A_FOLDER = ("CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md", "AGENTS.md", ".cursorrules")
_RULES = (".claude/rules", ".cursor/rules")
_READ_AGENTS_MD = ["codex", "cursor", "opencode", "pi", "hermes"]
_HEAD = re.compile(r"---\n(.*?)\n---\n?", re.S)
_GLOBS = re.compile(r"^(?:globs|paths):(.*(?:\n[ \t]*-.*)*)", re.M)
_INDEX_LINES = 200


def _for_all_projects(env: Mapping[str, str]) -> list[Path]:
    return [
        host_named("claude-code").folder(env) / "CLAUDE.md",
        host_named("codex").folder(env) / "AGENTS.md",
    ]


def _within(folder: Path) -> list[Path]:
    if folder.name in ("memory", "rules"):
        return [*map(Path, reading.walk(folder, (".md", ".mdc")))]
    rules = (file for name in _RULES for file in reading.walk(folder / name, (".md", ".mdc")))
    return [path for name in _IN_A_FOLDER if (path := folder / name).is_file()] + [*map(Path, rules)]


def find(env: Mapping[str, str], cwd: str) -> list[Path]:
    root = inspect(cwd).root
    own = (
        host_named("claude-code").folder(env)
        / "projects"
        / re.sub(r"[^A-Za-z0-9]", "-", str(root))
        / "memory"
    )
    return [*_within(root), *_within(own), *(path for path in _for_all_projects(env) if path.is_file())]


def _loaded_by(path: Path, text: str) -> list[str]:
    if path.name == "AGENTS.md":
        claude = path.with_name("CLAUDE.md")
        also = (
            not claude.exists() or claude.resolve() == path.resolve() or b"@AGENTS.md" in claude.read_bytes()
        )
        return _READ_AGENTS_MD + ["claude-code"] * also
    if path.name == ".cursorrules" or ".cursor" in path.parts:
        return ["cursor"]
    if path.parent.name == "memory" and (path.name != "MEMORY.md" or text.count("\n") > _INDEX_LINES):
        return []  # Claude Code loads only the start of the index
    return ["claude-code"]


def _found(job: Job, path: Path, text: str) -> Found:
    """Cursor's frontmatter is not YAML, so it is read by line."""
    head = found[1] if (found := _HEAD.match(text)) else ""
    globs = [glob for line in _GLOBS.findall(head) for glob in re.findall(r"[^\s,\"'\[\]]{2,}", line)]
    is_global = path.resolve() in map(Path.resolve, _for_all_projects(job.env))
    hosts = ["codex"] if is_global and path.name == "AGENTS.md" else _loaded_by(path, text)
    fields: dict[str, Value] = {"paths": globs, "loaded_by": hosts}
    body = text[found.end() :] if found else text
    id = id_of(NAME, inspect(job.cwd).relative(str(path.absolute())))
    return Found(path, id, None if is_global else "", body, "doc", path.name if body.strip() else "", fields)


def run(job: Job) -> None:
    paths = [file for path in job.paths for file in (_within(path) if path.is_dir() else [path])]
    found = [_found(job, path, text) for path, text in foreign.texts(job, dict.fromkeys(paths))]
    # The same text in CLAUDE.md and AGENTS.md is one memory, which the hosts of both load.
    hosts: dict[str, list[str]] = defaultdict(list)
    for each in found:
        hosts[each.text.strip()] += strings(each.fields["loaded_by"])
    for each in found:
        each.fields["loaded_by"] = sorted(set(hosts[each.text.strip()]))
    foreign.keep(job, found)
