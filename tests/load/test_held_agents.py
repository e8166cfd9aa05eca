"""Ctrl-Z and the panel, with each real agent."""
import pytest

from harness.site import NOBODY
from system.terminal.test_real_agents_held import hold_and_look
from system.start.test_start import READY


@pytest.mark.parametrize("preset", READY)
def test_the_agent_goes_on_after_ctrl_z_and_after_the_panel(make_site, preset):
    hold_and_look(make_site(NOBODY), preset)
