"""The table of pages, and how their results and faults become responses."""

import secrets
import threading
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import replace
from urllib.parse import urlencode

from starlette.responses import HTMLResponse, RedirectResponse, Response

from afterword.api import reviewing, serving
from afterword.api.memory import Memory
from afterword.api.workspace import Workspace
from afterword.model.errors import AfterwordError, NotFound, describe
from afterword.web import looking, memories, querying, steering
from afterword.web.rendering import render
from afterword.web.visits import Done, Download, Page, Visit

HERE = "here"
"""In a path, the project that the page was started in. Any other goes by its id."""
ROUTES: dict[tuple[str, str], Callable[[Visit], Page | Done | Download]] = {
    ("GET", ""): looking.home,
    ("GET", "search"): looking.search,
    ("POST", "prompt"): looking.prompt,
    ("GET", "prompt"): looking.prompt,
    ("GET", "sessions"): looking.sessions,
    ("GET", "session"): looking.session,
    ("GET", "map"): looking.link_map,
    ("GET", "memories"): memories.catalogue,
    ("POST", "remember"): memories.remember,
    ("GET", "memory"): memories.show,
    ("POST", "edit"): memories.edit,
    ("POST", "pin"): memories.pin,
    ("POST", "forget"): memories.forget,
    ("POST", "reject"): memories.reject,
    ("POST", "erase"): memories.erase,
    ("GET", "review"): memories.review,
    ("POST", "review"): memories.rule,
    ("GET", "skills"): steering.skills,
    ("POST", "skills"): steering.change_skill,
    ("GET", "goals"): steering.goals,
    ("POST", "goals"): steering.change_goal,
    ("POST", "kpi"): steering.set_kpi,
    ("GET", "auto"): steering.switches,
    ("POST", "auto"): steering.switch,
    ("GET", "experiments"): steering.experiments,
    ("POST", "experiments"): steering.experiment,
    ("GET", "query"): querying.query,
    ("POST", "query"): querying.run_query,
    ("GET", "notebook"): querying.notebook,
    ("POST", "notebook"): querying.run_notebook,
}
_TYPED = ("title", "text", "sql", "name", "markdown", "prompt")


class Site:
    def __init__(self, workspace: Workspace, root: str) -> None:
        self._workspace, self._root, self._lock = workspace, root, threading.Lock()
        self._notices = deque[tuple[str, str]](maxlen=20)

    def warm(self) -> None:
        """Load the index and the model while the browser starts."""
        for path in ("", "search"):
            self.answer("GET", HERE, path, {"q": "memory"})

    def close(self) -> None:
        with self._lock:
            self._workspace.home.close()

    def answer(self, method: str, project: str, path: str, fields: Mapping[str, str]) -> Response:
        frame: dict[str, object] = {
            "root": self._root,
            "base": f"{self._root}/{HERE}",
            "path": path,
            "fields": fields,
        }
        with self._lock:
            try:
                return self._answer(method, project, path, fields, frame)
            except Exception as error:
                if is_ours := not isinstance(error, AfterwordError | OSError):
                    self._workspace.home.log(f"web {path[:40]}: {describe(error)}")
                typed = [fields[name] for name in _TYPED if fields.get(name)]
                status = 500 if is_ours else 404 if isinstance(error, NotFound) else 400
                return HTMLResponse(
                    render("error", {**frame, "error": describe(error), "typed": typed}), status
                )

    def _answer(
        self, method: str, project: str, path: str, fields: Mapping[str, str], frame: dict[str, object]
    ) -> Response:
        workspace = self._workspace = serving.refreshed(self._workspace)
        projects = Memory._of(workspace).projects()
        if workspace.caller.role == "agent":
            projects = [each for each in projects if each.current]
        chosen = next(
            (each for each in projects if each.id == project or (each.current and project == HERE)), None
        )
        if not (route := ROUTES.get((method, path))) or not (chosen or project == HERE):
            raise NotFound("there is no such page. Choose one from the menu.")
        memory = Memory._of(
            replace(workspace, named=chosen.name) if chosen and not chosen.current else workspace
        )
        frame |= {
            "base": f"{self._root}/{project}",
            "projects": projects,
            "project": chosen,
            "role": workspace.caller.role,
        }
        with memory._use() as opened:
            result = route(Visit(memory, opened, fields))
            if isinstance(result, Page):
                frame |= {
                    "waiting": len(reviewing.queue(opened)),
                    "notice": self._take(fields.get("told", "")),
                }
                return HTMLResponse(render(result.template, {**frame, **result.values}), result.status)
        if isinstance(result, Download):
            saving = {"Content-Disposition": f'attachment; filename="{result.name}"'}
            return Response(result.text, headers=saving, media_type=result.media_type)
        self._notices.append((key := secrets.token_hex(4), result.notice))
        return RedirectResponse(
            f"{frame['base']}/{result.path}?{urlencode({**result.query, 'told': key})}", 303
        )

    def _take(self, key: str) -> str:
        """Each notice is shown once. It is kept here so that no link can put words on the page."""
        if found := next((each for each in self._notices if each[0] == key), None):
            self._notices.remove(found)
        return found[1] if found else ""
