"""npm, pip and git inside the sandbox, through the shipped snippets and the plain URLs in CORDON_HTTP_*."""
import base64
import contextlib
import hashlib
import io
import json
import os
import subprocess
import tarfile
import tomllib
import zipfile

import pytest

from harness.http_sink import shell
from harness.remote import Listener
from harness.site import ROOT


@pytest.fixture
def serve():
    with contextlib.ExitStack() as stack:
        yield lambda: stack.enter_context(contextlib.closing(Listener()))


def use_snippet(site, name, **urls):
    site.config["http"] = tomllib.loads((ROOT / f"config/snippets/{name}.toml").read_text())["http"]
    for alias, table in site.config["http"].items():
        table["url"] = urls[alias.replace("-", "_")]
    site.config["labels"]["input"] = "public"


def serve_files(listener, files):
    def answer(exchange):
        kind, content = files.get(exchange.path, (None, b""))
        return exchange.reply(200 if kind else 404, content, Content_Type=kind)
    listener.intercept = answer


def test_npm_install(site, serve):
    registry, files = serve(), {}
    for name, source, needs in (("@team/outer", "module.exports = require('inner') + 1", {"inner": "1"}),
                                ("inner", "module.exports = 41", {})):
        manifest, packed = {"name": name, "version": "1.0.0", "dependencies": needs}, io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w:gz") as archive:
            for path, text in (("package.json", json.dumps(manifest)), ("index.js", source)):
                entry = tarfile.TarInfo("package/" + path)
                entry.size = len(text)
                archive.addfile(entry, io.BytesIO(text.encode()))
        path = f"/npm/{name}/-/{name.split('/')[-1]}-1.0.0.tgz"
        digest = base64.b64encode(hashlib.sha512(packed.getvalue()).digest()).decode()
        manifest["dist"] = {"tarball": registry.url + path, "integrity": "sha512-" + digest}
        listing = {"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": manifest}}
        files[path] = ("application/octet-stream", packed.getvalue())
        files["/npm/" + name.replace("/", "%2F")] = ("application/json", json.dumps(listing).encode())
    serve_files(registry, files)
    use_snippet(site, "npm", npm=registry.url + "/npm")
    installed, used = shell(site, 'npm install --registry "$CORDON_HTTP_NPM/" --no-audit @team/outer',
                            "node -p 'require(\"@team/outer\")'")
    assert installed[0] == 0 and used == [0, "42\n"], installed[1]
    assert set(files) <= {each.path for each in registry.requests}


def test_pip_install_with_files_on_a_second_host(site, serve):
    index, store, packed = serve(), serve(), io.BytesIO()
    with zipfile.ZipFile(packed, "w") as wheel:
        wheel.writestr("answer.py", "VALUE = 42")
        for name, text in (("METADATA", "Metadata-Version: 2.1\nName: answer\nVersion: 1.0+cpu\n"), ("RECORD", ""),
                           ("WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")):
            wheel.writestr("answer-1.0+cpu.dist-info/" + name, text)
    path = "/packages/ab/cd/answer-1.0%2Bcpu-py3-none-any.whl"
    link = f'<!DOCTYPE html><a href="{store.url}{path}#sha256={hashlib.sha256(packed.getvalue()).hexdigest()}">a</a>'
    serve_files(index, {"/simple/answer/": ("text/html", link.encode())})
    serve_files(store, {path: ("application/octet-stream", packed.getvalue())})
    use_snippet(site, "python", pypi=index.url + "/simple", pypi_files=store.url + "/packages")
    installed, used = shell(site, 'python3 -m pip install --index-url "$CORDON_HTTP_PYPI/" --target lib answer',
                            "PYTHONPATH=lib python3 -c 'import answer; print(answer.VALUE)'")
    assert installed[0] == 0 and used == [0, "42\n"], installed[1]


def test_git_clones_and_cannot_push(site, serve):
    remote, repository = serve(), site.folder / "project.git"
    commit = "git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m"
    # With many branches to ask for, git compresses its request.
    subprocess.run(f"""git init -q -b main work && cd work && echo hello > file && git add file
                       for n in $(seq 30); do {commit} $n && git branch b$n; done
                       git clone -q --bare . ../project.git""", shell=True, check=True, cwd=site.folder)

    def backend(exchange):
        path, _, query = exchange.path.partition("?")
        env = {"GIT_PROJECT_ROOT": site.folder, "GIT_HTTP_EXPORT_ALL": "1", "REMOTE_USER": "may-push",
               "PATH": os.environ["PATH"], "PATH_INFO": path, "QUERY_STRING": query, "REQUEST_METHOD": exchange.command,
               "CONTENT_TYPE": exchange.headers.get("Content-Type", ""),
               **{"HTTP_" + name.upper().replace("-", "_"): value for name, value in exchange.headers.items()}}
        output = subprocess.run(["git", "http-backend"], input=exchange.body, env=env, capture_output=True).stdout
        head, _, body = output.partition(b"\r\n\r\n")
        fields = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return exchange.reply(int(fields.get("Status", "200")[:3]), body, Content_Type=fields.get("Content-Type"))

    def branches():
        return subprocess.check_output(["git", "-C", repository, "branch"], text=True)

    remote.intercept = backend
    use_snippet(site, "git", repo=remote.url + "/project.git")
    steps = ['git clone -q "$CORDON_HTTP_REPO" project && cat project/file',
             f"cd project && {commit} mine && git push origin HEAD:leak"]
    cloned, pushed = shell(site, *steps)
    assert cloned == [0, "hello\n"] and pushed[0] != 0 and "403" in pushed[1]
    assert "leak" not in branches() and not any("receive" in each.path for each in remote.requests)
    assert any(each.headers["Content-Encoding"] == "gzip" for each in remote.requests)
    assert [row["reason"] for row in site.runs[0].audit("denial")] == ["http_rule"]

    site.config["http"]["repo"]["allow"] += ["GET /info/refs", "POST /git-receive-pack"]
    assert shell(site, *steps)[1][0] == 0 and "leak" in branches(), "only the rules stood in the way"
