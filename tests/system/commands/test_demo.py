"""The first thing that a new user runs."""
import shutil
import subprocess

import pytest

from harness.site import NOBODY, PYTHON, ROOT


@pytest.mark.parametrize("host", ["root", "rootless", "piped handler"])
def test_the_demo_shows_calls_failed_escapes_and_the_result(site, host):
    demo = shutil.copytree(ROOT / "config/demo", site.folder / "demo")
    command = [PYTHON, demo / "show.py", site.programs / "cordon"]
    if host == "piped handler":
        command = ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /proc/sys/kernel/core_pattern && exec "$@"',
                   site.write("core_pattern", "|/bin/false\n"), *command]
    identity = {"user": NOBODY, "group": NOBODY} if host == "rootless" else {}
    lines = [" ".join(line.split()) for line in subprocess.check_output(command, text=True, **identity).splitlines()]
    assert "lookup allowed the tool received the record" in lines
    assert "publish denied: sink_ceiling the tool received nothing" in lines
    assert sum(line.endswith("LEAKED nothing") for line in lines) == 5
    assert any(line.startswith('Its result: {"customer"') for line in lines)
