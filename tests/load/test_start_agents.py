"""`cordon start` with each real agent, from a failing test to an applied patch."""
import pytest

from system.test_start import READY, fix_the_test


@pytest.mark.parametrize("preset", READY)
def test_the_agent_fixes_a_failing_test_and_resumes(any_site, preset):
    fix_the_test(any_site, preset)
