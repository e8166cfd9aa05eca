"""A folder with a configuration, and the runs of Cordon made from it, as seen from outside."""
import hashlib
import json
import os
import secrets
import select
import shutil
import signal
import subprocess
import textwrap
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "tests/fixtures"
BUILD = Path(os.environ.get("CORDON_BUILD", ROOT / "build"))
CACHE = Path(os.environ.get("CORDON_TEST_CACHE", f"/var/tmp/cordon-tests-{os.getuid()}"))
PYTHON = "/usr/bin/python3"
NOBODY = 65534
FOUR = ("inspector", "bridge", "watcher", "gatewayd")


def to_toml(config):
    def value(item):
        if isinstance(item, dict):
            return "{ " + ", ".join(f"{json.dumps(k)} = {value(v)}" for k, v in item.items()) + " }"
        if isinstance(item, list):
            return "[" + ", ".join(map(value, item)) + "]"
        return json.dumps(str(item) if isinstance(item, Path) else item, ensure_ascii=False)

    tables = []
    for name, table in config.items():
        nested = name in ("servers", "tools", "prompts", "resources", "models", "http")
        for title, keys in ((f"{name}.{json.dumps(k)}", v) for k, v in table.items()) if nested else [(name, table)]:
            tables.append(f"[{title}]\n" + "".join(f"{key} = {value(item)}\n" for key, item in keys.items()))
    return "\n".join(tables)


def wait_until(condition, timeout=30):
    """The timeout only turns a hang into a failure. No test measures with it."""
    deadline = time.monotonic() + timeout
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.005)
    return outcome


class Process:
    """A process held by pidfd, so that a signal can never reach a stranger."""

    def __init__(self, pid):
        self.pid = pid
        self.fd = os.pidfd_open(pid)

    def __del__(self):
        if hasattr(self, "fd"):
            os.close(self.fd)

    def read(self, name):
        return Path(f"/proc/{self.pid}/{name}").read_text(errors="replace")

    def status(self, field):
        return next(line.split()[1:] for line in self.read("status").splitlines() if line.startswith(field + ":"))

    def send(self, number):
        try:
            signal.pidfd_send_signal(self.fd, number)
        except ProcessLookupError:
            pass

    def gone(self, timeout=0):
        poller = select.poll()
        poller.register(self.fd, select.POLLIN)
        return bool(poller.poll(timeout * 1000))

    def children(self):
        found = []
        try:
            listings = list(Path(f"/proc/{self.pid}/task").glob("*/children"))
        except OSError:  # It has just ended.
            return found
        for listing in listings:
            try:
                pids = listing.read_text().split()
            except OSError:
                continue
            for pid in pids:
                try:
                    found.append(Process(int(pid)))
                except OSError:
                    pass
        return found

    def descendants(self):
        return [each for child in self.children() for each in [child, *child.descendants()]]


class Run:
    """One `cordon run`. `wait` collects it, and checks what must hold after every ending."""

    def __init__(self, site, arguments, **options):
        self.site = site
        self.earlier = site.named_runs()
        self.child = site.spawn(*arguments, **options)
        self.inspector = Process(self.child.pid)
        self.known = []

    @property
    def folder(self):
        return wait_until(lambda: self.site.named_runs() - self.earlier).pop()

    @property
    def report(self):
        return json.loads((self.folder / "report.json").read_text())

    def four(self):
        """The four processes by name. Call it once the run is admitted."""
        self.known = self.inspector.descendants()
        if self.site.daemon:
            init = self.site.daemon.init_of(self)
            self.known += [init, *init.descendants()]
        named = {each.read("comm").strip(): each for each in self.inspector.children()}
        return {"inspector": self.inspector, **{name: named[f"cordon-{name}"] for name in FOUR[1:]}}

    def audit(self, kind=None):
        shown = self.site.cordon("audit", "show", self.folder, "--json")
        assert shown.returncode == 0, shown.stderr
        return [row for row in map(json.loads, shown.stdout.splitlines()) if kind in (None, row["kind"])]

    def verify(self, *options):
        return json.loads(self.site.cordon("audit", "verify", self.folder, "--json", *options).stdout)["status"]

    def cgroups(self):
        return [group for parent in self.report.get("cgroup_parents", [])
                for group in Path(parent).glob(f"cordon-{self.folder.name}-*")]

    def wait(self, timeout=60):
        self.stdout, self.stderr = self.child.communicate(timeout=timeout)
        self.code = self.child.returncode
        if self.code >= 0 and self.code != 6 and self.site.named_runs() - self.earlier:
            self.ending = self.report["ending"]
            assert self.report["exit_code"] == self.code
            assert all(each.gone() for each in self.known)
            assert not self.cgroups() and not (self.folder / "control.sock").exists()
            assert not self.site.daemon or not self.site.daemon.containers()
            assert self.verify() == ("intact" if self.report["audit_closed"] else "interrupted")
        return self

    @property
    def results(self):
        return [json.loads(line) for line in self.stdout.splitlines()]

    @property
    def result(self):
        assert self.code == 0, self.stderr
        return self.results[-1]

    def leftovers(self):
        """Everything but stdout that the operator gets from the run."""
        return self.stderr.encode() + b"".join(file.read_bytes() for file in self.folder.iterdir() if file.is_file())


class Site:
    """`config` is a plain dict that tests edit. It is written out for every command that needs it."""

    def __init__(self, folder, programs, user=None):
        self.folder, self.programs, self.user = folder, programs, user
        self.state = folder / "state"
        self.canary = "CANARY-" + secrets.token_hex(12)
        self.env = {"PATH": "/usr/sbin:/usr/bin:/bin", "CORDON_STATE_DIR": str(self.state)}
        self.prefix = []  # A command to start Cordon under.
        self.runs = []
        self.daemon = None
        self.config = {
            "agent": {"command": [PYTHON, "-S", "/agent/main.py"]},
            "sandbox": {"read_only": {"/agent": "./agent"}, "piped_core_handler": "pin-limit"},
            "limits": {"duration": "60s"},
            "labels": {"input": "confidential"},
            "result": {"ceiling": "confidential"},
        }
        if not Path("/proc/sys/kernel/core_pattern").read_text().startswith("|"):
            del self.config["sandbox"]["piped_core_handler"]
        if user is not None:
            self.config["sandbox"]["cgroup"] = "if-available"
            os.chown(folder, user, user)
        (folder / "data").mkdir()
        (folder / "data").chmod(0o777)
        self.agent("result()")

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def agent(self, code):
        """Sets the agent's program. It follows fixtures/prelude.py, which has read `first_line`."""
        program = (FIXTURES / "prelude.py").read_text() + textwrap.dedent(code) + "\n"
        self.write("agent/main.py", program)
        if self.daemon:
            self.config["agent"]["command"] = [PYTHON, "-S", "-c", program]

    def use_docker(self, daemon):
        self.daemon = daemon
        self.config["sandbox"] = {"runtime": "docker", "image": daemon.image, "socket": daemon.socket}
        self.agent("result()")
        return self

    def server(self, name="main", *quirks, **keys):
        """Adds fixtures/server.py as a pinned stdio server."""
        script = Path(shutil.copy(FIXTURES / "server.py", self.folder))
        self.config.setdefault("servers", {})[name] = {
            "command": [PYTHON, "-S", "server.py", name, *quirks], "measure": "server.py", "write": ["./data"],
            "sha256": hashlib.sha256(script.read_bytes()).hexdigest(), **keys}

    def tool(self, alias, name=None, server="main", ceiling="confidential", **keys):
        if server not in self.config.get("servers", {}):
            self.server(server)
        self.config.setdefault("tools", {})[alias] = {"server": server, "name": name or alias, "ceiling": ceiling,
                                                      **keys}

    def policy(self, text):
        self.write("policy.cedar", textwrap.dedent(text))
        self.config["policy"] = {"files": ["policy.cedar"]}

    def received(self, server="main", method="tools/call"):
        """What a fixture server was sent, by its own log."""
        log = self.folder / f"data/{server}.jsonl"
        lines = log.read_text().split("\n")[:-1] if log.exists() else []
        return [message for message in map(json.loads, lines) if method in (None, message.get("method"))]

    def save(self):
        return self.write("cordon.toml", to_toml(self.config))

    def run_folders(self):
        return list(self.state.iterdir()) if self.state.exists() else []

    def named_runs(self):
        """A run's folder is hidden while it is made, and then moves."""
        return {folder for folder in self.run_folders() if not folder.name.startswith(".")}

    def spawn(self, *arguments, mutate=None, **options):
        """`mutate` is a list of names from MUTATED(...) in the source; it selects the mutant executables."""
        program = self.programs / ("mutant" if mutate is not None else "") / "cordon"
        env = {**self.env, "CORDON_MUTATE": ",".join(mutate)} if mutate is not None else self.env
        identity = {} if self.user is None else {"user": self.user, "group": self.user, "extra_groups": []}
        return subprocess.Popen([*self.prefix, program, *arguments], **{
            "cwd": self.folder, "env": env, "stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE, "text": True, "errors": "surrogateescape", **identity, **options})

    def cordon(self, *arguments, **options):
        child = self.spawn(*arguments, **options)
        stdout, stderr = child.communicate(timeout=120)
        return subprocess.CompletedProcess(arguments, child.returncode, stdout, stderr)

    def start(self, data=None, config=None, **options):
        """`data` is the input: bytes as they are, anything else as JSON. By default it holds the canary."""
        data = {"secret": self.canary} if data is None else data
        path = self.write("input", data if isinstance(data, bytes) else json.dumps(data))
        self.runs.append(Run(self, ["run", config or self.save(), "--input", path], **options))
        return self.runs[-1]

    def start_on_pipe(self, **options):
        """The input is whatever the test writes to `child.stdin`, which `wait` closes."""
        self.runs.append(Run(self, ["run", self.save()], stdin=subprocess.PIPE, **options))
        return self.runs[-1]

    def run(self, data=None, **options):
        return self.start(data, **options).wait()

    def replies(self, *calls, **options):
        """Runs an agent that makes these (alias, arguments) calls, and returns the replies that it got."""
        self.agent("result(replies=[call(*each) for each in json.loads(first_line)])")
        return self.run(calls, **options).result["replies"]

    def close(self):
        for run in self.runs:
            alive = [] if run.inspector.gone() else [run.inspector, *run.inspector.descendants()]
            for process in alive + run.known:
                process.send(signal.SIGKILL)
            run.child.wait()
        if self.runs:
            self.prefix = []
            self.cordon("reap")
