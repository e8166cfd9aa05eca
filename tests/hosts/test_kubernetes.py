"""What `cordon kube` prints, on a real cluster, with the image that build-image makes."""
import base64
import json
import secrets
import shutil
import signal
import statistics
import tempfile
import time
from datetime import datetime
from pathlib import Path

import pytest

from cluster import HOSTS, Cluster, build_image, host_sysctls, own_v1_groups, patiently
from harness.docker import python_files
from harness.site import PYTHON, Site, wait_until

IMAGE = "localhost/agent:1"
AGENT = """
    record = json.loads(first_line)
    print(record["secret"], file=sys.stderr, flush=True)
    echoed, published = call("echo", record), call("publish", record)
    if record.get("linger"):
        os.fork() or os.setsid()
        result()
        stall()
    if record.get("hoard"):
        held = b"x" * (600 << 20)
    result(echoed=echoed, published=published)
"""


@pytest.fixture(scope="module")
def project(programs):
    with tempfile.TemporaryDirectory(prefix="cordon-project-") as folder:
        site = Site(Path(folder), programs)
        site.server(env={"FROM_FILE": {"file": "./api.token"}, "FROM_ENV": {"env": "API_TOKEN"}})
        site.tool("echo")
        site.tool("publish", "echo", ceiling="public")
        site.policy("permit (principal, action, resource);")
        site.agent(AGENT)
        assert site.cordon("keygen", "audit.key").returncode == 0
        site.config.update(stderr={"ceiling": "confidential"}, audit={"sign_key": "./audit.key"},
                           limits={"duration": "10m", "memory": "128MiB"})
        yield site


@pytest.fixture(scope="module")
def cluster(project):
    assert own_v1_groups(), "the cluster is fenced in by cgroup v1 groups; boot with systemd.unified_cgroup_hierarchy=0"
    before = host_sysctls()
    started = Cluster(Path(tempfile.mkdtemp(prefix="cordon-cluster-")))
    try:
        build_image(started.work / "agent.tar", IMAGE, *python_files(), "agent", "server.py", cwd=project.folder)
        started.start()
        yield started
    finally:
        started.stop()
        for log in started.work.glob("*.log"):
            shutil.copy(log, HOSTS / f"cluster-{log.name}")
        shutil.rmtree(started.work)
    assert host_sysctls() == before


class Job:
    def __init__(self, cluster, project, name, records, *options, edit=None):
        self.cluster, self.name = cluster, name
        self.claim = cluster.claim(name)
        self.canaries = {f"record {number}": "CANARY-" + secrets.token_hex(12) for number in range(len(records))}
        for record, (stem, canary) in zip(records, self.canaries.items()):
            (self.claim / f"{stem}.input").write_text(json.dumps({**record, "secret": canary}))
        values = {"api.token": b"one", "API_TOKEN": b"two", "audit.key": (project.folder / "audit.key").read_bytes()}
        cluster.create({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name},
                        "data": {key: base64.b64encode(value).decode() for key, value in values.items()}})
        printed = project.cordon("kube", project.save(), "--image", IMAGE, "--claim", name, "--name", name,
                                 "--count", str(len(records)), *options)
        assert printed.returncode == 0, printed.stderr
        self.objects = edit(printed.stdout) if edit else printed.stdout
        cluster.kubectl("create", "--validate=strict", "--filename=-", text=self.objects)

    def pods(self):
        return self.cluster.get("pods", f"--selector=job-name={self.name}")

    def outcome(self):
        def finished():
            [job] = self.cluster.get("jobs", f"--field-selector=metadata.name={self.name}")
            status = job["status"]
            kinds = {each["type"] for each in status.get("conditions", [])}
            return kinds & {"Complete", "Failed"} and (status.get("succeeded", 0), status.get("failed", 0))
        return patiently(finished, 900)

    def said(self):
        return self.cluster.logs() + "".join(file.read_text() for file in self.claim.glob("*.stderr"))

    def run_folder(self, stem):
        [folder] = (self.claim / f"{stem}.run").iterdir()
        return folder

    def report(self, stem="record 0"):
        return json.loads((self.run_folder(stem) / "report.json").read_text())

    def lingering(self):
        """The pod's shell and all below it, once the agent has its input and a child."""
        wait_until(lambda: any(self.claim.glob("*.run/*/audit.db")) or time.sleep(0.5), 600)
        wait_until(lambda: any(file.stat().st_size for file in self.claim.rglob("*.result*")) or time.sleep(0.5), 300)
        [shell] = [each for shim in self.cluster.init.children() for each in shim.children()
                   if "JOB_COMPLETION_INDEX" in each.read("cmdline")]
        below = shell.descendants()
        assert sum(each.read("cmdline").startswith(f"{PYTHON}\0-S\0/agent/") for each in below) == 2
        return shell, below


def test_twenty_inputs_give_twenty_results_with_receipts_and_nothing_crosses(cluster, project):
    began = time.monotonic()
    job = Job(cluster, project, "twenty", [{}] * 20, "--parallel", "4")
    assert job.outcome() == (20, 0), job.said()
    elapsed = time.monotonic() - began
    for stem, canary in job.canaries.items():
        result = (job.claim / f"{stem}.result").read_text()
        assert canary in json.dumps(json.loads(result)["echoed"]) and "sink_ceiling" in result
        assert canary in (job.claim / f"{stem}.stderr").read_text()
        holders = {file.name for file in job.claim.rglob("*")
                   if file.is_file() and canary.encode() in file.read_bytes()}
        [calls] = (job.claim / f"{stem}.written/job/data").iterdir()
        assert canary in calls.read_text() and calls.read_text().count("CANARY") == 1
        assert holders == {f"{stem}.input", f"{stem}.result", f"{stem}.stderr", calls.name}
        verified = project.cordon("audit", "verify", job.run_folder(stem), "--key", "audit.key.pub")
        assert verified.returncode == 0, verified.stdout + verified.stderr
    assert "CANARY" not in cluster.logs()

    pods = job.pods()
    limit = pods[0]["spec"]["containers"][0]["resources"]["limits"]["memory"]
    assert len(pods) == 20 and job.report()["container_memory_limit"] == int(limit.removesuffix("Mi")) << 20
    lives = [datetime.fromisoformat(pod["status"]["containerStatuses"][0]["state"]["terminated"]["finishedAt"]) -
             datetime.fromisoformat(pod["metadata"]["creationTimestamp"]) for pod in pods]
    inside = statistics.median(job.report(stem)["duration_ms"] for stem in job.canaries)
    print(f"\n20 runs, 4 at a time: {elapsed:.0f} s. Medians: {statistics.median(each.seconds for each in lives)} s "
          f"from a pod's creation to its exit, {inside:.0f} ms in Cordon.")

    # The same Job again finds every input taken.
    cluster.kubectl("delete", "job", "twenty")
    patiently(lambda: not job.pods())
    for file in sorted(job.claim.glob("*.input"))[1:]:
        file.unlink()
    again = project.cordon("kube", project.save(), "--image", IMAGE, "--claim", "twenty", "--name", "twenty")
    cluster.kubectl("apply", "--filename=-", text=again.stdout)
    assert job.outcome() == (0, 1) and "has a .run folder already" in cluster.logs()
    assert job.report()["ending"] == "completed"


def test_the_localhost_profile_is_enough(cluster, project):
    job = Job(cluster, project, "profile", [{}], "--seccomp", "cordon.seccomp.json")
    assert job.outcome() == (1, 0), job.said()


def test_the_default_profile_is_refused_with_its_cause(cluster, project):
    job = Job(cluster, project, "default", [{}], edit=lambda text: text.replace('"Unconfined"', '"RuntimeDefault"', 1))
    assert job.outcome() == (0, 1) and "a seccomp filter denies clone3" in job.said()


def privileged(text):
    objects = json.loads(text)
    pod = objects["items"][-1]["spec"]["template"]["spec"]
    del pod["hostUsers"]
    pod["securityContext"] = {"runAsUser": 0}
    pod["containers"][0]["securityContext"] = {"privileged": True}
    for volume in pod["volumes"]:
        volume.get("secret", {})["defaultMode"] = 0o400
    return json.dumps(objects)


@pytest.mark.parametrize("name, edit", [("plain", None), ("privileged", privileged)])
def test_the_pods_memory_limit_binds_the_agent_and_one_failure_spares_the_others(cluster, project, name, edit):
    job = Job(cluster, project, name, [{"hoard": True}, {}], "--json", "--parallel", "1", edit=edit)
    assert job.outcome() == (1, 1), job.said()
    assert job.report("record 1")["ending"] == "completed" and len(job.pods()) == 2
    assert [pod["status"]["containerStatuses"][0]["state"]["terminated"]["reason"]
            for pod in job.pods() if pod["status"]["phase"] == "Failed"] == ["OOMKilled"]


@pytest.mark.parametrize("fate", ["deleted", "killed"])
def test_a_pod_that_ends_early_leaves_no_survivor_and_is_not_retried(cluster, project, fate):
    job = Job(cluster, project, fate, [{"linger": True}])
    shell, below = job.lingering()
    if fate == "deleted":
        cluster.kubectl("delete", "pod", job.pods()[0]["metadata"]["name"], "--wait=false")
    else:
        shell.send(signal.SIGKILL)
    assert all(each.gone(60) for each in [shell, *below])
    assert job.outcome() == (0, 1) and "CANARY" not in cluster.logs()
    assert job.report()["ending"] == ("stopped" if fate == "deleted" else "running")
    [calls] = (job.claim / "record 0.written/job/data").iterdir()
    assert job.canaries["record 0"] in calls.read_text()
