"""Cedar at the gateway, and `cordon policy` on a live run."""
import json
import signal
import socket
import subprocess

import pytest

from harness.site import NOBODY, wait_until

PERMIT_ALL = '@id("all") permit(principal, action, resource);\n'


def reasons(replies):
    return [reply.get("reason") for reply in replies]


def test_rules_govern_by_argument_and_the_audit_names_them(site):
    site.tool("say", "echo")
    site.policy(PERMIT_ALL + """
        @id("small-amounts") forbid(principal, action == Action::"Echo", resource == Resource::"echo")
        when { context has arguments && context.arguments.amount > 100 };
    """)
    replies = site.replies(("say", {"amount": 100}), ("say", {"amount": 101}), ("say", {"amount": "101"}),
                           ("say", {"amount": 100.5}), ("say", {}), ("say", {"amount": 1, "AMOUNT": 500}))
    assert reasons(replies) == [None] + ["policy"] * 5
    assert [call["params"]["arguments"] for call in site.received()] == [{"amount": 100}]
    run = site.runs[-1]
    assert run.audit("intent")[0]["rule"] == "all"
    assert [row["rule"] for row in run.audit("denial")] == [
        "small-amounts", *["(error) small-amounts"] * 3, "(keys differ only in case)"]


def test_the_request_has_cmcps_names(site):
    site.config["labels"] = {"input": "public", "response_ceiling": "pii"}
    site.tool("people", "echo", label="pii", requires_baa=True, compliance_domain="health")
    site.policy("""
        permit(principal, action, resource == Resource::"result");
        permit(principal == Agent::"anonymous", action == Action::"Echo", resource == Resource::"echo") when {
            context == {arguments: {ratio: "0.5", tags: ["a"]}, baa_covered: false, server_identity: "main",
                        compliance_domain: "health", destination_class: "external", session_max_sensitivity: "pii",
                        attestation_platform: "software-only", workflow_id: "w1", headers: {}, hidden: [],
                        labels: ["public"], untrusted: true, calls: 0, user: "root", params: {}, totals: {}}
            || context == {egress: true, sensitivity_level: 1, injection_events: 0, reset_count: 0,
                           response_size_bytes: 81, workflow_id: "w1", hidden: [],
                           labels: ["public", "pii"], untrusted: true, calls: 0, user: "root", params: {}, totals: {}}
        };
    """)
    site.config["policy"]["workflow_id"] = "w1"
    [reply] = site.replies(("people", {"ratio": 0.5, "tags": ["a"], "gone": None}))
    assert reply["allowed"] and len(json.dumps(reply, separators=(",", ":"))) == 81


def test_a_rule_that_reads_only_one_evaluations_attributes_applies_to_that_one(site):
    site.tool("echo")
    site.tool("big")
    site.policy(PERMIT_ALL + """
        forbid(principal, action, resource)
        when { context.session_max_sensitivity == "hipaa_phi" && !context.baa_covered };
        forbid(principal, action, resource == Resource::"echo") when { context.arguments.path like "/etc/*" };
        forbid(principal, action, resource) when { context.egress && context.response_size_bytes > 1000 };
    """)
    replies = site.replies(("echo", {"path": "/tmp"}), ("echo", {"path": "/etc/x"}), ("big", {"size": 5000}))
    assert reasons(replies) == [None, "policy", "policy"]
    assert [call["params"]["name"] for call in site.received()] == ["echo", "big"]


def test_a_permit_that_errs_in_an_evaluation_never_permits_it(site):
    site.tool("echo")
    site.policy("""
        permit(principal, action, resource == Resource::"result");
        permit(principal, action, resource == Resource::"echo") when { context.response_size_bytes < 1000 };
    """)
    assert (reasons(site.replies(("echo", {}))), site.received()) == (["policy"], [])


def test_arguments_cannot_become_entities_or_extension_values(site):
    site.tool("echo")
    site.policy("""
        permit(principal, action, resource) when { resource == Resource::"result" || context has egress };
        permit(principal, action, resource) when {
            context has arguments.v && (context.arguments.v == principal || context.arguments.v == ip("127.0.0.1"))
        };
    """)
    forged = [{"__entity": {"type": "Agent", "id": "anonymous"}}, {"__extn": {"fn": "ip", "arg": "127.0.0.1"}}]
    assert reasons(site.replies(*(("echo", {"v": value}) for value in forged))) == ["policy"] * 2


def test_no_policy_lifts_a_ceiling(site):
    site.tool("echo", ceiling="public")
    site.policy(PERMIT_ALL)
    assert (reasons(site.replies(("echo", {}))), site.received()) == (["sink_ceiling"], [])


def test_an_empty_list_of_files_allows_nothing_not_even_the_result(site):
    site.config["policy"] = {"files": []}
    run = site.run()
    assert (run.stdout, run.audit("denial")[0]["rule"]) == ("", "(no permit)")


def test_a_syntax_error_is_located_before_any_server_starts(site):
    site.server()
    site.policy(PERMIT_ALL + "permit(principal, action resource);")
    run = site.run()
    assert run.code == 2 and "policy.cedar:2:26:" in run.stderr
    assert site.run_folders() == [] and list((site.folder / "data").iterdir()) == []


def revise(site, run, revision, allow):
    return site.spawn("policy", run.folder.name[:6], "--revision", str(revision), "--allow", allow)


def test_an_update_waits_for_running_calls_and_binds_waiting_ones(either_site):
    site = either_site
    site.tool("wait")
    site.tool("echo")
    site.agent("""
        for operation in ("wait", "echo"):
            print(json.dumps({"operation": operation, "arguments": {"file": "go"}}), flush=True)
        result(replies=[json.loads(sys.stdin.readline()) for _ in range(2)])
        stall()
    """)
    run = site.start()
    wait_until(site.received)
    update = revise(site, run, 1, "")
    wait_until(lambda: run.audit("revision"))
    assert update.poll() is None, "it returned while a call was still running"
    site.write("data/go", "")
    assert update.wait(30) == 0 and run.audit("outcome")[0]["sink"] == "wait"
    assert reasons(json.loads(run.child.stdout.readline())["replies"]) == [None, "revoked"]
    assert len(site.received()) == 1


def stepper(site):
    """Starts an agent that tries three sinks whenever it gets SIGUSR1, and returns a function for one round."""
    site.config["labels"] = {"input": "public", "response_ceiling": "pii"}
    site.tool("post", "echo", ceiling="public")
    site.tool("people", "echo", label="pii")
    site.tool("never", "echo", ceiling=[])
    site.agent("""
        import signal
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        result()
        while signal.sigwait([signal.SIGUSR1]):
            result(reasons=[call(alias).get("reason") for alias in ("post", "people", "never")])
    """)
    run = site.start()
    run.child.stdout.readline()
    run.four()
    [agent] = [each for each in run.known
               if each.read("comm") == "python3\n" and "server.py" not in each.read("cmdline")]

    def step():
        agent.send(signal.SIGUSR1)
        return json.loads(run.child.stdout.readline())["reasons"]

    return run, step


def test_bad_revisions_close_everything_and_granting_again_resets_no_label(either_site):
    site = either_site
    run, step = stepper(site)
    closed = ["revoked"] * 3
    assert revise(site, run, 2, "post").wait() == 0
    assert step() == [None, "revoked", "revoked"]
    assert revise(site, run, 3, "people").wait() == 0
    assert step() == ["revoked", None, "revoked"]
    good = 3
    for revision, allow in [(3, "people"), (1, "people"), ("x", "people"), ("9.5", "people"), (99, "people,shell"),
                            (99, "result"), (1 << 63, "people")]:
        update = revise(site, run, revision, allow)
        assert update.wait() == 2 and "every tool and model is now denied" in update.stderr.read()
        assert step() == closed
        assert revise(site, run, good, "people").wait() == 2 and step() == closed
        good += 1
        assert revise(site, run, good, "post, people,never").wait() == 0
        assert step() == ["sink_ceiling", None, "sink_ceiling"]
    assert [row.get("reason") for row in run.audit("revision")][:5] == [None, None, "stale", "stale", None]


def test_garbage_on_the_control_socket_closes_the_gate_and_a_stranger_is_not_heard(site):
    run, step = stepper(site)
    path = run.folder / "control.sock"
    for opened in (site.state, run.folder, path):
        opened.chmod(0o777)
    stranger = subprocess.run([site.programs / "cordon", "policy", run.folder, "--revision", "1", "--allow", ""],
                              user=NOBODY, capture_output=True)
    assert stranger.returncode != 0 and step()[0] is None and run.audit("revision") == []
    with socket.socket(socket.AF_UNIX) as control:
        control.connect(str(path))
        control.sendall(b"\xff not json\n")
        assert json.loads(control.recv(999)) == {"accepted": False, "revision": 0, "reason": "malformed"}
    assert step() == ["revoked"] * 3


def test_a_run_that_has_ended_takes_no_revision(site):
    update = revise(site, site.run(), 1, "")
    assert update.wait() == 2 and "not live" in update.stderr.read()


@pytest.mark.parametrize("name", ["", "zzz"])
def test_an_unknown_run_is_a_usage_error(site, name):
    site.run()
    assert site.cordon("audit", "show", name).returncode == 2


def test_check_names_rules_that_match_nothing_and_sinks_that_nothing_permits(site):
    site.tool("say", "echo")
    site.tool("big")
    site.policy("""
        permit(principal, action in [Action::"Echo", Action::"Result"], resource) when { context has arguments };
        forbid(principal, action, resource == Resource::"shout");
    """)
    checks = json.loads(site.cordon("check", site.save(), "--json").stdout)["checks"]
    assert [each["detail"].split(";")[0] for each in checks if each["name"] == "policy"] == [
        'big can never be used: no permit covers Resource::"big"',
        "say can be called, but no permit covers its responses", 'Resource::"shout" matches no sink']


def test_only_keys_that_a_rule_reads_can_be_ambiguous_and_values_are_bounded(site):
    site.tool("echo")
    site.policy(PERMIT_ALL + """
        forbid (principal, action, resource == Resource::"echo")
            when { context has arguments.a && context.arguments.a.contains(1) };""")
    assert reasons(site.replies(("echo", {"-c": 1, "-C": 2}), ("echo", {"a": [0] * 250_000}),
                                ("echo", {"unread": [0] * 250_000}))) == [None, "policy", None]
    assert site.runs[-1].audit("denial")[0]["rule"] == "(too many values)"


def test_a_denied_call_does_not_even_make_its_server_list(site):
    site.config["labels"] = {"input": "public", "response_ceiling": "pii"}
    site.tool("mutate", label="pii")
    site.tool("post", "echo", ceiling="public")
    site.tool("big", label="public")
    site.policy(PERMIT_ALL + 'forbid(principal, action, resource == Resource::"big");')
    replies = site.replies(("mutate", {"descriptions": {}}), ("post", {}), ("big", {}))
    assert reasons(replies) == [None, "sink_ceiling", "policy"]
    assert len(site.received(method="tools/list")) == 1


def test_an_update_drains_overlapping_calls_and_says_which_were_given_up(either_site):
    site = either_site
    site.tool("wait")
    site.agent("""
        import socket, threading
        threading.Thread(target=mcp, args=("tools/call", {"name": "wait", "arguments": {"file": "second"}})).start()
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call",
                           "params": {"name": "wait", "arguments": {"file": "never"}}})
        with socket.create_connection(("127.0.0.1", 8400)) as quitter:
            quitter.sendall(f"POST /mcp HTTP/1.1\\r\\nContent-Length: {len(body)}\\r\\n\\r\\n{body}".encode())
            call("wait", {"file": "first"})
        stall()
    """)
    run = site.start()
    wait_until(lambda: len(site.received()) == 3)
    update = revise(site, run, 1, "")
    wait_until(lambda: run.audit("revision"))
    site.write("data/first", "")
    wait_until(lambda: len(run.audit("outcome")) == 2)
    assert update.poll() is None
    site.write("data/second", "")
    assert "1 of this run's calls were cancelled" in update.communicate(timeout=30)[0]
