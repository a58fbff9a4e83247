"""The optional packages, and the command that adds them to this installation."""

import sys
from importlib.util import find_spec
from pathlib import Path

from afterword.core.errors import AfterwordError

_GRAMMARS = ("go", "javascript", "python", "rust", "typescript")
_MODULES = {
    "code": ("tree_sitter", *(f"tree_sitter_{name}" for name in _GRAMMARS)),
    "hub": ("psycopg", "psycopg_pool", "prometheus_client"),
}


def require_extra(extra: str, needed_by: str) -> None:
    """Raise an error that gives the install command, unless the extra's packages are installed."""
    if not all(map(find_spec, _MODULES[extra])):
        raise AfterwordError(f"{needed_by} needs the extra `{extra}`. Install it: {_install_command(extra)}")


def _install_command(extra: str) -> str:
    """Return the command that installs an extra.

    It names the extra's packages, as `afterword[extra]` could fetch a stranger's package of that name.
    """
    from importlib.metadata import requires

    pairs = (each.partition(";") for each in requires("afterword") or ())
    # Double quotes mean the same to sh, cmd and PowerShell.
    packages = " ".join(f'"{name.strip()}"' for name, _, marker in pairs if extra in marker)
    python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
    if Path(sys.prefix, "pipx_metadata.json").exists():
        return f"pipx inject {Path(sys.prefix).name} {packages}"
    if find_spec("pip"):
        return f"{python} -m pip install {packages}"
    return f"uv pip install --python {python} {packages}"
