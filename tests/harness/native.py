"""Sites whose agent and tool are tests/bench/native.cpp, with every check and a 12-rule policy on."""
import hashlib
import shutil
import subprocess

from harness.site import BUILD, ROOT

SOURCE = ROOT / "tests/bench/native.cpp"
PROGRAM = BUILD / "native"


def use_native(site, *arguments, tool="echo"):
    if not PROGRAM.exists() or PROGRAM.stat().st_mtime < SOURCE.stat().st_mtime:
        subprocess.check_call(["g++", "-std=c++2b", "-O2", "-s", "-static-libstdc++", "-static-libgcc",
                               "-Wl,--gc-sections", SOURCE, "-o", PROGRAM])
    for place in (site.folder, site.folder / "agent"):
        shutil.copy(PROGRAM, place)
    site.policy((ROOT / "tests/bench/policy.cedar").read_text())
    site.config["agent"]["command"] = ["/agent/native", *map(str, arguments)]
    site.config["servers"] = {"main": {"command": ["./native", "tool"],
                                       "sha256": hashlib.sha256(PROGRAM.read_bytes()).hexdigest()}}
    site.config["stderr"] = {"ceiling": "confidential"}
    site.config["limits"].update(duration="20m", calls=10_000_000, output="16GiB")
    site.tool(tool)
    return site
