"""Many small requests, and a real `npm ci`, at an https sink's own URL, beside the same client without Cordon."""
import contextlib
import json
import random
import subprocess
import tempfile
import time

from harness.http_sink import shell
from harness.registries import SYSTEM_PATH, npm_package, program
from harness.remote import Authority

REQUESTS, AT_ONCE, PACKAGES = 20_000, 16, 500
SERVER = """
const fs = require("fs"), [stem, folder] = process.argv.slice(1);
const files = new Map(fs.readdirSync(folder).map(name => ["/" + name, fs.readFileSync(`${folder}/${name}`)]));
require("https").createServer({key: fs.readFileSync(stem + ".key"), cert: fs.readFileSync(stem + ".pem")},
  (request, reply) => reply.end(files.get(request.url) ?? '{"id": 42, "name": "a customer"}')
).listen(+process.env.PORT, "127.0.0.1", () => console.log());
"""
PORT = 8443  # The benchmarks have a network of their own.
URL = f"https://127.0.0.1:{PORT}"
CLIENT = f"""
const https = require("https"), agent = new https.Agent({{keepAlive: true}}), began = performance.now();
const get = () => new Promise(done => https.get("{URL}/customer", {{agent}}, reply => {{
  if (reply.statusCode != 200) process.exit(1);
  reply.resume().on("end", done);
}}));
const work = async () => {{ for (let n = 0; n < {REQUESTS // AT_ONCE}; ++n) await get(); }};
Promise.all(Array.from({{length: {AT_ONCE}}}, work)).then(() => console.log((performance.now() - began) / 1000));
"""


def write_project(site):
    """Each package has ten files of 4 KiB."""
    words, lock = random.Random(1), {}
    for name in (f"package-{n}" for n in range(PACKAGES)):
        files = {f"{n}.js": "// " + words.randbytes(2048).hex() for n in range(10)}
        listing, packed = npm_package(name, files, {}, f"{URL}/{name}.tgz")
        site.write(f"registry/{name}.tgz", packed)
        integrity = json.loads(listing)["versions"]["1.0.0"]["dist"]["integrity"]
        lock[name] = {"version": "1.0.0", "resolved": f"{URL}/{name}.tgz", "integrity": integrity}
    root = {"dependencies": dict.fromkeys(lock, "1.0.0")}
    site.write("agent/package.json", json.dumps(root))
    site.write("agent/package-lock.json", json.dumps(
        {"lockfileVersion": 3, "packages": {"": root, **{"node_modules/" + name: lock[name] for name in lock}}}))


def measure(empty_site, in_turns, row):
    site = empty_site()
    site.env["TOKEN"] = "token-" + random.randbytes(16).hex()
    authority = Authority(site.folder, "ca")
    leaf = authority.make("leaf", "-CA", authority.file, "-CAkey", authority.file.with_suffix(".key"),
                          "-addext", "subjectAltName=IP:127.0.0.1")
    write_project(site)
    site.write("agent/client.js", CLIENT)
    site.config["limits"].update(calls=REQUESTS + 10, duration="10m")
    site.config["http"] = {"registry": {"url": URL, "allow": ["GET /*"], "ceiling": "confidential",
                                        "ca_file": authority.file, "headers": {"Authorization": {"env": "TOKEN"}}}}
    install = "cp {0}/package*.json . && npm ci --no-audit --no-update-notifier --silent"

    def outside(command):
        # In memory, as the sandbox's HOME is.
        with tempfile.TemporaryDirectory(dir="/dev/shm") as home:
            env = {"PATH": SYSTEM_PATH, "HOME": home, "NODE_EXTRA_CA_CERTS": authority.file,
                   "npm_config_globalconfig": "/dev/null"}
            began = time.perf_counter()
            printed = subprocess.check_output(command.format(f"'{site.folder}/agent'"), shell=True, cwd=home, env=env)
            return [float(printed or time.perf_counter() - began)]

    def inside(command, memory="1GiB"):
        site.config["limits"]["memory"] = memory
        [(code, printed)] = shell(site, command.format("/agent"))
        assert code == 0, printed
        return [float(printed or site.runs[-1].report["duration_ms"] / 1000)]

    with contextlib.ExitStack() as stack:
        server = stack.enter_context(subprocess.Popen(
            [program("node"), "-e", SERVER, leaf.with_suffix(""), site.folder / "registry"], env={"PORT": str(PORT)},
            stdout=subprocess.PIPE))
        stack.callback(server.kill)
        server.stdout.readline()
        small = "node {0}/client.js"
        times = in_turns(5, cordon=lambda: inside(small), direct=lambda: outside(small))
        row(f"{REQUESTS:,} small requests, {AT_ONCE} at once", times["cordon"][0], "direct", times["direct"][0], "s")
        # Node sizes its heap by the sandbox's memory, and collects garbage more often in a small one.
        times = in_turns(5, default=lambda: inside(install), roomy=lambda: inside(install, "16GiB"),
                         direct=lambda: outside(install))
        row(f"npm ci of {PACKAGES} packages, start to end", times["default"][0], "direct", times["direct"][0], "s")
        row("The same with 16 GiB of memory", times["roomy"][0], "direct", times["direct"][0], "s")
