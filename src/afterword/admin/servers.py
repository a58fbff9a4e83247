"""The workspaces of the two servers: the tools of a host, and the web page."""

from dataclasses import replace

from afterword.api.memory import open_workspace
from afterword.capture import intake
from afterword.core.records import Caller
from afterword.core.settings import load_settings
from afterword.home.call import Workspace
from afterword.hosts.table import host_named


def open_for(host: str, project: str | None) -> Workspace:
    workspace = open_workspace("mcp", project)
    if not host:
        return workspace
    known, env = host_named(host), workspace.home.env
    caller = replace(workspace.caller, name=known.name, session=env.get("AFTERWORD_SESSION", ""))
    # Cursor starts a server in the user's home, and names the folder that is open.
    cwd = env.get("WORKSPACE_FOLDER_PATHS", "").partition(",")[0] if known.name == "cursor" else ""
    return replace(workspace, caller=caller, named=workspace.named or known.project, cwd=cwd or workspace.cwd)


def follow(workspace: Workspace) -> None:
    """Only a host whose sessions are not ours to hook needs it."""
    if (host := host_named(workspace.caller.name)).project:
        intake.follow_history(workspace.home, host, workspace.named)


def open_for_page(project: str | None, *, terminal: bool) -> Workspace:
    """The page is the person's, but whoever starts it gets its address, and must gain nothing by that."""
    workspace = open_workspace("web", project)
    workspace.find_project()
    terminal = terminal or workspace.home.settings.scripts_may_confirm
    return replace(workspace, caller=Caller.of("web", workspace.home.env, terminal=terminal))


def refreshed(workspace: Workspace) -> Workspace:
    """With the settings as they are now."""
    home = workspace.home
    return replace(workspace, home=home.under(load_settings(home.env, home.settings.home), home.env))
