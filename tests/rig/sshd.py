"""A real OpenSSH server on loopback, and an `ssh` that knows only that server."""

import contextlib
import os
import pwd
import shlex
import socket
import subprocess
from pathlib import Path

from rig.postgres import free_port
from support import eventually

PROGRAMS = Path(__file__).parents[2] / ".dev" / "openssh" / "bin"
# As root, sshd needs an account and a folder of its own on the machine. As anyone else, it needs neither.
USER = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())
AS_USER = ["unshare", f"--map-user={USER.pw_uid}", f"--map-group={USER.pw_gid}"] * (os.geteuid() == 0)


def _answers(port):
    with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True


@contextlib.contextmanager
def serving(folder, start):
    """Serve SFTP, beginning in `start`. Yield a folder whose `ssh` reaches it as `desk`.

    As `stranger` it reaches the same server with a key that is not accepted.
    """
    port = free_port()
    (folder / "bin").mkdir(parents=True)
    for key in ("host", "desk", "stranger"):
        subprocess.run(
            [PROGRAMS / "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True
        )
    (folder / "known").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
    (folder / "server").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host\nAuthorizedKeysFile {folder}/desk.pub\n"
        "PidFile none\nStrictModes no\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n"
        f"PermitUserRC no\nPerSourcePenalties no\nSubsystem sftp internal-sftp -d {start}\n"
    )
    (folder / "client").write_text(
        f"Host *\nHostName 127.0.0.1\nPort {port}\nUser {USER.pw_name}\nIdentityFile {folder}/%n\n"
        f"IdentitiesOnly yes\nIdentityAgent none\nUserKnownHostsFile {folder}/known\n"
    )
    command = shlex.join([str(PROGRAMS / "ssh"), "-F", str(folder / "client")])
    (folder / "bin" / "ssh").write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    (folder / "bin" / "ssh").chmod(0o700)
    with subprocess.Popen(
        [*AS_USER, PROGRAMS / "sshd", "-D", "-e", "-f", folder / "server"], env={}
    ) as server:
        try:
            eventually(lambda: server.poll() is not None or _answers(port))
            assert server.poll() is None
            yield folder / "bin"
        finally:
            server.terminate()
