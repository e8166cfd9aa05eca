"""A project on the host, and runs in which a shell script works on its private copy."""
import functools
import os
import shutil
import signal
import stat
import subprocess
import textwrap
import time

from harness.site import NOBODY, Run, wait_until

GIT_ENV = {"GIT_AUTHOR_NAME": "A", "GIT_AUTHOR_EMAIL": "a@example.invalid", "GIT_COMMITTER_NAME": "A",
           "GIT_COMMITTER_EMAIL": "a@example.invalid", "GIT_CONFIG_NOSYSTEM": "1"}
# Tells the test that the agent has got this far, then waits for SIGUSR1.
PAUSE = "(trap exit USR1; echo paused >/proc/$BASHPID/comm; while :; do sleep 0.02; done) || true"


def named(run, matches):
    def find():
        for process in run.inspector.descendants():
            try:
                if matches(process):
                    return process
            except OSError:
                pass
    return wait_until(find)


def paused(run):
    process = named(run, lambda process: process.read("comm").startswith("paused"))
    if isinstance(run, OneOfSeveral):
        assert run.folder.exists()  # Now, while no later run has made one that could be taken for it.
    return process


def snapshot(root):
    """What git records of a tree: each file's and link's path, kind and content."""
    found, root = {}, os.fsencode(root)
    for folder, folders, files in os.walk(root):
        folders[:] = [name for name in folders if name != b".git"]
        for path in (os.path.join(folder, name) for name in folders + files if name != b".git"):
            mode = os.lstat(path).st_mode
            if stat.S_ISLNK(mode):
                found[os.path.relpath(path, root)] = ("link", os.readlink(path))
            elif stat.S_ISREG(mode):
                with open(path, "rb") as file:
                    found[os.path.relpath(path, root)] = ("executable" if mode & 0o100 else "file", file.read())
    return found


# How the agent's layer is kept, and who runs Cordon. A policy could deny a checkpoint, so it keeps the layer in memory.
WAYS = {"root": (None, "disk"), "rootless": (NOBODY, "disk"), "root-memory": (None, "memory"),
        "rootless-memory": (NOBODY, "memory"), "root-copy": (None, "copy"), "rootless-copy": (NOBODY, "copy")}


def project_kept(make_site, way):
    user, kind = WAYS[way]
    project = Project(make_site(user), method="copy" if kind == "copy" else "auto")
    if kind == "memory":
        project.site.policy("permit (principal, action, resource);")
    return project


def kill_everything(run, number=signal.SIGKILL):
    """As a logout or an out-of-memory killer does. They are stopped first, so that none can react to another."""
    everyone = [run.inspector, *run.inspector.descendants()]
    for each in ([signal.SIGSTOP] if number == signal.SIGKILL else []) + [number]:
        for process in everyone:
            process.send(each)
    run.wait()
    assert all(process.gone(10) for process in everyone)


def as_format_1(run, files):
    """Makes a run's folder what Cordon 0.1 left: only these files in released/."""
    shutil.rmtree(run.folder / "released")
    (run.folder / "released").mkdir(0o700)
    for name, content in files.items():
        (run.folder / "released" / name).write_bytes(content)
    shutil.chown(run.folder / "released", run.site.user or 0)


class OneOfSeveral(Run):
    """Keeps its folder when later runs have made theirs."""
    folder = functools.cached_property(Run.folder.fget)


class Project:
    def __init__(self, site, **keys):
        self.site = site
        self.path = site.folder / "my project"
        self.path.mkdir(mode=0o700)
        self.own()
        site.config["agent"] = {"command": ["/bin/bash", "-e"], "protocol": "text", "env": GIT_ENV}
        site.config["stderr"] = {"ceiling": "confidential"}
        site.config["workspace"] = {"path": "./my project", "ceiling": "confidential", **keys}

    def own(self):
        if self.site.user is not None:
            subprocess.run(["chown", "-hR", f"{self.site.user}:{self.site.user}", self.path], check=True)

    def write(self, files):
        for name, content in files.items():
            self.site.write(self.path / name, content)
        self.own()
        return self

    def read(self, name):
        return (self.path / name).read_text()

    def shell(self, script, cwd=None):
        """On the host, as the operator."""
        user = self.site.user
        done = subprocess.run(["/bin/bash", "-ec", textwrap.dedent(script)], cwd=cwd or self.path, text=True,
                              capture_output=True, env={**self.site.env, **GIT_ENV},
                              **({} if user is None else {"user": user, "group": user, "extra_groups": []}))
        assert done.returncode == 0, done.stderr
        return done.stdout

    def commit(self):
        self.shell("git init -q -b main && git add -A && git commit -q -m first")
        return self

    def start(self, script, *arguments, **options):
        site = self.site
        # In braces, so that the shell has read all of it before a command can.
        script = site.write("input", "{\n" + textwrap.dedent(script) + "\n}\n")
        site.runs.append(OneOfSeveral(site, ["run", site.save(), "--input", script, *arguments], **options))
        return site.runs[-1]

    def run(self, script, *arguments, code=0, **options):
        run = self.start(script, *arguments, **options).wait(600)
        assert run.code == code, run.stderr
        return run

    def beside(self, agent, operator, *arguments):
        """A run in which the operator does that while the agent, having done its part, is still there."""
        run = self.start(f"{agent}\n{PAUSE}", *arguments)
        waiting = paused(run)
        self.shell(operator)
        waiting.send(signal.SIGUSR1)
        assert run.wait().code == 0, run.stderr
        return run

    def await_checkpoint(self, run, words, *arguments):
        """Until `cordon diff` of the live run has those words."""
        wait_until(lambda: words in self.site.cordon("diff", run.folder, *arguments).stdout or time.sleep(0.3))

    def diff(self, run, *arguments):
        shown = self.site.cordon("diff", run.folder, *arguments, text=False, errors=None)
        assert shown.returncode == 0, shown.stderr
        return shown.stdout

    def changed(self, run):
        """The plain names in the patch."""
        return {line.split(" b/")[-1] for line in self.diff(run).decode(errors="replace").split("\n")
                if line.startswith("diff --git ")}

    def undo(self, run, *arguments, **options):
        return self.apply(run, *arguments, command="undo", **options)

    def apply(self, run, *arguments, code=0, command="apply", **options):
        before = snapshot(self.path)
        applied = self.site.cordon(command, run.folder, *arguments, **options)
        assert applied.returncode == code, applied.stderr
        assert code == 0 or "--markers" in arguments or snapshot(self.path) == before
        assert not list(self.path.rglob(".cordon-apply*"))
        return applied

    def applied_by_git(self, run):
        """The tree that `git apply` makes of a copy of the project."""
        copy = shutil.copytree(self.path, self.site.folder / "copy", symlinks=True)
        done = subprocess.run(["git", "apply", "--allow-empty", "--whitespace=nowarn"], input=self.diff(run), cwd=copy,
                              capture_output=True, env=self.site.env)
        assert done.returncode == 0, done.stderr
        tree = snapshot(copy)
        shutil.rmtree(copy)
        return tree

    def stored(self):
        """Every byte in the state folder."""
        return b"".join(file.read_bytes() for file in self.site.state.rglob("*") if file.is_file())
