"""What `cordon kube` prints, its pod's script, and the image. tests/hosts/run tries them on a cluster."""
import base64
import hashlib
import json
import os
import subprocess
import tarfile

import pytest
import yaml

from harness.approvals import guarded
from harness.site import ROOT

BUILD_IMAGE = ROOT / "config/packaging/build-image"
PEM = "-----BEGIN {0}-----\nAAAA\n-----END {0}-----\n"


def kube(site, *options, config=None):
    return site.cordon("kube", config or site.save(), "--image", "example/agent:1", "--claim", "records", *options)


def objects(site, *options, config=None):
    """By kind. The YAML must say what the JSON says."""
    as_json, as_yaml = (kube(site, *options, *more, config=config) for more in (["--json"], []))
    assert as_json.returncode == 0, as_json.stderr
    listed = json.loads(as_json.stdout)
    assert listed["kind"] == "List" and listed["items"] == list(yaml.safe_load_all(as_yaml.stdout))
    assert site.canary not in as_json.stdout + as_json.stderr
    return {each["kind"]: each for each in listed["items"]}


def pod_of(printed):
    pod = printed["Job"]["spec"]["template"]["spec"]
    return pod, pod["containers"][0]


def model(site, name, url, **keys):
    site.config.setdefault("models", {})[name] = {"api": "openai-chat", "url": url, "allow": [name],
                                                  "ceiling": "confidential", **keys}


def test_the_job_is_indexed_unprivileged_bounded_and_never_retried(site):
    site.tool("echo")
    site.config["limits"]["memory"] = "100MiB"
    printed = objects(site, "--count", "20")
    job, (pod, container) = printed["Job"]["spec"], pod_of(printed)
    assert (job["completionMode"], job["completions"], job["backoffLimitPerIndex"]) == ("Indexed", 20, 0)
    assert (pod["restartPolicy"], pod["hostUsers"], pod["automountServiceAccountToken"]) == ("Never", False, False)
    security = container["securityContext"]
    assert security["capabilities"] == {"drop": ["ALL"]} and security["readOnlyRootFilesystem"]
    assert not security["allowPrivilegeEscalation"] and pod["securityContext"]["runAsUser"] == 1000
    assert container["resources"]["limits"] == {"memory": f"{2 * 100 + 160}Mi"}
    policy = printed["NetworkPolicy"]["spec"]
    assert policy == {"podSelector": {"matchLabels": job["template"]["metadata"]["labels"]},
                      "policyTypes": ["Ingress", "Egress"], "egress": []}
    assert pod_of(objects(site, "--seccomp", "a/b.json"))[1]["securityContext"]["seccompProfile"] == {
        "type": "Localhost", "localhostProfile": "a/b.json"}


def test_a_job_cannot_mount_the_config_map_of_an_earlier_policy(site):
    names = []
    for effect in ("permit", "permit", "forbid"):
        site.policy(effect + " (principal, action, resource);")
        printed = objects(site)
        names.append(printed["ConfigMap"]["metadata"]["name"])
        assert {"name": "files", "configMap": {"name": names[-1]}} in pod_of(printed)[0]["volumes"]
    assert names[0] == names[1] != names[2]


def test_what_needs_the_operators_host_is_warned_of(site):
    assert "warning" not in kube(site).stderr
    model(site, "a", "http://127.0.0.1:11434")
    guarded(site)
    done = kube(site)
    assert done.returncode == 0 and "127.0.0.1 is the pod itself" in done.stderr and "needs approval" in done.stderr


def test_secrets_are_references(site):
    site.write("keys/llm key", site.canary)
    site.write("other/llm key", site.canary)
    site.env["TOKEN"] = site.canary
    model(site, "a", "https://a.example", key_file="keys/llm key", headers={"X-Extra": {"file": "other/llm key"}})
    site.server(env={"API": {"env": "TOKEN"}})
    printed = objects(site, "--name", "batch")
    pod, container = pod_of(printed)
    assert "Secret" not in printed
    assert {"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "batch", "key": "TOKEN"}}} in container["env"]
    assert {each["mountPath"]: each["subPath"] for each in container["volumeMounts"] if each["name"] == "secrets"} == {
        "/job/keys/llm key": "llm_key", "/job/other/llm key": "llm_key.1"}
    assert "create the Secret batch with these keys: llm_key (for /job/keys/llm key)" in kube(
        site, "--name", "batch").stderr


def test_a_servers_folder_is_on_the_claim_and_each_pod_has_its_own(site):
    (site.folder / "a $(b)").mkdir()
    site.server(write=["./data", "./a $(b)"])
    _, container = pod_of(objects(site))
    assert {"name": "CORDON_POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}} in container["env"]
    assert {each["mountPath"]: each.get("subPathExpr") for each in container["volumeMounts"]
            if each["name"] == "claim"} == {"/claim": None, "/job/data": "written/$(CORDON_POD)/job/data",
                                            "/job/a $(b)": "written/$(CORDON_POD)/job/a $$(b)"}


def test_egress_is_as_narrow_as_the_configuration_allows(site):
    def rules():
        return [([peer["ipBlock"]["cidr"] for peer in rule.get("to", [])],
                 [port["port"] for port in rule.get("ports", [])])
                for rule in objects(site)["NetworkPolicy"]["spec"]["egress"]]

    model(site, "a", "http://192.0.2.1:8000/v1")
    model(site, "b", "https://b.example", proxy="http://[2001:db8::1]:3128")
    model(site, "c", "http://127.0.0.1:11434")
    numbered = [(["192.0.2.1/32"], [8000]), (["2001:db8::1/128"], [3128])]
    assert rules() == numbered
    model(site, "d", "https://d.example")
    assert rules() == [*numbered, ([], [443]), ([], [53, 53])]
    site.server(network=True)
    assert rules() == [([], [])]


@pytest.mark.parametrize("start, newline, end", [
    ("", "\n", ""), ("\ufeff", "\r\n", ""), ("\n\n  ", "\n", "\n\n\n"), ("\t", "\n", "# é \u2028 \x85 ---\n# last"),
    ("# key: \"yes\" \\ 😀\n", "\n", " \n"), ("# \uffff\n", "\n", "")])
def test_the_configuration_arrives_byte_for_byte(site, start, newline, end):
    content = (start + site.save().read_text().replace("\n", newline) + end).encode()
    stored = objects(site, config=site.write("Ünusual name.toml", content))["ConfigMap"]
    text = stored["data"].get("file-0")
    assert content == (text.encode() if text else base64.b64decode(stored["binaryData"]["file-0"]))


def test_what_no_job_could_run_is_rejected(site):
    def rejection(*options):
        done = site.cordon("kube", site.save(), *options) if "--image" in options else kube(site, *options)
        assert (done.returncode, done.stdout) == (2, "")
        return done.stderr

    for option, value in (("--count", "0"), ("--count", "-1"), ("--count", "100001"), ("--parallel", "many"),
                          ("--name", "Upper"), ("--name", "a" * 51), ("--seccomp", "../x")):
        assert option in rejection(option, value)
    assert "--image" in rejection("--image", "a\nb: c", "--claim", "c")
    for claim in ("c: d", "a..b", "a-.b"):
        assert "--claim" in rejection("--image", "a", "--claim", claim)
    site.config["workspace"] = {"ceiling": "confidential"}
    assert "set the workspace's path" in rejection()
    del site.config["workspace"]
    site.server()
    site.config["servers"]["main"]["measure"] = str(site.write("data/code.py", ""))
    assert "would hide the server's code" in rejection()
    site.server()
    site.write("both.pem", PEM.format("CERTIFICATE") + PEM.format("PRIVATE KEY"))
    model(site, "a", "https://a.example", ca_file="both.pem")
    assert "holds a private key" in rejection()
    site.config["sandbox"] = {"runtime": "docker", "image": "sha256:" + "0" * 64}
    assert "a pod has no Docker" in rejection()


def test_the_pods_script_runs_each_input_once_and_logs_no_payload(site):
    site.agent("print(first_line, file=sys.stderr, flush=True); result(got=json.loads(first_line))")
    site.config["stderr"] = {"ceiling": "confidential"}
    command = [word.replace("/claim/", "./").replace("/job/", "../")
               for word in pod_of(objects(site, "--count", "2"))[1]["command"]]
    claim = site.folder / "data"

    def pod(index):
        done = subprocess.run(command, cwd=claim, capture_output=True, text=True, env={
            "PATH": f"{site.programs}:/usr/bin:/bin", "JOB_COMPLETION_INDEX": str(index), "CORDON_POD": f"pod-{index}"})
        assert site.canary not in done.stdout + done.stderr
        return done.returncode, done.stderr

    site.write("data/a $(b).input", json.dumps(site.canary + "0"))
    assert pod(0) == (2, "cordon: the claim has 1 files named *.input, not 2; correct --count\n")
    site.write("data/c.input", json.dumps(site.canary + "1"))
    site.write("data/written/pod-1/note", "kept")
    for index, stem in enumerate(("a $(b)", "c")):
        assert pod(index) == (0, "")
        assert json.loads((claim / f"{stem}.result").read_text()) == {"got": f"{site.canary}{index}"}
        assert f"{site.canary}{index}" in (claim / f"{stem}.stderr").read_text()
    assert [(link / "note").read_text() for link in claim.glob("*.written")] == ["kept"]
    code, said = pod(1)
    assert code == 2 and "has a .run folder already" in said and len(list((claim / "c.run").iterdir())) == 1


def test_the_image_is_reproducible_and_docker_runs_it(site, daemon):
    def build(name, *options):
        return subprocess.run([BUILD_IMAGE, name, *options], cwd=site.folder, capture_output=True, text=True)

    first, second = (build(name, "--add", "agent", "--add", "/bin/cat").stdout for name in ("a.tar", "b.tar"))
    assert first == second and first.startswith("sha256:")
    with tarfile.open(site.folder / "a.tar") as archive:
        def blob(reference):
            content = archive.extractfile("blobs/" + reference["digest"].replace(":", "/")).read()
            assert (reference["digest"][7:], reference["size"]) == (hashlib.sha256(content).hexdigest(), len(content))
            return content

        manifest = json.loads(blob(json.load(archive.extractfile("index.json"))["manifests"][0]))
        assert all(map(blob, [manifest["config"], *manifest["layers"]])) and "oci-layout" in archive.getnames()
    with open(site.folder / "a.tar", "rb") as file:
        size = {"Content-Length": os.fstat(file.fileno()).st_size}
        assert b"Loaded image: localhost/cordon:dev" in daemon.request("POST", "/images/load", file, size)[1]
    site.use_docker(daemon).config["sandbox"]["image"] = first.strip()
    site.config["agent"] = {"protocol": "text",
                            "command": ["/bin/sh", "-c", "cat >/dev/null; cordon --version; cat /job/agent/main.py"]}
    printed = site.run().stdout
    assert printed.startswith("cordon 0.") and "first_line" in printed

    site.write("agent/token", site.canary).chmod(0o600)
    for *options, said in (("--add", "absent", "absent"), ("--tag", "a b", "--tag"), ("--add", "agent", "is private"),
                           *(("--add", whole, "key files") for whole in (".", ".:/job", site.folder))):
        done = build("c.tar", *options)
        assert done.returncode != 0 and said in done.stderr and "Traceback" not in done.stderr
    assert not (site.folder / "c.tar").exists()
