"""`packages` is a side door, and passes no ceiling of the baseline's."""
import pytest

from harness.http_sink import shell

ALLOW = 'allow = ["sandbox.cgroup", "sandbox.piped_core_handler", "http.*.packages"]\n'


def add_registry(site, listener):
    site.config["http"] = {"crates": {"packages": "cargo", "url": listener.url, "ceiling": "public"}}


def test_the_baseline_must_open_the_door(etc, site, listener):
    etc.baseline("")
    add_registry(site, listener)
    site.agent("result()")
    run = site.start().wait()
    assert run.code != 0 and "http.crates.packages" in run.stderr


@pytest.mark.parametrize("highest, sent", [("confidential", 1), ("public", 0)])
def test_a_known_request_passes_no_more_than_the_destination_may_have(etc, site, listener, highest, sent):
    etc.baseline(f'[destinations]\n"{listener.url}/" = "{highest}"', allow=ALLOW)
    add_registry(site, listener)
    shell(site, 'curl -s "$CORDON_HTTP_CRATES/config.json"')
    assert len(listener.requests) == sent
