"""A run that has every role and passes through every phase, with gates at which a test can hold it."""
import hashlib
import json
import threading

from harness.approvals import decide, guarded
from harness.every_role import add_helpers
from harness.http_sink import CLIENT, sink
from harness.site import wait_until
from harness.terminal import use_terminal
from harness.workspace import snapshot

FILES = 12  # Of each: edited, deleted and added.
BLOCK, BLOCKS = b"x" * 16384, 32
STAGING = ".cordon-apply"
AGENT = CLIENT + f"""
import json, os
def tool(name, **arguments):
    link = http.client.HTTPConnection(os.environ["CORDON_MCP_URL"].split("/")[2])
    link.request("POST", "/mcp", json.dumps({{"jsonrpc": "2.0", "id": 1, "method": "tools/call",
                                              "params": {{"name": name, "arguments": arguments}}}}))
    link.getresponse().read()

secret = open("secret").read()
os.mkdir("added")
for number in range({FILES}):
    open(f"edited{{number}}", "a").write(secret)
    open(f"added/{{number}}", "w").write(secret)
    os.remove(f"deleted{{number}}")
print(secret, flush=True)
for _ in range(3):
    tool("echo", step="calls", secret=secret)
    tool("far")
    tool("public", secret=secret)
tool("wait", step="called", file="go")
tool("asked", step="asked", secret=secret)
reply = ask("GET", "/customers/all")
try:
    if reply.status == 200:
        size = len(reply.read(1))
        tool("echo", step="downloading")
        tool("echo", step="downloaded", size=size + len(reply.read()))
except (http.client.HTTPException, OSError):
    pass
tool("wait", step="last", file="exit")
"""
# Follows the fixture server, when its stdin has closed.
SAVING = """
open("data/closing", "w").close()
while not os.path.exists("data/leave"):
    time.sleep(0.01)
"""
SINK_OF_STEP = {"calls": "echo", "called": "wait", "asked": "asked", "downloading": "echo", "downloaded": "echo",
                "last": "wait"}


class Scene:
    """`verdict` is the approver's: "approve", "deny" or "silence"."""

    def __init__(self, site, remote, on_terminal, verdict, port):
        self.site, self.remote, self.on_terminal, self.verdict = site, remote, on_terminal, verdict
        self.project, self.may_finish_download = site.folder / "project", threading.Event()
        self.port, self.run, self.answered = port, None, None

    def configure(self):
        site = self.site
        add_helpers(site, self.remote)
        script = site.write("server.py", (site.folder / "server.py").read_text() + SAVING)
        site.config["servers"]["main"]["sha256"] = hashlib.sha256(script.read_bytes()).hexdigest()
        site.tool("public", "echo", server="far", ceiling="public")
        site.tool("wait", timeout="5s")
        guarded(site, "asked")
        site.write("token", "key-0f3a9c1d7be24856")
        sink(site, self.remote.url, timeout="5s", headers={"X-Key": {"file": "token"}})
        site.config["servers"]["far"]["headers"] = {"X-Key": {"command": ["cat", "token"]}}
        site.config["http"]["npm"] = {"packages": "npm", "url": self.remote.url + "/npm", "ceiling": "confidential"}
        site.config["ports"] = {"forward": [self.port], "ceiling": "confidential"}
        self.remote.intercept = self.serve_download
        site.config["approvals"]["timeout"] = "3s"
        site.config["limits"].update(duration="20s", call_timeout="2s", greeting="10s")
        assert site.cordon("keygen", "audit.key").returncode == 0
        site.config["audit"] = {"sign_key": "./audit.key"}
        site.config["agent"]["protocol"] = "text"
        site.write("agent/main.py", AGENT)
        if self.on_terminal:
            use_terminal(site)

        site.write("project/secret", site.canary)
        locked = {f"node_modules/p{number}": {"version": "1.0.0"} for number in range(2000)}
        site.write("project/package-lock.json", json.dumps({"packages": locked}))
        for name in (f"{kind}{number}" for kind in ("edited", "deleted") for number in range(FILES)):
            site.write(f"project/{name}", name + "\n")
        self.old = snapshot(self.project)
        self.new = {b"added/%d" % number: ("file", site.canary.encode()) for number in range(FILES)}
        for name, (kind, content) in self.old.items():
            if not name.startswith(b"deleted"):
                self.new[name] = (kind, content + site.canary.encode() * name.startswith(b"edited"))

    def serve_download(self, exchange):
        if not exchange.path.startswith("/api/"):
            return False
        exchange.reply(200, Content_Type="application/octet-stream", Content_Length=None, Transfer_Encoding="chunked")
        for number in range(BLOCKS):
            if number == BLOCKS // 2:
                self.may_finish_download.wait()
            exchange.chunk(BLOCK)
        return exchange.chunk(b"")

    # What can be seen and done from outside.

    def steps(self, name=None):
        sent = [call["params"]["arguments"] for call in self.site.received()]
        return [each for each in sent if name in (None, each["step"])]

    def downloads(self):
        return [each for each in self.remote.requests if each.path.startswith("/api/")]

    def is_closing(self):
        return (self.site.folder / "data/closing").exists()

    def size_of(self, name):
        return (self.run.folder / name).stat().st_size

    def until(self, sign):
        return wait_until(lambda: sign() or self.run.inspector.gone(), 60)

    def open_gates(self, *names):
        for name in names:
            self.site.write(f"data/{name}", "")

    def waiting_call(self):
        """None if it no longer waits."""
        self.open_gates("go")
        self.until(lambda: self.steps("called"))
        while not self.downloads() and not self.run.inspector.gone(0.015):
            if calls := json.loads(self.site.cordon("pending", "--json").stdout or "[]"):
                return calls[0]
        return None

    def answer(self, call):
        if call and self.verdict != "silence":
            self.answered = self.verdict
            decide(self.site, call, self.verdict)

    def reach_last_call(self):
        self.may_finish_download.set()
        self.answer(self.waiting_call())
        self.until(lambda: self.steps("last"))
