"""Started by a hook as `serve`, as `work` to index, as `learn` for the model's queue, or as `auto`."""

import os
import sys

from afterword.admin import jobs
from afterword.core.settings import load_settings
from afterword.daemon.server import Server
from afterword.home import background
from afterword.home.home import Home
from afterword.learn import model_jobs

home = Home(load_settings(os.environ), dict(os.environ))
if sys.argv[1:] == ["work"]:
    background.work(home)
elif sys.argv[1:] == ["learn"]:
    model_jobs.work(home)
elif sys.argv[1:2] == ["auto"]:
    jobs.run(home, *sys.argv[2:])
else:
    Server(Home.watching(home.settings, home.env)).run()
