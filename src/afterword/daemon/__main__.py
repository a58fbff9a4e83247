"""Started by a hook as `serve`, and as `work` for indexing in the background."""

import os
import sys

from afterword.api import background
from afterword.api.home import Home
from afterword.daemon.server import Server
from afterword.model.settings import load_settings

home = Home(load_settings(os.environ), dict(os.environ))
if sys.argv[1:] == ["work"]:
    background.work(home)
else:
    Server(home).run()
