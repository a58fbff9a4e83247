"""A real hub behind real TLS."""

import pytest
from members import holding, sync

from rig import tls
from support import FACT, cli

pytestmark = pytest.mark.real


@pytest.fixture
def trusted(tmp_path, monkeypatch):
    """Return a certificate authority that members trust."""
    monkeypatch.setenv("SSL_CERT_FILE", str(authority := tls.authority(tmp_path / "trusted.pem")))
    return authority


def test_members_sync_through_a_certificate_that_they_trust(team, trusted, tmp_path):
    with tls.proxy(team.url, tls.issue(tmp_path / "hub.pem", trusted, "IP:127.0.0.1")) as proxy:
        ada, bob = team.member("ada", url=proxy.url), team.member("bob", url=proxy.url)
        id = ada.remember(FACT).id
        sync(ada, bob)
    assert holding(bob) == {id: FACT}
    assert f"Bearer {team.name}:".encode() in proxy.received


@pytest.mark.parametrize(
    ("is_trusted", "name", "reason"),
    [(False, "IP:127.0.0.1", "unable to get local issuer"), (True, "DNS:hub.example.com", "mismatch")],
    ids=["another authority", "another name"],
)
def test_a_bad_certificate_is_named_and_gets_no_token(is_trusted, name, reason, team, trusted, tmp_path):
    signer = trusted if is_trusted else tls.authority(tmp_path / "stranger.pem")
    with tls.proxy(team.url, tls.issue(tmp_path / "hub.pem", signer, name)) as proxy:
        done = cli("team", "join", proxy.url, "--token", team.token("ada"), "--yes")
    assert done.status != 0
    assert f"the certificate of the hub at {proxy.url} is not trusted" in done.err
    assert reason in done.err
    assert (proxy.connections, proxy.received) == (1, b"")
