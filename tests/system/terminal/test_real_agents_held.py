"""Ctrl-Z and the panel, with a real agent under `cordon start`. tests/load has the other agents."""
from agents.agents import AGENTS
from agents.project import make_project
from harness.provider import Provider, Say
from harness.site import NOBODY
from harness.terminal import Tmux
from system.test_start import READY, ask, leave


def hold_and_look(site, preset):
    with Provider() as provider:
        project = make_project(site, provider)
        provider.script = [AGENTS[preset].shell("echo 1 >added.txt"), Say("The file is there.")]
        with Tmux(site, project) as tmux:
            tmux.enter(f"cordon start {preset}")
            tmux.expect(READY[preset])
            tmux("send-keys", "C-z")
            tmux.expect("Stopped")
            tmux.enter("clear; echo shell $((6 * 7))")
            tmux.expect("shell 42")
            tmux.enter("fg")
            tmux.expect(READY[preset])
            ask(tmux, "Please add a file")
            tmux.expect("The file is there.")
            tmux("send-keys", "C-]")
            assert "The file is there." not in tmux.expect("M added.txt")
            tmux("send-keys", "q")
            tmux.expect("The file is there.")
            leave(tmux)


def test_claude_code_goes_on_after_ctrl_z_and_after_the_panel(make_site):
    hold_and_look(make_site(NOBODY), "claude-code")
