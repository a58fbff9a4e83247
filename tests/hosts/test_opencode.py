import json
from pathlib import Path

import pytest

from support import cli


@pytest.mark.parametrize(
    "permission", [None, "ask", {"bash": "ask", "external_directory": {"/srv/*": "allow"}}]
)
def test_opencodes_permissions_gain_one_rule_if_allowed_and_are_left_as_they_were(permission, home):
    (path := Path.home() / ".config/opencode/opencode.json").parent.mkdir(parents=True)
    path.write_text(json.dumps(own := {"theme": "dark"} | ({"permission": permission} if permission else {})))
    cli("setup", "opencode", "--no-allow-tools")
    assert json.loads(path.read_text()).get("permission") == permission
    cli("setup", "opencode", "--allow-tools")
    assert (f'"{home}/state/afterword/*": "allow"' in path.read_text()) == (permission != "ask")
    cli("setup", "opencode", "--uninstall")
    assert json.loads(path.read_text()) == own
