"""A hook starts this as `serve FOLDER`, for the daemon, or as `JOB SUBJECT FOLDER`, for a background job."""

import os
import sys

from afterword.admin import jobs
from afterword.core.settings import load_settings
from afterword.home.home import Home

settings, env = load_settings(os.environ), dict(os.environ)
if sys.argv[1] == "serve":
    from afterword.daemon import launch

    launch.serve(settings, env, sys.argv[2])
else:
    if hasattr(os, "nice"):
        os.nice(19)
    sys.exit(not jobs.run(Home(settings, env), *sys.argv[1:]))  # after a failure, the daemon waits to retry
