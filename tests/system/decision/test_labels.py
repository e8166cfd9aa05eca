"""Labels, ceilings, and the result and stderr sinks."""
import pytest

from harness.site import wait_until


def reasons(replies):
    return [reply.get("reason") for reply in replies]


@pytest.mark.parametrize("label, admitted", [
    ("public", {"public", "pii", "internal", "confidential", "hipaa_phi", "mnpi", "list"}),
    ("internal", {"internal", "confidential", "hipaa_phi", "mnpi", "list"}),
    ("mnpi", {"mnpi", "list"}),
    ("trade_secret", set()),
])
def test_a_ceiling_admits_itself_and_lower_ranks_but_no_peer(site, label, admitted):
    site.config["labels"] = {"input": label, "custom": {"internal": 1}}
    site.config["result"]["ceiling"] = label
    ceilings = {name: name for name in ("public", "pii", "internal", "confidential", "hipaa_phi", "mnpi")}
    ceilings.update(list=["hipaa_phi", "mnpi"], empty=[])
    for alias, ceiling in ceilings.items():
        site.tool(alias, "echo", ceiling=ceiling, label="public")
    replies = site.replies(*((alias, {"to": alias}) for alias in ceilings))
    assert {call["params"]["arguments"]["to"] for call in site.received()} == admitted
    assert reasons(replies) == [None if alias in admitted else "sink_ceiling" for alias in ceilings]


@pytest.mark.parametrize("tool, reason", [("echo", None), ("fail", "upstream_error"), ("wait", "upstream_timeout")])
def test_a_call_raises_the_label_for_good_however_it_ends(site, tool, reason):
    site.config["limits"]["call_timeout"] = "1s"
    site.config["labels"] = {"input": "public", "response_ceiling": "pii"}
    site.tool("post", "echo", ceiling="public")
    site.tool("people", tool, label="pii")
    replies = site.replies(("post", {}), ("people", {"file": "never"}), ("post", {}), ("post", {}))
    assert reasons(replies) == [None, reason, "sink_ceiling", "sink_ceiling"]
    assert len(site.received()) == 2


@pytest.mark.parametrize("kind", ["tools", "http"])
def test_a_forgotten_label_is_the_ceiling_and_refuses_what_cannot_be_shown(site, kind):
    site.config["labels"] = {"input": "public"}
    site.tool("post", "echo", ceiling="public")
    site.tool("crm", "echo", **({} if kind == "tools" else {"label": "public"}))
    if kind == "http":
        site.config["http"] = {"api": {"url": "http://127.0.0.1:1", "allow": ["GET /"], "ceiling": "confidential"}}
    run = site.run()
    assert run.code == 2 and f": {kind}." in run.stderr and 'add label = "public" here' in run.stderr
    assert 'response_ceiling = "confidential" under [labels]' in run.stderr and site.received() == []
    site.config["labels"]["response_ceiling"] = "confidential"
    if kind == "tools":
        assert reasons(site.replies(("post", {}), ("crm", {}), ("post", {}))) == [None, None, "sink_ceiling"]


def test_a_withheld_response_is_not_shown_and_still_raises_the_label(site):
    site.config["labels"] = {"input": "public"}
    site.tool("post", "echo", ceiling="public")
    site.tool("people", "echo", label="pii")
    assert site.replies(("people", {}), ("post", {})) == [
        {"allowed": False, "response": None, "reason": reason} for reason in ("response_ceiling", "sink_ceiling")]
    assert [row["labels"] for row in site.runs[-1].audit("outcome")] == ["public,pii"] * 2


def test_the_result_has_a_ceiling_and_its_denial_is_no_success(site):
    site.config["result"]["ceiling"] = "public"
    site.agent("assert result(**json.loads(first_line))['reason'] == 'sink_ceiling'")
    run = site.run()
    assert (run.code, run.stdout, run.report["denied"]) == (4, "", 1)


def test_stderr_written_a_byte_at_a_time_arrives_whole_in_few_rows(site):
    site.config["stderr"] = {"ceiling": "confidential"}
    site.agent("os.close(1)\nfor _ in range(2000): os.write(2, b'#'); time.sleep(0.0002)")
    run = site.run()
    assert (run.code, run.stderr.count("#")) == (0, 2000)
    assert len(run.audit("intent")) <= 20 + run.report["duration_ms"] / 18


@pytest.mark.parametrize("ceiling, shown", [(None, []), ("public", ["before"]), ("pii", ["before", "after"])])
def test_stderr_is_a_sink(site, ceiling, shown):
    site.config["labels"] = {"input": "public", "response_ceiling": "pii"}
    if ceiling:
        site.config["stderr"] = {"ceiling": ceiling}
    site.tool("wait", label="pii")
    site.agent("""
        os.write(2, b"before\\n")
        call("wait", {"file": "go"})
        os.write(2, b"after\\n")
    """)
    run = site.start()
    wait_until(site.received)
    wait_until(lambda: not ceiling or run.audit("outcome"))
    site.write("data/go", "")
    assert run.wait().stderr.splitlines()[:-1] == shown
    assert [row["sink"] for row in run.audit("denial")] == ["stderr"] * (ceiling == "public")
    assert (run.report["allowed"], run.report["denied"]) == (1, 0)
