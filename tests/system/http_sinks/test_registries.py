"""npm, pip, cargo, Go, git, git-lfs and curl at real URLs. tests/load has each layout on each runtime."""
import contextlib

from harness.http_sink import Internet, shell
from harness.registries import Registries, check_clients
from harness.site import NOBODY


def test_the_public_registries_rootless(make_site, tmp_path):
    check_clients(make_site(NOBODY), "public", tmp_path)


def test_nexus_as_root(site, tmp_path):
    check_clients(site, "nexus", tmp_path)


def test_artifactory_as_root(site, tmp_path):
    check_clients(site, "artifactory", tmp_path)


def test_npm_reaches_the_public_registry_by_its_plain_url_and_no_other_registry(site, tmp_path):
    registries = Registries("public", tmp_path)
    with contextlib.closing(Internet(registries.hosts, registries.serve)) as internet:
        registries.add_sinks(site, internet)
        plain, other = shell(site, 'npm install --no-audit --registry "$CORDON_HTTP_NPM/" @s/bar && cat *-lock.json',
                             "npm install --no-audit --registry https://other.example left")
    assert plain[0] == 0 and "127.0.0.1" not in plain[1], plain[1]
    assert other[0] != 0 and "unknown_host" in other[1]
