"""Under `approvers`, a member of the group decides another account's calls, and nobody decides their own."""
import json
import os
import socket
import subprocess

import pytest

from harness.approvals import decide, guarded, sent
from harness.organisation import ALICE, BOB, EVE, SECOPS
from harness.site import PYTHON, wait_until

ASK = """permit(principal, action, resource);
@id("second-pair-of-eyes") @approval forbid(principal, action, resource == Resource::"echo");"""
# What a script of an approver's own would do.
CLIENT = """import socket, sys
with socket.socket(socket.AF_UNIX) as guard:
    guard.connect("\\0cordon-approvers-" + sys.argv[1])
    try:
        guard.sendall(sys.argv[2].encode() + b"\\n")
        print(guard.recv(65536).decode(), end="")
    except ConnectionError:
        pass"""


def member(make_site, uid):
    site = make_site(uid)
    spawn = site.spawn
    site.spawn = lambda *arguments, **options: spawn(*arguments, extra_groups=[SECOPS], **options)
    return site


def start_asking(etc, site, by_rule=True, **options):
    etc.write("org.cedar", ASK)
    etc.baseline('approvers = "secops"\n' + 'policy = ["org.cedar"]\n' * by_rule
                 + f'[destinations]\n"{site.folder}/data" = "confidential"')
    site.tool("refund", "echo") if by_rule else guarded(site)
    site.agent("result(reply=call('refund', json.loads(first_line)))")
    return site.start(**options)


def own_call(site, run):
    """Other tests' runs may be waiting for approvers too."""
    return wait_until(lambda: json.loads(site.cordon("pending", run.folder.name, "--json").stdout))[0]


def ask_directly(run, uid, groups, request):
    return subprocess.run([PYTHON, "-c", CLIENT, run.folder.name, json.dumps(request)], user=uid, group=uid,
                          extra_groups=groups, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("owner_uid, by_rule", [(ALICE, True), (ALICE, False), (None, True)])
def test_a_member_decides_and_the_owner_cannot(etc, make_site, owner_uid, by_rule):
    owner, bob = member(make_site, owner_uid) if owner_uid else make_site(), member(make_site, BOB)
    run = start_asking(etc, owner, by_rule)
    call = own_call(owner, run)
    for verb in ("approve", "deny"):
        refused = owner.cordon(verb, call["run"], str(call["call"]))
        assert refused.returncode == 2 and "is your own" in refused.stderr
    [seen] = [each for each in json.loads(bob.cordon("pending", "--json").stdout) if each["run"] == call["run"]]
    assert (seen["arguments"], seen["account"]) == ({"secret": owner.canary}, "alice" if owner_uid else "root")
    assert sent(owner) == []
    assert bob.cordon("approve", call["run"][:8], str(call["call"])).returncode == 0
    assert run.wait().result["reply"]["allowed"] and sent(owner) == [{"secret": owner.canary}]
    assert run.audit("approval")[-1]["detail"] == f"uid {BOB}"


def test_an_outsider_learns_nothing_and_a_member_can_only_decide(etc, make_site):
    alice, bob, eve = make_site(ALICE), member(make_site, BOB), make_site(EVE)
    run = start_asking(etc, alice)
    call = own_call(alice, run)
    assert json.loads(eve.cordon("pending", "--json").stdout) == [] and decide(eve, call) == 2
    for request in ({"pending": "calls"}, {"call": call["call"], "approve": True}):
        assert ask_directly(run, EVE, [], request) == ""
    assert "own_run" in ask_directly(run, ALICE, [SECOPS], {"call": call["call"], "approve": True})
    assert "not_operator" in ask_directly(run, BOB, [SECOPS], {"revision": 1, "allow": []})
    assert decide(bob, call, "deny") == 0
    assert run.wait().result["reply"]["reason"] == "approval_denied" and sent(alice) == []
    with socket.socket(socket.AF_UNIX) as late, pytest.raises(ConnectionRefusedError):
        late.connect("\0cordon-approvers-" + call["run"])


def test_without_the_check_the_owner_could(etc, make_site):
    alice = make_site(ALICE)
    run = start_asking(etc, alice, mutate=["own_approval"])
    assert decide(alice, own_call(alice, run)) == 0 and run.wait().result["reply"]["allowed"]


def test_watch_asks_the_member_on_a_terminal(etc, make_site):
    alice, bob = make_site(ALICE), member(make_site, BOB)
    run = start_asking(etc, alice)
    ours, theirs = os.openpty()
    watch = bob.spawn("watch", stdin=theirs, stdout=theirs)
    try:
        shown = ""
        while True:
            shown += os.read(ours, 4096).decode()
            if not shown.endswith("[s]kip: "):
                continue
            if run.folder.name in shown.splitlines()[-1]:
                break
            os.write(ours, b"s\n")
        assert alice.canary in shown and 'account: "alice"' in shown
        os.write(ours, b"y\n")
        assert run.wait().result["reply"]["allowed"]
    finally:
        watch.kill()
        watch.communicate()
        os.close(ours), os.close(theirs)
