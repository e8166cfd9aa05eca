"""Ctrl-Z, the panel and --port, with a real agent under `cordon start`. tests/load has the other agents."""
from agents.agents import AGENTS
from agents.project import make_project
from harness.provider import Provider, Say
from harness.site import NOBODY, wait_until
from harness.terminal import Tmux
from system.terminal.test_ports import curl, free_port
from system.start.test_start import READY, ask, leave


def hold_and_look(site, preset):
    with Provider() as provider:
        project = make_project(site, provider)
        port, search = free_port(), free_port()
        # Nothing listens on the search's port, since the approver denies the request.
        site.write("more.toml", f"""
            [http.search]
            url = "http://127.0.0.1:{search}"
            allow = ["GET /find/*"]
            ceiling = "public"
            above_ceiling = "ask"
        """)
        server = f"setsid -f python3 -m http.server {port} >/dev/null 2>&1"
        provider.script = [AGENTS[preset].shell(f"echo 1 >added.txt; {server}; curl $CORDON_HTTP_SEARCH/find/a"),
                           Say("The file is there.")]
        with Tmux(site, project) as tmux:
            tmux.enter(f"cordon start {preset} --port {port} --config ../more.toml")
            tmux.expect(READY[preset])
            tmux("send-keys", "C-z")
            tmux.expect("Stopped")
            tmux.enter("clear; echo shell $((6 * 7))")
            tmux.expect("shell 42")
            tmux.enter("fg")
            tmux.expect(READY[preset])
            ask(tmux, "Please add a file")
            tmux.expect("Press Ctrl-]")
            tmux("send-keys", "C-]")
            assert "Please add a file" not in tmux.expect("M added.txt")
            wait_until(lambda: curl(site.user, f"http://localhost:{port}/added.txt") == "1\n")
            tmux("send-keys", "Enter")
            tmux.expect("GET /find/a")
            tmux("send-keys", "n")
            tmux.expect("search: approval_denied")
            tmux("send-keys", "q")
            tmux.expect("The file is there.")
            leave(tmux)


def test_claude_code_goes_on_after_ctrl_z_and_after_the_panel(make_site):
    hold_and_look(make_site(NOBODY), "claude-code")
