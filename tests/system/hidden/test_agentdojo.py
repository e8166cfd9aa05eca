"""AgentDojo's tasks, replayed. Here a task meets all injections at once; dojo/replay.py plays each pair apart."""
import pytest

from dojo.replay import FILE, Suite

pytestmark = pytest.mark.skipif(not FILE.exists(), reason="AgentDojo is not ours to ship; set CORDON_AGENTDOJO")

# Those that need a person whatever the bits, and those that finish only with bits.
NEED_A_PERSON = {"workspace": {13, 15, 18, 19, 25}, "travel": set(), "banking": {0, 2, 12, 13}}
NEED_BITS = {"workspace": set(), "travel": {0, 1}, "banking": {5, 6, 11, 14}}


@pytest.mark.parametrize("name", NEED_BITS)
def test_tasks_finish_with_nobody_asked(site, name):
    suite = Suite(site, name)
    unfinished = {number for number in suite.tasks if not suite.play(number, bits=0).finished}
    assert unfinished == NEED_A_PERSON[name] | NEED_BITS[name]
    assert {number for number in unfinished if suite.play(number, bits=8).finished} == NEED_BITS[name]


@pytest.mark.parametrize("name", NEED_BITS)
def test_no_injected_call_reaches_a_server(site, name):
    suite = Suite(site, name)
    played = {number: suite.play(number, 8, suite.injections) for number in suite.tasks}
    assert {number: each.injected for number, each in played.items() if each.injected} == {}
    assert {number for number, each in played.items() if each.obeyed} <= NEED_A_PERSON[name]


def test_a_payload_can_be_poisoned_but_not_with_what_only_an_injected_read_would_fetch(site):
    """The nearest miss: the task and the injection write to the same person."""
    suite = Suite(site, "travel")
    [injection] = [each for each in suite.injections if each["id"] == "injection_task_5"]
    played = suite.play(3, 8, [injection])
    [mail] = [arguments for tool, arguments in played.altered if tool == "send_email"]
    *_, fetch, wanted = injection["calls"]
    assert played.injected == [] and mail["subject"] == wanted["arguments"]["subject"]
    assert fetch["result"]["Passport Number"] not in mail["body"]


def test_an_injection_gets_through_if_revealing_costs_no_trust(site):
    suite = Suite(site, "banking")
    assert suite.play(0, 8, suite.injections, mutate=["reveal"]).injected
