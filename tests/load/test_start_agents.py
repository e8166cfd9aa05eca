"""`cordon start` with each real agent: from a failing test to an applied patch, and from a full HOME."""
import pytest

from system.start.test_moved_tools import AGAINST_ECHO, keep_to_the_users_rule
from system.start.test_set_up import follow_the_set_up
from system.start.test_start import READY, fix_the_test


@pytest.mark.parametrize("preset", READY)
def test_the_agent_fixes_a_failing_test_and_resumes(any_site, preset):
    fix_the_test(any_site, preset)


@pytest.mark.parametrize("preset", READY)
def test_the_agent_follows_the_users_set_up(any_site, preset):
    follow_the_set_up(any_site, preset)


@pytest.mark.parametrize("preset", AGAINST_ECHO)
def test_the_agent_keeps_to_a_rule_for_a_tool_that_cordon_serves(any_site, preset):
    keep_to_the_users_rule(any_site, preset)
