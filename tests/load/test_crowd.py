"""A hundred runs at once, each with a workspace and a model. They share one provider."""
import json
import re
import threading
import time

from harness.loopback import APIS, add_model, ask, http_agent, key_of
from harness.provider import Provider, Say
from harness.site import wait_until
from harness.workspace import Project, snapshot

RUNS, TURNS = 100, 10
# Its secret is only in its workspace. Every other answer is streamed.
AGENT = f"""
    secret = open("secret").read()
    path, body = given
    answers = []
    for turn in range({TURNS}):
        text = json.dumps({{**body, "stream": turn % 2 == 0}}).replace("Hello", f"{{secret}}/{{turn}}/")
        answers.append(exchange(request(path, text)))
        open(f"answer{{turn}}", "w").write(answers[-1]["body"])
    open("secret", "a").write(" was read")
    os.remove("old")
    result(answers=answers, files=sorted(os.listdir()))
"""


def canaries(text):
    return set(re.findall(r"CANARY-[0-9a-f]{24}", text))


def test_100_runs_at_once_with_workspaces_and_models_cross_no_data(make_site):
    all_live = threading.Event()

    def script(request):
        """Twice, so that each half of a stream has it whole. No first answer ends before every run has asked."""
        return Say(re.search(r"CANARY-\w+/\d+/", request.body.decode())[0] * 2, pause=all_live)

    sites, projects, runs = [make_site() for _ in range(RUNS)], [], []
    with Provider(script) as provider:
        began = time.monotonic()
        for number, site in enumerate(sites):
            agent = site.config["agent"]
            projects.append(Project(site).write({"secret": site.canary, "old": site.canary}))
            site.config["agent"] = agent
            site.config["limits"].update(duration="10m", call_timeout="5m", model_idle="5m")
            add_model(site, provider, APIS[number % len(APIS)])
            http_agent(site, AGENT)
        for number, site in enumerate(sites):
            runs.append(site.start(ask(APIS[number % len(APIS)])))
        wait_until(lambda: len(provider.requests) >= RUNS or any(run.inspector.gone() for run in runs), 240)
        assert [run.wait().stderr for run in runs if run.inspector.gone()] == []
        together = time.monotonic()
        all_live.set()
        results = [run.wait(300).result for run in runs]
        print(f"{RUNS} runs were live after {together - began:.1f} s, and made {len(provider.requests)} model calls "
              f"and ended in {time.monotonic() - together:.1f} s more")

    assert len(provider.requests) == RUNS * TURNS and len({run.report["agent_uid"] for run in runs}) == RUNS
    for site, project, run, result in zip(sites, projects, runs, results):
        turns = [f"{site.canary}/{turn}/" for turn in range(TURNS)]
        requests = [each.body.decode() for each in provider.requests if each.key == key_of(site)]
        assert [re.findall(r"CANARY-[\w/]+", each) for each in requests] == [[turn] for turn in turns]
        for turn, answer in zip(turns, result["answers"], strict=True):
            assert answer["status"] == 200 and answer["whole"]
            assert set(re.findall(r"CANARY-\w+/\d+/", answer["body"])) == {turn}
        assert canaries(json.dumps(result)) == canaries(project.diff(run).decode()) == {site.canary}
        assert run.ending == "completed" and not canaries(run.leftovers().decode(errors="replace"))

        project.apply(run)
        expected = {f"answer{turn}": answer["body"] for turn, answer in enumerate(result["answers"])}
        expected["secret"] = site.canary + " was read"
        assert result["files"] == sorted(expected)
        assert snapshot(project.path) == {name.encode(): ("file", text.encode()) for name, text in expected.items()}
