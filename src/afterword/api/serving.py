"""The tools' workspace, for a host that names itself when it starts them."""

from dataclasses import replace

from afterword.api import capturing
from afterword.api.memory import open_workspace
from afterword.api.workspace import Workspace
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
        capturing.follow_history(workspace.home, host, workspace.named)
