"""A key's echo and an agent's first screen, in Cordon and on a bare terminal."""
import os
import select
import statistics
import subprocess
import time
import tomllib

from agents.daily import fill_home
from agents.project import make_project
from harness.provider import Provider
from harness.site import BUILD
from harness.terminal import Pty, use_terminal

ECHO = ["/bin/sh", "-c", "stty raw -echo; printf ready; exec dd bs=1 count=2000 status=none"]


def echo_time(command, env):
    """The median and the 99th percentile, in milliseconds, of keys that a program reads and writes back."""
    def once():
        with Pty() as pty:
            child = subprocess.Popen(command, env=env, stderr=subprocess.DEVNULL, **pty.options)
            pty.expect(b"ready")
            times = []
            for _ in range(2000):
                began = time.perf_counter()
                os.write(pty.master, b"k")
                select.select([pty.master], [], [])
                times.append((time.perf_counter() - began) * 1000)
                os.read(pty.master, 1)
                time.sleep(0.001)  # Each key meets processes that sleep, as a typist's does.
            assert child.wait() == 0
        return statistics.median(times), statistics.quantiles(times, n=100)[-1]
    return once


def first_screen(command, env, folder):
    def once():
        with Pty() as pty:
            began = time.perf_counter()
            child = subprocess.Popen(command, env=env, cwd=folder, stderr=subprocess.DEVNULL, **pty.options)
            pty.expect(b"Ask Codex")
            taken = (time.perf_counter() - began) * 1000
            child.terminate()
            child.wait()
        return [taken]
    return once


def measure(new_site, in_turns, row):
    site = use_terminal(new_site("frames", "echo", 1))
    site.config["agent"]["command"] = ECHO
    del site.config["servers"], site.config["tools"]
    site.policy((site.folder / "policy.cedar").read_text() +
                'permit(principal, action, resource == Resource::"terminal");')
    times = in_turns(3, cordon=echo_time([BUILD / "cordon", "run", site.save()], site.env),
                     bare=echo_time(ECHO, site.env))
    for place, name in enumerate(("p50", "p99")):
        row(f"A key's echo, {name}", times["cordon"][place], "a bare terminal", times["bare"][place], "ms", True)

    with Provider() as provider:
        project = make_project(site, provider)
        fill_home(site)
        agent = tomllib.loads(site.cordon("start", "codex", project, "--print").stdout)["agent"]
        # The same settings without the login, with which Codex would call its vendor.
        settings = site.write("bare/config.toml", agent["files"][".codex/config.toml"])
        times = in_turns(5, cordon=first_screen([BUILD / "cordon", "start", "codex"], site.env, project),
                         bare=first_screen(agent["command"], site.env | {"CODEX_HOME": str(settings.parent)}, project))
    row("Codex's first screen", times["cordon"][0], "unconfined", times["bare"][0], "ms", True)
