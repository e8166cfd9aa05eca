"""Each command that ends by itself, on a usual input and on ten times that, as root and rootless."""
import itertools
import os
import shutil
import subprocess
import time

from bench.workspace import filled
from harness.site import NOBODY


def milliseconds(site, *arguments):
    began = time.perf_counter()
    done = site.cordon(*arguments, stdout=subprocess.DEVNULL)
    assert done.returncode == 0, (arguments, done.stderr)
    return (time.perf_counter() - began) * 1000


def in_reach(site, user):
    """With executables that the user can run, wherever the build is."""
    site.programs = shutil.copytree(site.programs, site.folder / "programs", symlinks=True,
                                    ignore=lambda _, names: [name for name in names if not name.startswith("cordon")
                                                             or name.endswith(".p")])
    site.user = user
    if user is not None:
        site.config["sandbox"]["cgroup"] = "if-available"
        subprocess.run(["chown", "-hR", f"{user}:{user}", site.folder], check=True)
    return site


def of_a_job(site, scale):
    """The site's run makes 1,000 calls for each unit of `scale`."""
    config, folders = site.save(), (site.folder / f"new{turn}" for turn in itertools.count())
    os.chown(config, site.user or 0, site.user or 0)
    run = ["run", config, "--input", site.write("input", "{}")]
    milliseconds(site, *run)
    calls = site.write("calls.jsonl", '{"sink": "echo", "arguments": {"amount": 5}, "expect": "allow"}\n' * 100 * scale)
    commands = {"check": ["check", config], "pin": ["pin", config], "selftest": ["selftest", config], "ps": ["ps"],
                "try": ["try", config, calls], "try --from": ["try", config, "--from", "last"],
                "suggest": ["suggest", config, "last"], "audit verify": ["audit", "verify", "last"],
                "audit show": ["audit", "show", "last"], "audit html": ["audit", "html", "last"],
                "audit search": ["audit", "search", "--sink", "echo"], "reap": ["reap"]}
    return {"init": lambda: [milliseconds(site, "init", next(folders))],
            **{name: lambda words=words: [milliseconds(site, *words)] for name, words in commands.items()}}


def of_a_workspace(project, scale):
    """The run edits 100 files for each unit of `scale`."""
    site, run = project.site, project.run('for file in d{0..%d}/f{0..99}; do echo >>"$file"; done' % (scale - 1))
    return {"diff": lambda: [milliseconds(site, "diff", run.folder)],
            "apply": lambda: [milliseconds(site, "apply", run.folder)],
            "undo": lambda: [milliseconds(site, "undo", run.folder)]}


def measure(new_site, in_turns, row):
    for user, who in ((None, "as root"), (NOBODY, "rootless")):
        times = []
        for scale in (1, 10):
            job, project = in_reach(new_site("frames", "echo", 1000 * scale), user), filled(new_site(), 2000 * scale)
            in_reach(project.site, NOBODY).user = user
            times.append(in_turns(5, **of_a_job(job, scale), **of_a_workspace(project, scale)))
        for name in times[0]:
            row(f"`{name}` on ten times the input, {who}", times[1][name][0], "the usual one", times[0][name][0], "ms")
