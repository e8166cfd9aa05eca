"""A person releases one request past a ceiling. Whether it left is judged by its server's own log."""
from harness.approvals import decide, guarded, pending, sent
from harness.site import wait_until

TWICE = "result(replies=[call('send', {'text': 'hello'}).get('reason') for _ in range(2)])"


def asking(site, **keys):
    guarded(site, "send", **{"approval": "never", "ceiling": "public", "above_ceiling": "ask", **keys})
    site.agent(TWICE)


def test_one_request_passes_and_the_audit_says_how(any_site):
    site = any_site
    asking(site)
    run = site.start()
    [first] = pending(site)
    assert first["reason"].startswith("above the ceiling: the run holds confidential") and sent(site) == []
    decide(site, first)
    second = wait_until(lambda: [call for call in pending(site) if call["call"] != first["call"]])[0]
    decide(site, second, "deny")
    assert run.wait().result["replies"] == [None, "approval_denied"] and sent(site) == [{"text": "hello"}]
    assert [row.get("reason") for row in run.audit("intent")] == ["above_ceiling", None]
    assert {row["reason"] for row in run.audit("approval")} == {"above_ceiling"}


def test_nobody_is_asked_by_default_or_below_the_ceiling(site):
    asking(site, above_ceiling="deny")
    assert site.run().result["replies"] == ["sink_ceiling"] * 2 and sent(site) == []
    asking(site, ceiling="confidential")
    assert site.run().result["replies"] == [None, None]


def test_a_rule_and_the_approvers_own_ceiling_still_deny(site):
    asking(site)
    site.config["approvals"]["ceiling"] = "pii"
    assert site.run().result["replies"] == ["sink_ceiling"] * 2
    site.config["approvals"]["ceiling"] = "confidential"
    site.write("policy.cedar", 'permit(principal, action, resource == Resource::"result");')
    site.config["policy"] = {"files": ["policy.cedar"]}
    assert site.run().result["replies"] == ["policy"] * 2 and sent(site) == []


def test_it_needs_somebody_to_ask(site):
    asking(site)
    del site.config["approvals"]
    done = site.cordon("run", site.save(), "--input", site.write("input", "{}"))
    assert done.returncode == 2 and "above_ceiling" in done.stderr and "add [approvals]" in done.stderr
