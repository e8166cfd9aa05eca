"""Where a server's words may lead. Every address here is on the loopback of a network that the test has made."""
import json

import pytest

from harness.oauth import Issuer, Protected, attach, log_in, own_network
from harness.remote import Authority, Listener, Proxy

# To Cordon the ranges that are kept for documentation are as public as any.
PUBLIC, OTHER_PUBLIC = "203.0.113.7", "203.0.113.8"
PRIVATE, LINK_LOCAL, LOOPBACK = "10.9.8.7", "169.254.7.7", "127.0.0.1"
ADDRESSES = (PUBLIC, OTHER_PUBLIC, PRIVATE, LINK_LOCAL)
STEERS = {
    "challenge": lambda server, url: setattr(server, "metadata_url", url),
    "redirect": lambda server, url: setattr(server, "intercept", lambda exchange: exchange.command == "GET"
                                            and exchange.reply(302, Location=url)),
    "issuer": lambda server, url: server.metadata.update(authorization_servers=[url]),
    **{name: lambda server, url, name=name: server.issuer.metadata.update({name: url})
       for name in ("registration_endpoint", "authorization_endpoint", "token_endpoint")},
}


@pytest.fixture
def network():
    with own_network(*ADDRESSES):
        yield


@pytest.fixture
def tls(site):
    """Every certificate is good for every address, so only the rule can keep Cordon away."""
    return Authority(site.folder, "ca").context(",".join(["DNS:localhost", *("IP:" + each for each in
                                                                             (*ADDRESSES, LOOPBACK))]))


@pytest.fixture
def place(network, site, serve, tls):
    def at(address, issuer_address):
        server = serve(Protected(serve(Issuer(tls, issuer_address)), tls=tls, address=address))
        attach(site, server, ca_file="ca.pem")
        return server

    return at


def refusal(site):
    done = site.cordon("login", site.save(), "crm")
    assert done.returncode == 3 and not done.stdout, done.stderr
    return done.stderr


@pytest.mark.parametrize("steer", STEERS)
def test_a_public_server_leads_to_no_private_or_plain_address(site, serve, tls, place, steer):
    server = place(PUBLIC, OTHER_PUBLIC)
    private, plain = serve(Listener(tls, PRIVATE)), serve(Listener(address=OTHER_PUBLIC))
    STEERS[steer](server, f"https://{PRIVATE}:{private.port}/x")
    assert "a more private address" in refusal(site)
    STEERS[steer](server, f"http://{OTHER_PUBLIC}:{plain.port}/x")
    assert "plain http" in refusal(site)
    assert not private.connections and not plain.connections


@pytest.mark.parametrize("proxied", [False, True], ids=["direct", "proxied"])
def test_no_spelling_or_name_gets_past_the_rule(site, serve, tls, place, proxied):
    server, near = place(PUBLIC, PUBLIC), serve(Listener(tls, "0.0.0.0"))
    if proxied:
        proxy = serve(Proxy(0))
        proxy.intercept = lambda exchange: setattr(proxy, "target", int(exchange.path.rpartition(":")[2]))
        server = serve(Protected(server.issuer, tls=tls, address="0.0.0.0"))
        server.url = f"https://{PUBLIC}:{server.port}"
        attach(site, server, ca_file="ca.pem", proxy=proxy.url)
    for host in ("localhost", LOOPBACK, "2130706433", "0x7f.1", "0.0.0.0", "[::ffff:127.0.0.1]", "[::1]", LINK_LOCAL):
        server.metadata_url = f"https://{host}:{near.port}/x"
        assert "a more private address" in refusal(site), host
    assert not near.connections


@pytest.mark.parametrize("address, issuer_address, allowed", [
    (PUBLIC, OTHER_PUBLIC, True), (PRIVATE, PRIVATE, True), (PRIVATE, PUBLIC, True), (LOOPBACK, PRIVATE, True),
    (PRIVATE, LOOPBACK, False), (LOOPBACK, LINK_LOCAL, False)])
def test_a_server_may_lead_outwards_and_not_inwards(site, place, address, issuer_address, allowed):
    server = place(address, issuer_address)
    if allowed:
        log_in(site)
        assert site.replies(("echo",))[0]["allowed"]
    else:
        assert "a more private address" in refusal(site) and not server.issuer.connections


def test_a_public_server_without_tls_gets_no_login(network, site, serve):
    attach(site, server := serve(Protected(serve(Issuer(address=PUBLIC)), address=PUBLIC)))
    assert "plain http" in refusal(site) and not server.connections


def test_the_rule_holds_for_a_refresh_and_a_revocation_too(site, serve, tls, place):
    place(PUBLIC, OTHER_PUBLIC)
    log_in(site)
    # As if the authorization server's name had come to mean this machine.
    near = serve(Listener(tls))
    [file] = site.state.glob("logins/*.json")
    moved = dict.fromkeys(["token_endpoint", "revocation_endpoint"], f"https://localhost:{near.port}/x")
    file.write_text(json.dumps(json.loads(file.read_text()) | moved | {"due": 1, "expires": 1}))
    assert "a more private address" in site.run().stderr
    assert "a more private address" in site.cordon("logout", site.save(), "crm").stderr
    assert not near.connections and not file.exists()
