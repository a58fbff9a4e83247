"""Started by a hook as `serve`, as `work` for indexing in the background, and as `auto` for a job."""

import os
import sys

from afterword.api import background, scheduling
from afterword.api.home import Home
from afterword.daemon.server import Server
from afterword.model.settings import load_settings

home = Home(load_settings(os.environ), dict(os.environ))
if sys.argv[1:] == ["work"]:
    background.work(home)
elif sys.argv[1:2] == ["auto"]:
    scheduling.run(home, *sys.argv[2:])
else:
    Server(home).run()
