"""A real PostgreSQL with pgvector, and real hubs, on loopback. Run by itself, it is `./dev hub`."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

import psycopg

PROGRAMS = Path(__file__).parents[2] / ".dev" / "postgres"
AFTERWORD = Path(sys.executable).with_name("afterword")
# PostgreSQL refuses to run as root. In a namespace of its own, root is someone else and can read its files.
UNPRIVILEGED = ["unshare", "--map-user=1000", "--map-group=1000"] * (os.geteuid() == 0)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Postgres:
    def __enter__(self):
        self.folder, self.port, self.password = Path(tempfile.mkdtemp()), free_port(), uuid.uuid4().hex
        (secret := self.folder / "password").write_text(self.password)
        self._run("initdb", "-U", "postgres", "-E", "UTF8", "-A", "scram-sha-256", "--pwfile", secret, "-N")
        self.start()
        return self

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self.folder)

    def _run(self, program, *arguments):
        argv = [*UNPRIVILEGED, PROGRAMS / "bin" / program, "-D", self.folder / "data", *arguments]
        subprocess.run(
            argv, check=True, stdout=subprocess.DEVNULL, env={"PATH": os.defpath, "LC_ALL": "C.UTF-8"}
        )

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -c unix_socket_directories= -c shared_buffers=256MB"
        self._run("pg_ctl", "start", "-w", "-l", self.folder / "log", "-o", options)

    def crash(self):
        self._run("pg_ctl", "stop", "-w", "-m", "immediate")

    def url(self, name="postgres"):
        return f"postgresql://postgres:{self.password}@127.0.0.1:{self.port}/{name}"

    def new_database(self):
        with psycopg.connect(self.url(), autocommit=True) as database:
            database.execute(f"CREATE DATABASE {(name := 'hub_' + uuid.uuid4().hex)}")
        return self.url(name)


@contextlib.contextmanager
def hub(database, port=0, *flags):
    """Start a hub and yield its process, with the hub's address added as `url`."""
    argv = [AFTERWORD, "hub", "serve", "--port", str(port), "--json", *flags]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, env={"AFTERWORD_DATABASE_URL": database}) as process:
        try:
            process.url = json.loads(process.stdout.readline())["url"]
            yield process
        finally:
            process.kill()


if __name__ == "__main__":
    with Postgres() as postgres, hub(database := postgres.new_database(), 8642) as served:
        print(f"The hub is at {served.url}. Ctrl-C stops it, and its data goes. To get a token:")
        print(f"{AFTERWORD} hub add-member acme ada --role admin --database-url {database}", flush=True)
        with contextlib.suppress(KeyboardInterrupt):
            served.wait()
