"""Payload reaches its tool, and none of the places that an operator or a collector reads."""
import http.server
import json
import threading

import pytest


@pytest.fixture
def collector(site):
    """Keeps every span that it is sent, and answers with an error that holds the canary."""
    bodies = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_error(500, site.canary, site.canary)

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        site.config["telemetry"] = {"otlp": f"http://127.0.0.1:{server.server_port}"}
        yield bodies
        server.shutdown()


@pytest.mark.parametrize("tool, line, reason", [
    ("echo", "", None),
    ("fail", "", "upstream_error"),
    ("raw", 'Traceback: CANARY\n{"jsonrpc":"2.0","id":$ID,"result":7}', "upstream_error"),
    ("raw", '{"jsonrpc":"2.0","id":$ID,"result":{"CANARY":1,"CANARY":2}}', "upstream_error"),
    ("die", "", "upstream_error"),
])
def test_the_canary_reaches_the_tool_and_no_record(site, collector, tool, line, reason):
    site.server("main", "stderr")
    site.tool(tool)
    site.tool("sleep")
    site.policy("permit(principal, action, resource);")
    # The second call outlasts a batch, so the collector's answer is met while the run is live.
    reply, _ = site.replies((tool, {site.canary: site.canary, "line": line.replace("CANARY", site.canary)}),
                            ("sleep", {"seconds": 0.3}))
    run = site.runs[-1]
    assert reply.get("reason") == reason and (site.canary in json.dumps(reply)) == (tool in ("echo", "fail"))
    assert site.received()[0]["params"]["arguments"][site.canary] == site.canary
    assert b"cordon.intent" in b"".join(collector)
    shown = site.cordon("audit", "show", run.folder).stdout + site.cordon("ps", "--json").stdout
    assert site.canary.encode() not in run.leftovers() + b"".join(collector) + shown.encode()
