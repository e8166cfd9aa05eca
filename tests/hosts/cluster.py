"""A real one-node Kubernetes cluster, in namespaces and cgroups of its own."""
import json
import secrets
import shutil
import signal
import subprocess
import time
from pathlib import Path

from harness.site import CACHE, ROOT, Process, wait_until

HOSTS = CACHE / "hosts"
KUBELETS_SYSCTLS = ("kernel/panic", "kernel/panic_on_oops", "kernel/keys/root_maxkeys", "kernel/keys/root_maxbytes",
                    "vm/overcommit_memory", "vm/panic_on_oom")


def host_sysctls():
    return {name: Path("/proc/sys", name).read_text() for name in KUBELETS_SYSCTLS}


def build_image(output, tag, *additions, cwd="/"):
    subprocess.run([ROOT / "config/packaging/build-image", output, "--tag", tag,
                    *(f"--add={each}" for each in additions)], cwd=cwd, check=True, stdout=subprocess.DEVNULL)


def own_v1_groups():
    entries = (line.split(":") for line in Path("/proc/self/cgroup").read_text().split())
    return [Path("/sys/fs/cgroup", names.removeprefix("name=") + path) for _, names, path in entries if names]


def patiently(condition, timeout=600):
    """Each look costs a kubectl, so there is a second between them."""
    return wait_until(lambda: condition() or time.sleep(1), timeout)


class Cluster:
    """`work` is /work on the node. Every image in it is imported."""

    def __init__(self, work):
        self.work, self.groups, self.child, self.init = work, [], None, None

    def start(self):
        self.write_files()
        for parent in own_v1_groups():
            group = parent / self.work.name
            group.mkdir()
            self.groups.append(group)
            for name in ("cpuset.cpus", "cpuset.mems"):
                if (group / name).exists():
                    (group / name).write_text((parent / name).read_text())
            if (group / "cpu.shares").exists():
                (group / "cpu.shares").write_text("256")  # In a group of its own, niceness would not count.
        join = "".join(f'echo $$ >"{group}/cgroup.procs" && ' for group in self.groups)
        with open(self.work / "node.log", "w") as log:
            self.child = subprocess.Popen(
                ["sh", "-c", join + 'exec "$@"', "sh", "unshare", "--cgroup", "--net", "--mount", "--pid", "--uts",
                 "--ipc", "--kill-child", Path(__file__).with_name("node"), HOSTS, self.work, *self.groups],
                stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        [self.init] = wait_until(Process(self.child.pid).children)
        patiently(lambda: self.init.gone() or (self.work / "kubelet.log").exists())
        assert not self.init.gone(), (self.work / "node.log").read_text()
        patiently(lambda: [node for node in self.get("nodes") if not node["spec"].get("taints")])
        patiently(lambda: self.get("serviceaccounts"))

    def write_files(self):
        token = secrets.token_hex(16)
        (self.work / "tokens").write_text(f"{token},admin,admin,system:masters\n")
        (self.work / "kubeconfig").write_text(json.dumps({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": {"server": "https://127.0.0.1:6443",
                                                      "insecure-skip-tls-verify": True}}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}]}))
        subprocess.run(["openssl", "genrsa", "-out", self.work / "key.pem", "2048"], check=True, capture_output=True)
        shutil.copy(ROOT / "config/packaging/cordon.seccomp.json", self.work)
        # A pod's first container only has to wait.
        (self.work / "pause").write_text("#!/bin/sh\nexec /bin/sleep infinity\n")
        (self.work / "pause").chmod(0o755)
        build_image(self.work / "pause.tar", "localhost/pause:1", "/bin/sleep", f"{self.work}/pause:/usr/bin/cordon")

    def kubectl(self, *arguments, text=None):
        done = subprocess.run(
            ["nsenter", f"--net=/proc/{self.init.pid}/ns/net", HOSTS / "kubernetes/bin/kubectl",
             f"--kubeconfig={self.work}/kubeconfig", f"--cache-dir={self.work}/cache", *arguments],
            input=text, capture_output=True, text=True, timeout=300, env={"PATH": "/usr/bin"})
        assert done.returncode == 0, done.stderr
        return done.stdout

    def get(self, kind, *options):
        return json.loads(self.kubectl("get", kind, "--output=json", *options))["items"]

    def create(self, *objects):
        self.kubectl("create", "--filename=-", text=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))

    def claim(self, name):
        """Makes a claim, and returns its folder."""
        (self.work / name).mkdir()
        shared = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
        here = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": ["node"]}]}
        self.create({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name},
                     "spec": {**shared, "capacity": {"storage": "1Gi"}, "local": {"path": f"/work/{name}"},
                              "claimRef": {"namespace": "default", "name": name},
                              "nodeAffinity": {"required": {"nodeSelectorTerms": [here]}}}},
                    {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name},
                     "spec": {**shared, "resources": {"requests": {"storage": "1Gi"}}, "volumeName": name}})
        return self.work / name

    def logs(self):
        """Every pod's log, as the node keeps it."""
        return "".join(file.read_text() for file in Path(f"/proc/{self.init.pid}/root/var/log/pods").rglob("*.log"))

    def stop(self):
        if self.init:
            self.init.send(signal.SIGKILL)  # The kernel ends the rest of its PID namespace.
        if self.child:
            self.child.wait()
        for group in self.groups:
            for folder in sorted((each.parent for each in group.rglob("tasks")), reverse=True):
                folder.rmdir()
