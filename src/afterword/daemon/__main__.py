"""A hook starts this as `serve`, for the daemon, or as `JOB SUBJECT FOLDER`, for a background job."""

import os
import sys

from afterword.admin import jobs
from afterword.core.settings import load_settings
from afterword.daemon.server import Server
from afterword.home.home import Home

settings, env = load_settings(os.environ), dict(os.environ)
if sys.argv[1:] == ["serve"]:
    Server(Home.watching(settings, env)).run()
elif not jobs.run(Home(settings, env), *sys.argv[1:]):
    sys.exit(1)  # the daemon then waits before it tries again
