"""The same random work, done bare and through Cordon, leaves the same files, modes and refs.

CORDON_SEEDS sets the number of seeds for each layout.
"""
import os
import random
import shutil
import signal

import pytest

from harness.layouts import LAYOUTS, build, lay_out
from harness.site import FIXTURES, PYTHON
from harness.workspace import GIT_ENV, PAUSE, WAYS, kill_everything, paused, snapshot

DATES = {"GIT_AUTHOR_DATE": "2020-01-01T00:00:00Z", "GIT_COMMITTER_DATE": "2020-01-01T00:00:00Z"}
ENDINGS = [lambda run, agent: agent.send(signal.SIGUSR1), lambda run, agent: kill_everything(run),
           lambda run, agent: kill_everything(run, signal.SIGTERM),
           lambda run, agent: run.four()["watcher"].send(signal.SIGKILL)]
REFS = "git for-each-ref --format='%(refname) %(objectname)' refs/heads refs/tags"
CASES = [(layout, number + len(LAYOUTS) * more) for more in range(int(os.environ.get("CORDON_SEEDS", 1)))
         for number, layout in enumerate(LAYOUTS)]


def refs(project, folder):
    return dict(line.split() for line in project.shell(REFS, cwd=folder).splitlines())


@pytest.mark.parametrize("layout, seed", CASES)
def test_cordon_and_apply_leave_what_working_bare_does(make_site, monkeypatch, layout, seed):
    dice = random.Random(seed)
    for name, value in DATES.items():
        monkeypatch.setitem(GIT_ENV, name, value)
    way = list(WAYS)[(seed + seed // len(LAYOUTS)) % len(WAYS)]
    project = lay_out(make_site, way, layout)
    bare = build(project, "bare", layout)
    script = shutil.copy(FIXTURES / "random_work.py", project.site.folder / "agent")
    earlier = "echo dirty >>src/a; mkdir mine; seq 1 30 >mine/shared; echo untracked >src/loose"
    agent = "sed -i 1s/^/agent/ mine/shared; touch mine/zz-done"
    operator = dice.choice(["sed -i '$s/^/operator/' mine/shared", "chmod +x mine/shared"]) + f"; echo {seed} >mine/new"
    work = f"{seed} 40"
    project.shell(earlier)
    project.shell(f"{earlier}; {PYTHON} -S '{script}' {work}; {agent}; {operator}", cwd=bare)
    before = refs(project, project.path)

    run = project.start(f"{PYTHON} -S /agent/random_work.py {work}; {agent}; {PAUSE}")
    waiting = paused(run)
    project.await_checkpoint(run, "zz-done")
    project.shell(operator)
    dice.choice(ENDINGS)(run, waiting)
    if not hasattr(run, "code"):
        run.wait()
    if dice.random() < 0.3:
        run = project.run("true", "--resume", run.folder)
    project.apply(run, "--allow", "*")

    assert snapshot(project.path) == snapshot(bare)
    arrived = {name.replace(f"cordon/{run.folder.name}/", ""): id for name, id in refs(project, project.path).items()
               if name not in before}
    assert {**before, **arrived} == refs(project, bare)
    project.shell("git fsck")
