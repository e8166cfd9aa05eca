"""result.stream: a text agent's stdout leaves as it is written."""
import pytest


@pytest.fixture
def streaming(site):
    site.config["agent"]["protocol"] = "text"
    site.config["result"]["stream"] = True
    return site


def result_rows(run):
    return [(row["kind"], row["decision"]) for row in run.audit() if row.get("sink") == "result"]


def test_output_arrives_while_the_agent_runs_and_has_rows_by_the_stream(streaming):
    streaming.tool("wait")
    streaming.agent("""
        print("first", flush=True)
        mcp("tools/call", {"name": "wait", "arguments": {"file": "go"}})
        for _ in range(50): print("x" * 99_999, flush=True)
    """)
    run = streaming.start(b"")
    assert run.child.stdout.readline() == "first\n"
    streaming.write("data/go", "")
    assert (run.wait().code, len(run.stdout)) == (0, 5_000_000)
    assert result_rows(run) == [("intent", "allow"), ("outcome", "allow")]
    assert run.audit("outcome")[-1]["bytes"] == 5_000_006


@pytest.mark.parametrize("mutate", [None, ["sink_ceiling"]], ids=["product", "mutant"])
def test_it_is_cut_when_a_label_outgrows_its_ceiling(streaming, mutate):
    streaming.config["labels"]["response_ceiling"] = "mnpi"
    streaming.tool("deals", "echo", label="mnpi")
    streaming.agent("print(mcp('tools/call', {'name': 'deals', 'arguments': json.loads(first_line)}))")
    run = streaming.run(mutate=mutate)
    assert (streaming.canary in run.stdout) == bool(mutate)
    assert mutate or (run.ending, result_rows(run)[-1]) == ("result_denied", ("outcome", "deny"))


def test_cedar_judges_each_piece(streaming):
    streaming.policy('permit(principal, action, resource);'
                     'forbid(principal, action, resource) when { context.arguments.text like "*CANARY*" };')
    streaming.agent("print(first_line)")
    run = streaming.run()
    assert (run.ending, run.stdout) == ("result_denied", "")


def test_a_piece_does_not_count_its_own_call(streaming):
    streaming.policy('permit(principal, action, resource) when { context.calls == 0 };')
    streaming.agent("print('whole')")
    assert streaming.run().stdout == "whole\n"


def test_a_failing_agents_output_is_kept(streaming):
    streaming.agent("print('half'); sys.exit(3)")
    run = streaming.run()
    assert (run.code, run.ending, run.stdout) == (4, "agent_failed", "half\n")


def test_it_needs_a_text_agent(site):
    site.config["result"]["stream"] = True
    done = site.cordon("check", site.save())
    assert done.returncode == 2 and 'result.stream: needs protocol = "text"' in done.stdout
