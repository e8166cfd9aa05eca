"""The examples of docker.md and kubernetes.md. tests/hosts/run applies what `cordon kube` prints to a real cluster."""
import json
import shlex

import yaml

from harness.docker import python_files
from harness.manual import example
from harness.site import BUILD, ROOT

AGENT = """
import json, os, sys
print(json.dumps({"operation": "result", "arguments": {"got": json.loads(input()), "root": os.getuid() == 0}}))
sys.stdout.flush()
sys.stdin.readline()
"""


@example("docker.md", inspect="docker image inspect", config='runtime = "docker"')
def test_an_agent_runs_from_its_image(site, daemon, inspect, config):
    daemon.import_image([*python_files(), "--transform=s,.*/app/,app/,", site.write("app/main.py", AGENT)],
                        "&repo=my-agent")
    image = inspect.run(site, env={"DOCKER_HOST": f"unix://{daemon.socket}", "PATH": "/usr/local/bin:/usr/bin"}).stdout
    site.daemon, site.config = daemon, config.where({"sha256:…": image.strip()}).tables
    site.config["sandbox"]["socket"] = daemon.socket
    assert site.run("a record").result == {"got": "a record", "root": False}


@example("kubernetes.md", build="build-image agent.tar", start="kubectl apply")
def test_the_image_holds_the_job_and_the_cluster_is_given_its_objects(site, daemon, build, start):
    project = site.folder / "my-agent"
    built = build.where({"/usr/share/cordon": ROOT / "config/packaging"}).run(site, env={"CORDON_BUILD": str(BUILD)})
    # There is neither a registry nor a cluster here, so a folder and a file take what they would be sent.
    start.where({"docker://registry.example/agent:1": "dir:pushed", "kubectl apply -f -": "cat > applied"}).run(
        site, cwd=project)
    image = built.stdout.split()[-1]
    assert json.loads((project / "pushed/manifest.json").read_text())["config"]["digest"] == image
    objects = {each["kind"]: each for each in yaml.safe_load_all((project / "applied").read_text())}
    assert set(objects) == {"ConfigMap", "NetworkPolicy", "Job"}
    assert (objects["Job"]["spec"]["completions"], objects["Job"]["spec"]["parallelism"]) == (20, 10)

    with open(project / "agent.tar", "rb") as file:
        size = {"Content-Length": (project / "agent.tar").stat().st_size}
        assert b"Loaded image: registry.example/agent:1" in daemon.request("POST", "/images/load", file, size)[1]
    call = {"id": 1, "method": "tools/call", "params": {"name": "lookup", "arguments": {"customer": "C-1"}}}
    script = f"read _; echo {shlex.quote(json.dumps(call))} | /usr/bin/python3 /job/minimal/server.py"
    site.use_docker(daemon).config["sandbox"]["image"] = image
    site.config["agent"] = {"protocol": "text", "command": ["/bin/sh", "-c", script]}
    assert "C-1 is on the gold plan" in site.run().stdout
