"""An authorization server, an MCP server that it protects, and a browser. They check what a strict vendor checks."""
import base64
import contextlib
import ctypes
import hashlib
import json
import os
import secrets
import subprocess
import threading
import time
from urllib.parse import parse_qsl, urlencode, urlsplit

from harness.remote import Listener, Remote
from harness.site import PYTHON

CLONE_NEWNET = 0x40000000
# Follows the link as a person who agrees would. Only Cordon's checks of certificates are under test.
BROWSER = f"""#!{PYTHON} -S
import ssl, sys, urllib.request
urllib.request.urlopen(sys.argv[1], context=ssl._create_unverified_context()).read()
"""


def send(exchange, status, **members):
    return exchange.reply(status, json.dumps(members).encode())


class Issuer(Listener):
    """Refresh tokens rotate, and one that is used twice ends the login."""

    def __init__(self, tls=None, address="127.0.0.1", port=0, name=None):
        super().__init__(tls, address, port)
        self.url = f"https://{name}" if name else self.url.replace("127.0.0.1", address)
        self.metadata = {
            "issuer": self.url, "code_challenge_methods_supported": ["S256"], "response_types_supported": ["code"],
            "authorization_response_iss_parameter_supported": True, "authorization_endpoint": self.url + "/authorize",
            "token_endpoint": self.url + "/token", "registration_endpoint": self.url + "/register",
            "revocation_endpoint": self.url + "/revoke"}
        self.lifetime, self.lock = 3600, threading.Lock()
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}
        self.issued, self.grants, self.revoked, self.reused = [], [], [], []

    def answer(self, exchange):
        url = urlsplit(exchange.path)
        fields = dict(parse_qsl(url.query or exchange.body.decode()))
        if url.path == "/.well-known/oauth-authorization-server":
            return send(exchange, 200, **self.metadata)
        if url.path not in ("/register", "/authorize", "/token", "/revoke"):
            return exchange.reply(404)
        with self.lock:
            return getattr(self, "on_" + url.path[1:])(exchange, fields)

    def on_register(self, exchange, _):
        name = "client-" + secrets.token_hex(4)
        self.clients[name] = exchange.message
        return send(exchange, 201, client_id=name)

    def on_authorize(self, exchange, query):
        if query["redirect_uri"] not in self.clients[query["client_id"]]["redirect_uris"]:
            return exchange.reply(400)
        code = "code /+&" + secrets.token_hex(8)
        self.codes[code] = query
        back = urlencode({"code": code, "state": query["state"], "iss": self.url})
        return exchange.reply(302, Location=f"{query['redirect_uri']}?{back}")

    def on_token(self, exchange, form):
        self.grants.append(form["grant_type"])
        if form["grant_type"] == "refresh_token":
            asked = self.refresh.pop(form["refresh_token"], None)
            if not asked:
                self.reused.append(form["refresh_token"])
                self.refresh.clear()
        else:
            asked = self.codes.pop(form["code"], None)
            proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest()).rstrip(b"=")
            if asked and (asked["code_challenge"], asked["redirect_uri"]) != (proof.decode(), form["redirect_uri"]):
                asked = None
        if not asked or asked["resource"] != form["resource"]:
            return send(exchange, 400, error="invalid_grant")
        password = self.clients[asked["client_id"]].get("secret")
        basic = "Basic " + base64.b64encode(f"{asked['client_id']}:{password}".encode()).decode()
        if exchange.headers["Authorization"] != basic if password else form["client_id"] != asked["client_id"]:
            return send(exchange, 401, error="invalid_client")
        access, refresh = secrets.token_urlsafe(24), secrets.token_urlsafe(24)
        self.access[access], self.refresh[refresh] = (time.time() + self.lifetime, asked), asked
        self.issued += [access, refresh]
        return send(exchange, 200, access_token=access, refresh_token=refresh, token_type="bearer",
                    expires_in=self.lifetime)

    def on_revoke(self, exchange, form):
        self.revoked.append(form["token"])
        self.access.pop(form["token"], None)
        return exchange.reply(200)


class Protected(Remote):
    """`needs` is a scope that calls take, beyond the one in the challenge."""

    def __init__(self, issuer, era="legacy", tls=None, address="127.0.0.1", port=0, name=None):
        super().__init__(era, "json", tls, address, port)
        self.url = f"https://{name}" if name else self.url.replace("127.0.0.1", address)
        self.issuer, self.refused, self.needs = issuer, [], "read"
        self.metadata = {"resource": self.url + "/mcp", "authorization_servers": [issuer.url]}
        self.metadata_url = self.url + "/.well-known/oauth-protected-resource/mcp"

    def answer(self, exchange):
        if exchange.path == "/.well-known/oauth-protected-resource/mcp":
            return send(exchange, 200, **self.metadata)
        token = exchange.headers.get("Authorization", "").removeprefix("Bearer ")
        expires, asked = self.issuer.access.get(token, (0, {}))
        if time.time() >= expires or asked["resource"] != self.url + "/mcp":
            self.refused.append(exchange.message.get("method"))
            return exchange.reply(401, WWW_Authenticate=(
                f'Basic realm="a, scope=b", Bearer scope="read", resource_metadata="{self.metadata_url}"'))
        if exchange.message.get("method") == "tools/call" and self.needs not in asked["scope"].split():
            return exchange.reply(403, WWW_Authenticate=f'Bearer error="insufficient_scope", scope="{self.needs}"')
        return super().answer(exchange)


def attach(site, server, oauth=True, **keys):
    site.config["servers"] = {"crm": {"url": server.url + "/mcp", "oauth": oauth, **keys}}
    site.tool("echo", server="crm")
    browser = site.write("browser", BROWSER)
    browser.chmod(0o755)
    site.env["BROWSER"] = str(browser)


def log_in(site):
    done = site.cordon("login", site.save(), "crm")
    assert done.returncode == 0, done.stderr
    return done


@contextlib.contextmanager
def own_network(*addresses):
    """Moves this thread, and all that it starts, to a new network: a loopback that has these addresses too."""
    libc = ctypes.CDLL(None)
    home = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
    assert libc.unshare(CLONE_NEWNET) == 0
    try:
        script = "link set lo up\n" + "".join(f"address add {each}/32 dev lo\n" for each in addresses)
        subprocess.run(["ip", "-batch", "-"], input=script, text=True, check=True, env={"PATH": "/usr/sbin:/usr/bin"})
        yield
    finally:
        assert libc.setns(home, CLONE_NEWNET) == 0
        os.close(home)
