"""A throwaway certificate authority, and a proxy on loopback that puts TLS in front of a server."""

import contextlib
import select
import socket
import socketserver
import ssl
import subprocess
import threading
from urllib.parse import urlsplit

from rig.postgres import PROGRAMS


def _certificate(path, subject, *arguments):
    """Write a certificate to `path`, and its key beside it."""
    key = (
        "-newkey",
        "ec",
        "-pkeyopt",
        "ec_paramgen_curve:P-256",
        "-noenc",
        "-keyout",
        path.with_suffix(".key"),
    )
    request = "req", "-x509", "-config", "/dev/null", "-days", "1", "-subj", f"/CN={subject}", "-out", path
    subprocess.run(
        [PROGRAMS / "bin" / "openssl", *request, *key, *arguments], check=True, capture_output=True
    )
    return path


def authority(path):
    extensions = "-addext", "basicConstraints=critical,CA:TRUE", "-addext", "keyUsage=critical,keyCertSign"
    return _certificate(path, path.stem, *extensions)


def issue(path, signer, name):
    """Write a server's certificate for a name such as `IP:127.0.0.1` or `DNS:example.com`."""
    signing = "-CA", signer, "-CAkey", signer.with_suffix(".key")
    return _certificate(path, "server", *signing, "-addext", f"subjectAltName={name}")


class _Relay(socketserver.BaseRequestHandler):
    def handle(self):
        proxy = self.server
        proxy.connections += 1
        with (
            contextlib.suppress(OSError),
            proxy.context.wrap_socket(self.request, server_side=True) as outer,
            socket.create_connection(proxy.target) as inner,
        ):
            while True:
                (source, *_), _, _ = select.select([outer, inner], [], [])
                if not (
                    data := source.recv(65536)
                ):  # that is more than a TLS record, so none is left half read
                    return
                if source is outer:
                    proxy.received += data
                (inner if source is outer else outer).sendall(data)


@contextlib.contextmanager
def proxy(url, certificate):
    """Yield a proxy for `url`. It has its own `url`, its count of `connections`, and the bytes `received`."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Relay) as server:
        server.daemon_threads, server.connections, server.received = True, 0, b""
        server.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        server.context.load_cert_chain(certificate, certificate.with_suffix(".key"))
        server.target = "127.0.0.1", urlsplit(url).port
        server.url = f"https://127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            yield server
        finally:
            server.shutdown()
