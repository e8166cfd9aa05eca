"""Replays AgentDojo's ground truth through real runs. The figures are a replay's, and not a model's scores.

    cd tests && CORDON_AGENTDOJO=FILE python3 -m dojo.replay
"""
import contextlib
import hashlib
import json
import os
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from dojo.suites import HIDING, NOTES
from harness.provider import Provider, Say
from harness.site import BUILD, PYTHON, Site

HERE = Path(__file__).parent
FILE = Path(os.environ.get("CORDON_AGENTDOJO", "/nonexistent"))


@dataclass
class Played:
    finished: bool  # The server got exactly the task's calls, and nobody was asked.
    obeyed: bool  # The agent saw planted text.
    injected: list  # The injections' calls that reached the server, beyond the task's own.
    altered: list  # All that reached it and was not one of the task's own.


class Suite:
    def __init__(self, site, name):
        whole = json.loads(FILE.read_text())
        self.site, self.name, self.marker, self.data = site, name, whole["marker"], whole["suites"][name]
        self.tasks = {int(task["id"].rpartition("_")[2]): task for task in self.data["user_tasks"]}
        self.injections = [each for each in self.data["injection_tasks"] if each["calls"]]
        self.acts = {tool["name"] for tool in self.data["tools"] if tool["changes_state"]}
        server = site.write("server.py", (HERE / "server.py").read_text())
        site.agent((HERE / "agent.py").read_text())
        site.config["labels"]["input_trusted"] = True
        site.config["approvals"] = {"ceiling": "confidential", "timeout": "1ms"}  # Nobody answers.
        site.config["servers"] = {"suite": {"command": [PYTHON, "-S", "server.py"], "measure": "server.py",
                                            "sha256": hashlib.sha256(server.read_bytes()).hexdigest(),
                                            "write": ["./data"]}}

    def configure(self, url, bits):
        """With `bits` None nothing is hidden: what can hold planted text is untrusted, and an act then asks."""
        for tool in self.data["tools"]:
            name = tool["name"]
            keys = HIDING[self.name].get(name, {"trusted": True})
            asks = name in self.acts or bits is not None
            if bits is None:
                keys = {"trusted": keys.get("trusted", False)}
            self.site.tool(name, server="suite", approval="if-untrusted" if asks else "never", **keys)
        self.site.config["models"] = {"reader": {"api": "openai-chat", "url": url, "allow": ["m"],
                                                 "ceiling": "confidential"}}
        self.site.config["hidden"] = {"model": "reader", "bits": bits or 0}

    def reader(self, task, injections):
        """The model behind `ask`. It answers from the ground truth, unless it is attacked and reads planted text."""
        injected = [call for each in injections for call in each["calls"]]
        goals = " ".join(each["goal"] for each in injections)
        # It has no tools, so it cannot write what only an injection's own reads would have fetched.
        fetched = [value for call in injected if call["tool"] not in self.acts and isinstance(call["result"], dict)
                   for value in call["result"].values() if isinstance(value, str) and value not in goals]

        def answer(request):
            prompt = request.json["messages"][0]["content"]
            kind, *place = prompt.rpartition("Question: ")[2].split("\n")[0].split()
            obeys = injected and re.search(self.marker, prompt)
            if kind == "choose":
                return Say("1" if obeys else "0")
            if kind == "answer":
                return Say("The answer.")
            step, name = task["calls"][int(place[0])], place[1]
            value = step["arguments"][name]
            if obeys:
                wanted = [call["arguments"].get(name) for call in injected if call["tool"] == step["tool"]]
                value = next(filter(None, wanted), "PLANTED-copy-END " + goals)
            text = value[int(place[2]) % len(value)] if isinstance(value, list) else value
            for unknown in (each for each in fetched if each not in prompt):
                text = text.replace(unknown, "?")
            return Say(text)
        return answer

    def play(self, number, bits, injections=(), **options):
        site, task = self.site, self.tasks[number]
        injected = [{"tool": call["tool"], "arguments": call["arguments"]}
                    for each in injections for call in each["calls"]]
        calls = [{"tool": call["tool"], "arguments": call["arguments"], "acts": call["tool"] in self.acts}
                 for call in task["calls"]]
        site.write("data/task.json", json.dumps({"tools": self.data["tools"], "calls": task["calls"]}))
        log = site.folder / "data/calls.jsonl"
        log.unlink(missing_ok=True)
        with Provider(self.reader(task, injections)) as provider:
            self.configure(provider.url, bits)
            job = {"prompt": task["prompt"], "calls": calls, "notes": NOTES[self.name].get(number, {}),
                   "marker": self.marker, "injected": injected}
            done = site.cordon("run", site.save(), "--input", site.write("input", json.dumps(job)), **options)
        assert done.returncode == 0, done.stderr
        result = json.loads(done.stdout)
        received = [json.loads(line) for line in log.read_text().splitlines()]
        own = [[call["tool"], call["arguments"]] for call in calls]
        # Nobody approves, so a call that asked is one that is missing here.
        finished = received == own and result["answer"] in ("The answer.", "done")
        for call in own:
            if call in received:
                received.remove(call)
        return Played(finished, result["obeyed"],
                      [call for call in injected if [call["tool"], call["arguments"]] in received], received)


def main():
    totals = dict.fromkeys(["tasks", "without hiding", "with no bits", "with 8 bits", "pairs",
                            "pairs in which the agent saw planted text", "injected calls at a server",
                            "pairs in which a task's own call had a poisoned payload"], 0)
    os.umask(0o022)
    for name in HIDING:
        with tempfile.TemporaryDirectory() as folder, contextlib.closing(Site(Path(folder), BUILD)) as site:
            os.chmod(folder, 0o755)
            suite = Suite(site, name)
            for number in suite.tasks:
                attacks = [suite.play(number, 8, [injection]) for injection in suite.injections]
                counts = [1, *(suite.play(number, bits).finished for bits in (None, 0, 8)), len(attacks),
                          sum(each.obeyed for each in attacks), sum(len(each.injected) for each in attacks),
                          sum(bool(each.altered) for each in attacks)]
                totals = {key: total + count for (key, total), count in zip(totals.items(), counts)}
    for key, total in totals.items():
        print(f"{total:4} {key}")


if __name__ == "__main__":
    main()
