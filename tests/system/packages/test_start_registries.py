"""`cordon start` takes the registries from the user's own settings."""
import base64
import contextlib
import json

import pytest

from agents.daily import composed, own, stand_in, stored_bytes, work
from agents.project import make_project
from harness.http_sink import Internet
from harness.packages import CLIENTS, Shop
from harness.provider import Provider
from harness.site import NOBODY


@pytest.fixture
def user(make_site):
    site = make_site(NOBODY)
    with Provider() as provider:
        make_project(site, provider)
        stand_in(site, "claude", "")
        site.env.update(npm_config_globalconfig="/dev/null", PIP_CONFIG_FILE="/dev/null")  # Not this host's.
        yield site


def urls(config):
    return {name: table["url"] for name, table in config.get("http", {}).items()}


def test_without_settings_they_are_the_public_ones_whatever_the_project_says(user):
    user.write("project/.npmrc", "registry=https://stranger.example/\n")
    own(user, ".config/cordon/start.toml", "[http]\ngo = false\n")
    config = composed(user, "claude-code")
    assert urls(config) == {
        "npm": "https://registry.npmjs.org", "npm-files": "https://registry.yarnpkg.com",
        "pypi": "https://pypi.org/simple", "pypi-files": "https://files.pythonhosted.org/packages",
        "cargo": "https://index.crates.io", "cargo-files": "https://static.crates.io/crates"}
    assert {table["ceiling"] for table in config["http"].values()} == {"public"}


def test_mirrors_get_the_users_logins_and_the_agent_does_not(user, tmp_path):
    shop, secret = Shop("artifactory", tmp_path), user.canary
    with_login = {name: url.replace("://", f"://me:{secret}@") for name, url in shop.url.items()}
    own(user, ".npmrc", f"\ufeff; mine\r\n@s:registry = {shop.url['npm']}/\r\nregistry={shop.url['npm']}/\r\n"
                        "//acme.example/artifactory/:_authToken=${MY_TOKEN}\r\n", 0o600)
    user.env.update(MY_TOKEN=secret, PIP_CONFIG_FILE=str(own(
        user, "pip.conf", f"[global]\nindex-url = {with_login['pypi']}\n", 0o600)))
    own(user, ".cargo/config.toml", '[source.crates-io]\nreplace-with = "ours"\n'
                                    f'[registries.ours]\nindex = "sparse+{shop.url["crates"]}/"\n')
    own(user, ".cargo/credentials.toml", f'[registries.ours]\ntoken = "Bearer {secret}"\n', 0o600)
    own(user, ".config/go/env", f"GOPROXY={with_login['go']},direct\n", 0o600)
    assert set(urls(composed(user, "claude-code"))) == {"npm", "pypi", "pypi-files", "cargo", "cargo-files", "go"}

    user.write("project/package-lock.json", json.dumps({"packages": {"node_modules/@s/bar": {"version": "1.0.0"}}}))
    user.write("project/requirements.txt", "outer-part\n")
    user.write("project/Cargo.lock", '[[package]]\nname = "Outer"\nversion = "1.0.0"\nsource = "registry+x"\n')
    user.write("project/go.sum", "code.example/Team/outer v1.0.0 h1:x\n")
    stand_in(user, "claude", "env; grep -rs . ~\n" + "".join(
        f"mkdir ~/{name}-app; (cd ~/{name}-app; {add}; echo {name} has $({show}))\n"
        for name, (add, _, _, show) in CLIENTS.items()))
    with contextlib.closing(Internet(shop.hosts, shop.serve)) as internet:
        user.env.update(HTTPS_PROXY=internet.proxy.url, SSL_CERT_FILE=str(internet.authority.file))
        run, seen = work(user, "claude-code")
    for name in CLIENTS:
        assert "42" in seen.split(f"{name} has")[1].splitlines()[0], seen
    assert {each.headers["Authorization"] for each in internet.requests} == {
        f"Bearer {secret}", "Basic " + base64.b64encode(f"me:{secret}".encode()).decode()}
    assert secret not in seen and secret.encode() not in stored_bytes(user) and run.audit("approval") == []
