"""No approval passes the baseline."""
import pytest

from harness.approvals import decide, guarded, pending, sent

ALLOW = 'allow = ["sandbox.cgroup", "sandbox.piped_core_handler", "tools.*.above_ceiling"]\n'


@pytest.mark.parametrize("highest, reason", [("confidential", None), ("pii", "sink_ceiling")])
def test_a_person_releases_no_more_than_the_destination_may_have(etc, site, highest, reason):
    etc.baseline(f'[destinations]\n"{site.folder}/data" = "{highest}"', allow=ALLOW)
    guarded(site, "send", approval="never", ceiling="public", above_ceiling="ask")
    site.agent("result(reason=call('send', {}).get('reason'))")
    run = site.start()
    if reason is None:
        decide(site, pending(site)[0])
    assert run.wait().result["reason"] == reason and len(sent(site)) == (reason is None)
    assert [row["detail"] for row in run.audit("denial")] == (["baseline"] if reason else [])
