"""An HTTP sink, an agent's client for it, and a download that is watched from outside."""
import concurrent.futures
import contextlib
import ctypes
import hashlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from harness.remote import Authority, Listener, Proxy, helpers
from harness.site import wait_until

CLIENT = """
import http.client
def ask(method, target, body=None, headers={}, sink="CRM"):
    _, _, host, base = os.environ["CORDON_HTTP_" + sink].split("/", 3)
    connection = http.client.HTTPConnection(host)
    connection.request(method, "/" + base + target, body, headers)
    return connection.getresponse()
def fetch(*arguments):
    reply = ask(*arguments)
    try:
        body = reply.read().decode("latin-1")
    except http.client.IncompleteRead:
        body = None
    return {"status": reply.status, "headers": {k.lower(): v for k, v in reply.getheaders()}, "body": body}
"""


def sink(site, url, name="crm", **keys):
    site.config.setdefault("http", {})[name] = {
        "url": url + "/api", "allow": ["GET /customers/*", "POST /tickets"], "ceiling": "confidential", **keys}


def shell(site, *commands):
    """Runs each in the sandbox's HOME, and returns its exit code and output."""
    site.agent("""
        import subprocess
        ends = [subprocess.run(each, shell=True, cwd=os.environ["HOME"], stdin=subprocess.DEVNULL, text=True,
                               stdout=subprocess.PIPE, stderr=subprocess.STDOUT) for each in json.loads(first_line)]
        result(ends=[[each.returncode, each.stdout] for each in ends])""")
    return site.start(commands).wait(300).result["ends"]


class Internet(Listener):
    """One TLS server on the loopback that answers for all these hosts. It is reached through a proxy, so that no
    name is ever looked up."""

    def __init__(self, hosts, intercept=lambda exchange: False):
        self.folder = Path(tempfile.mkdtemp(prefix="cordon-internet-"))
        self.folder.chmod(0o755)
        self.authority = Authority(self.folder, "ca")
        super().__init__(self.authority.context(",".join(("IP:" if host[0].isdigit() else "DNS:") + host
                                                         for host in hosts)))
        self.intercept, self.proxy = intercept, Proxy(self.port)

    def sink(self, site, name, url, allow, **keys):
        site.config.setdefault("http", {})[name] = {
            "url": url, "allow": allow, "proxy": self.proxy.url, "ca_file": self.authority.file,
            "ceiling": "confidential", **keys}

    def close(self):
        self.proxy.close()
        super().close()
        shutil.rmtree(self.folder)

    @classmethod
    def shell_outside(cls, hosts, intercept, *commands):
        """What `shell` gives without Cordon. It runs in a network of its own, in case a client ignores the proxy."""
        def run():
            assert ctypes.CDLL(None).unshare(0x40000000) == 0  # CLONE_NEWNET, for this thread and what it starts.
            subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
            with contextlib.closing(cls(hosts, intercept)) as internet, tempfile.TemporaryDirectory() as home:
                trust = ("SSL_CERT_FILE", "CURL_CA_BUNDLE", "PIP_CERT", "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO",
                         "CARGO_HTTP_CAINFO")
                env = {"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": home, "https_proxy": internet.proxy.url,
                       # The sandbox is shown none of the host's settings either.
                       "npm_config_globalconfig": os.devnull, "PIP_CONFIG_FILE": os.devnull, "GIT_CONFIG_NOSYSTEM": "1",
                       **dict.fromkeys(trust, internet.authority.file)}
                ends = [subprocess.run(each, shell=True, cwd=home, env=env, stdin=subprocess.DEVNULL, text=True,
                                       stdout=subprocess.PIPE, stderr=subprocess.STDOUT) for each in commands]
                return [[each.returncode, each.stdout] for each in ends]

        with concurrent.futures.ThreadPoolExecutor(1) as thread:
            return thread.submit(run).result()


def serve_mebibytes(api):
    """Answers with as many as the path's last segment says. Returns that block, and a list that grows with each."""
    block, progress = os.urandom(1 << 20), []

    def send(exchange):
        size = int(exchange.path.split("/")[-1])
        exchange.reply(200, Content_Type="application/octet-stream", Content_Length=size << 20)
        for _ in range(size):
            progress.append(exchange.wfile.write(block))
        return True

    api.intercept = send
    return block, progress


def wait_until_stalled(progress, timeout=30):
    counts = []
    wait_until(lambda: counts.append(len(progress)) or counts[-100:-99] == counts[-1:], timeout)


def download(site, api, mebibytes):
    """Returns how much the peak memory of each payload process grew, in MiB, over a download that the agent stalls."""
    block, progress = serve_mebibytes(api)
    site.env["TOKEN"] = "token-0123456789"
    site.config["limits"].update(duration="10m", call_timeout="10m")
    sink(site, api.url, headers={"Authorization": {"env": "TOKEN"}})
    site.tool("wait")
    site.agent(CLIENT + f"""
import hashlib
call("wait", {{"file": "begin"}})
reply = ask("GET", "/customers/{mebibytes}")
call("wait", {{"file": "read"}})
blocks = [hashlib.sha1(reply.read(1 << 20)).hexdigest() for _ in range({mebibytes})]
call("wait", {{"file": "end"}})
result(blocks=list(set(blocks)), rest=len(reply.read()))""")
    run = site.start()
    wait_until(site.received)
    processes = [run.four()["bridge"], *helpers(run, "serve"), *helpers(run, "courier")]
    before = [int(each.status("VmHWM")[0]) for each in processes]
    site.write("data/begin", "")
    wait_until(lambda: len(site.received()) == 2 and progress)
    wait_until_stalled(progress)
    assert len(progress) < mebibytes, "the server was not made to wait"
    site.write("data/read", "")
    wait_until(lambda: len(site.received()) == 3, 600)
    growth = [(int(each.status("VmHWM")[0]) - start) >> 10 for each, start in zip(processes, before)]
    site.write("data/end", "")
    assert run.wait().result == {"blocks": [hashlib.sha1(block).hexdigest()], "rest": 0}
    outcome = next(row for row in run.audit("outcome") if row["sink"] == "crm")
    assert outcome["bytes"] == mebibytes << 20
    return growth
