"""What a workspace adds to a run's start, to its end, and to a build."""
import os
import subprocess
import time

from harness.workspace import Project

BUILD_SCRIPT = """start=$EPOCHREALTIME
for source in */*.c; do gcc -O1 -c -I. -o "${source%.c}.o" "$source"; done
ar rc all.a */*.o
echo "$start" "$EPOCHREALTIME"
rm all.a */*.o"""


def filled(site, files, **keys):
    project = Project(site, **keys)
    site.config["limits"]["duration"] = "10m"
    for number in range(files):
        if number % 100 == 0:
            (project.path / f"d{number // 100}").mkdir()
        (project.path / f"d{number // 100}/f{number % 100}").write_text(f"line {number}\n" * 20)
    return project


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
    large, small, plain = filled(new_site(), 100_000), filled(new_site(), 1000), filled(new_site(), 0)
    hidden = filled(new_site(), 100_000, exclude=[".env"])
    del plain.site.config["workspace"]
    edit = 'for file in d{0..%d}/f{0..99}; do echo >>"$file"; done'
    times = in_turns(11, large=start_and_end(large, edit % 0), small=start_and_end(small, edit % 0),
                     busy=start_and_end(large, edit % 99), plain=start_and_end(plain), hidden=start_and_end(hidden))
    row("Start with 100,000 files", times["large"][0], "no workspace", times["plain"][0], "ms", True)
    row("The same, excluding `.env` at any depth", times["hidden"][0], "no workspace", times["plain"][0], "ms", True)
    row("End with 100 edits among 100,000 files", times["large"][1], "among 1,000", times["small"][1], "ms")
    row("End with 10,000 edits", times["busy"][1], "100 edits", times["large"][1], "ms")


def measure_build(new_site, in_turns, row):
    project = filled(new_site(), 0).write({f"include/h{n}.h": f"int f{n}(int);\n" for n in range(100)})
    includes = "#include <stdio.h>\n#include <stdlib.h>\n" + "".join(f'#include "include/h{n}.h"\n' for n in range(100))
    project.write({f"src/s{n}.c": f'{includes}int f{n}(int x) {{ return printf("%d", x); }}\n' for n in range(100)})

    def seconds(printed):
        began, ended = map(float, printed.split())
        return [ended - began]

    def on_host():
        return seconds(subprocess.check_output(["bash", "-ec", BUILD_SCRIPT], cwd=project.path,
                                               env={"PATH": os.defpath}))

    times = in_turns(5, inside=lambda: seconds(project.run(BUILD_SCRIPT).stdout), host=on_host)
    row("A build of 100 C files in the workspace", times["inside"][0], "on the host", times["host"][0], "s")


def measure(new_site, in_turns, row):
    measure_start_and_end(new_site, in_turns, row)
    measure_build(new_site, in_turns, row)
