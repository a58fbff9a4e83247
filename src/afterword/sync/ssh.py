"""A folder on another machine, reached by SFTP through the person's own `ssh` and its settings."""

import os
import posixpath
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import IO, Any, cast

from paramiko import SFTPClient, SFTPError, SSHException

from afterword.core import files
from afterword.core.errors import AfterwordError

_OPTIONS = ("ForwardAgent=no", "ClearAllForwardings=yes", "RemoteCommand=none", "RequestTTY=no",
            "ConnectTimeout=20", "ServerAliveInterval=15")  # fmt: skip


class _Pipes:
    """The input and output of `ssh`, with the methods that paramiko calls on a channel."""

    def __init__(self, into: IO[bytes], out_of: IO[bytes]) -> None:
        self.send, self.recv, self.close = into.write, out_of.read, into.close

    def recv_ready(self) -> bool:
        """Have paramiko collect its answers as it goes, so that no pipe fills up."""
        return True

    def get_name(self) -> str:
        return "ssh"


class RemoteFolder:
    def __init__(self, client: SFTPClient, path: str) -> None:
        self._client, self._path = client, path

    def names_in(self, below: str) -> dict[str, int] | None:
        try:
            found = self._client.listdir_attr(posixpath.normpath(f"{self._path}/{below}"))
        except FileNotFoundError:
            return None
        return {each.filename: each.st_size or 0 for each in found}

    def read(self, name: str) -> bytes:
        with self._client.open(f"{self._path}/{name}") as file:
            file.prefetch()
            return file.read()

    def write(self, name: str, data: bytes) -> None:
        path = f"{self._path}/{name}"
        for folder in (self._path, posixpath.dirname(path)):
            with suppress(OSError):  # it exists; any other cause stops the write below
                self._client.mkdir(folder, 0o700)
        partial = f"{posixpath.dirname(path)}/.{os.urandom(6).hex()}{files.PARTIAL}"
        with self._client.open(partial, "wx") as file:
            file.chmod(0o600)
            file.set_pipelined()
            file.write(data)
        # paramiko drops the answers to the last pipelined writes, so a full disk would go unnoticed.
        if self._client.stat(partial).st_size != len(data):
            raise OSError("a file could not be written in full")
        self._client.posix_rename(partial, path)

    def remove(self, name: str) -> None:
        with suppress(FileNotFoundError):
            self._client.remove(f"{self._path}/{name}")


@contextmanager
def connected(host: str, path: str, env: Mapping[str, str], *, may_ask: bool) -> Iterator[RemoteFolder]:
    """Yield the folder. With `may_ask`, `ssh` may ask the person for a password or about a new host."""
    if not (ssh := shutil.which("ssh", path=env.get("PATH"))):
        raise AfterwordError("there is no `ssh` on the PATH. Install OpenSSH, or sync through a folder.")
    options = [f"-o{each}" for each in (*_OPTIONS, *(() if may_ask else ("BatchMode=yes",)))]
    command, pipe = [ssh, *options, "-s", "--", host, "sftp"], subprocess.PIPE
    with (
        tempfile.TemporaryFile() as errors,
        subprocess.Popen(command, 0, stdin=pipe, stdout=pipe, stderr=errors, env=env) as process,
    ):
        assert process.stdin and process.stdout
        try:
            client = SFTPClient(cast(Any, _Pipes(process.stdin, process.stdout)))
            yield RemoteFolder(client, "." + path[1:] if path.partition("/")[0] == "~" else path)
        except (SSHException, SFTPError, EOFError, OSError) as error:
            if isinstance(error, OSError) and error.filename:  # it is about a file on this machine
                raise
            process.terminate()
            errors.seek(0)
            said = errors.read().decode(errors="replace").strip().splitlines()[-1:]
            is_about_a_file = isinstance(error, OSError) and not isinstance(error, BrokenPipeError)
            cause = said[0] if said and not is_about_a_file else str(error) or "the connection ended"
            raise AfterwordError(
                f"{host}: {cause.rstrip('.')}. Check that `sftp {host}` works, and can write to {path}."
            ) from None
