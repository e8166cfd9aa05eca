"""What a workspace adds to a run's start, to its end, to git and to a build, without root."""
import os
import time

from harness.site import NOBODY
from harness.workspace import Project

BUILD_SCRIPT = """start=$EPOCHREALTIME
for source in */*.c; do gcc -O1 -c -I. -o "${source%.c}.o" "$source"; done
ar rc all.a */*.o
echo "$start" "$EPOCHREALTIME"
rm all.a */*.o"""


def filled(site, files, ignored=0):
    """A repository with that many small tracked files, and ignored ones of 80 kB."""
    site.user = NOBODY
    site.config["sandbox"]["cgroup"] = "if-available"
    os.chown(site.folder, NOBODY, NOBODY)
    project = Project(site).write({".gitignore": "node_modules/\n"})
    site.config["limits"]["duration"] = "10m"
    for top, count, lines in (("", files, 20), ("node_modules/", ignored, 7500)):
        for number in range(count):
            if number % 100 == 0:
                (project.path / f"{top}d{number // 100}").mkdir(parents=True)
            (project.path / f"{top}d{number // 100}/f{number % 100}").write_text(f"line {number}\n" * lines)
    project.own()
    # git reads a file again for as long as it is no older than the index.
    project.shell("sleep 1; git init -q; git config gc.auto 0; git add -A; git commit -qm first; git gc -q; sync")
    return project


def milliseconds(printed):
    began, ended = map(float, printed.split())
    return [(ended - began) * 1000]


def start_and_end(project, script=""):
    """In milliseconds: from the command to the agent's first line, and from its last line to the exit."""
    def once():
        time.sleep(0.05)
        began = time.time()
        run = project.start(f"echo $EPOCHREALTIME\n{script}\necho $EPOCHREALTIME")
        first, last = map(float, run.child.communicate()[0].split())
        ended = time.time()
        assert run.child.returncode == 0
        return [(first - began) * 1000, (ended - last) * 1000]
    return once


def measure_start_and_end(new_site, in_turns, row):
    large, usual, plain = filled(new_site(), 100_000), filled(new_site(), 1000, 24_000), filled(new_site(), 0)
    del plain.site.config["workspace"]
    edit = 'for file in d{0..%d}/f{0..99}; do echo >>"$file"; done'
    status = "start=$EPOCHREALTIME; git status --short; echo $start $EPOCHREALTIME"
    times = in_turns(7, large=start_and_end(large, edit % 0), usual=start_and_end(usual, edit % 0),
                     idle=start_and_end(usual), plain=start_and_end(plain),
                     inside=lambda: milliseconds(large.run(status).stdout),
                     host=lambda: milliseconds(large.shell(status)))
    row("Start with 2 GB in 25,000 files", times["usual"][0], "no workspace", times["plain"][0], "ms", True)
    row("End with no edit there", times["idle"][1], "no workspace", times["plain"][1], "ms", True)
    row("End with 100 edits there", times["usual"][1], "no workspace", times["plain"][1], "ms", True)
    row("Start with 100,000 tracked files", times["large"][0], "`git status`", times["host"][0], "ms")
    row("End with 100 edits there", times["large"][1], "`git status`", times["host"][0], "ms")
    row("The first `git status` there", times["inside"][0], "on the host", times["host"][0], "ms")


def measure_build(new_site, in_turns, row):
    project = filled(new_site(), 0).write({f"include/h{n}.h": f"int f{n}(int);\n" for n in range(100)})
    includes = "#include <stdio.h>\n#include <stdlib.h>\n" + "".join(f'#include "include/h{n}.h"\n' for n in range(100))
    project.write({f"src/s{n}.c": f'{includes}int f{n}(int x) {{ return printf("%d", x); }}\n' for n in range(100)})

    times = in_turns(5, inside=lambda: milliseconds(project.run(BUILD_SCRIPT).stdout),
                     host=lambda: milliseconds(project.shell(BUILD_SCRIPT)))
    row("A build of 100 C files in the workspace", times["inside"][0], "on the host", times["host"][0], "ms")


def measure(new_site, in_turns, row):
    measure_start_and_end(new_site, in_turns, row)
    measure_build(new_site, in_turns, row)
