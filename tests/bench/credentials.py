"""A call to a remote server with a login, and with a key from a file, beside one with a key that cannot change."""
import contextlib
import subprocess

from harness.oauth import BROWSER, Issuer
from harness.site import CACHE

CALLS, PORT = 5000, 8444  # The benchmarks have a network of their own.
URL = f"http://127.0.0.1:{PORT}/mcp"
# It takes any token, and does as little as it can, so that Cordon's share of a call is as large as it can be.
SERVER = f"""
const metadata = {{resource: "{URL}", authorization_servers: [process.argv[1]]}};
const results = {{"server/discover": {{supportedVersions: ["2026-07-28"], capabilities: {{tools: {{}}}}}},
                 "tools/list": {{tools: [{{name: "echo", inputSchema: {{type: "object"}}}}]}}}};
require("http").createServer((request, reply) => {{
  let body = "";
  request.on("data", piece => body += piece).on("end", () => {{
    reply.setHeader("Content-Type", "application/json");
    if (!body) return reply.end(JSON.stringify(metadata));
    const {{id, method, params}} = JSON.parse(body);
    const result = results[method] ?? {{content: [{{type: "text", text: JSON.stringify(params.arguments ?? "")}}]}};
    reply.end(JSON.stringify({{jsonrpc: "2.0", id, result}}));
  }});
}}).listen({PORT}, "127.0.0.1", () => console.log());
"""
KEY = "key-0123456789abcdef0123456789ab"
KINDS = {"fixed": {"headers": {"Authorization": {"env": "KEY", "prefix": "Bearer "}}},
         "file": {"headers": {"Authorization": {"file": "key", "prefix": "Bearer "}}},
         "oauth": {"oauth": True}}


def measure(new_site, in_turns, row):
    def contender(keys):
        site = new_site("frames", "echo", CALLS)
        site.config["servers"] = {"main": {"url": URL, **keys}}
        site.write("key", KEY)
        site.write("browser", BROWSER).chmod(0o755)
        site.env.update(KEY=KEY, BROWSER="./browser")
        assert "oauth" not in keys or site.cordon("login", site.save(), "main").returncode == 0

        def once():
            done = site.cordon("run", site.save(), "--input", site.write("input", "{}"))
            assert done.returncode == 0 and " 0 denied" in done.stderr and "failed" not in done.stderr, done.stderr
            return [int(done.stderr.split()[0]) / 1000]
        return once

    with contextlib.closing(Issuer()) as issuer, subprocess.Popen(
            [CACHE / "node22/bin/node", "-e", SERVER, issuer.url], stdout=subprocess.PIPE) as server:
        try:
            server.stdout.readline()
            times = in_turns(7, **{name: contender(keys) for name, keys in KINDS.items()})
        finally:
            server.kill()
    row("1 KiB call to a URL with OAuth, p50", times["oauth"][0], "a key from a variable", times["fixed"][0], "µs")
    row("The same with a key from a file", times["file"][0], "a key from a variable", times["fixed"][0], "µs")
