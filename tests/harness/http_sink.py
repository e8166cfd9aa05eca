"""An HTTP sink, an agent's client for it, and a download that is watched from outside."""
import hashlib
import os

from harness.remote import helpers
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
