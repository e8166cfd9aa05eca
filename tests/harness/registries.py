"""Package registries and a git host, laid out as the public ones, Nexus and Artifactory are, and their real clients."""
import base64
import contextlib
import gzip
import hashlib
import io
import json
import os
import re
import shutil
import subprocess
import sysconfig
import tarfile
import tomllib
import zipfile
from pathlib import Path
from urllib.parse import unquote

from harness.docker import python_files, with_libraries
from harness.http_sink import Internet, shell
from harness.site import ROOT

NEXUS, ARTIFACTORY = "https://nexus.example:8443/repository", "https://acme.example/artifactory/api"
# For each layout, the URL of each sink in config/snippets/. The public ones are in the snippets themselves.
LAYOUTS = {
    "public": {"lfs": "https://objects.git.example"},
    "nexus": {"npm": f"{NEXUS}/npm", "pypi": f"{NEXUS}/pypi/simple", "pypi-files": f"{NEXUS}/pypi/packages",
              "crates": f"{NEXUS}/cargo", "crates-files": f"{NEXUS}/cargo/crates", "go": f"{NEXUS}/go",
              "lfs": f"{NEXUS}/lfs/info/lfs/objects"},
    "artifactory": {"npm": f"{ARTIFACTORY}/npm/npm", "pypi": f"{ARTIFACTORY}/pypi/pypi/simple",
                    "pypi-files": f"{ARTIFACTORY}/pypi/pypi/packages", "crates": f"{ARTIFACTORY}/cargo/cargo/index",
                    "crates-files": f"{ARTIFACTORY}/cargo/cargo/v1/crates", "go": f"{ARTIFACTORY}/go/go",
                    "lfs": f"{ARTIFACTORY}/lfs/lfs/objects"},
}
REMOTE = "https://git.example/team/project"  # Without ".git", which git-lfs adds.
LARGE_FILE = bytes(range(256)) * 2000
COMMIT = "git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m"
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"


def program(name):
    return os.path.realpath(shutil.which(name, path=SYSTEM_PATH))


def tarball(folder, files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for path, text in files.items():
            entry = tarfile.TarInfo(f"{folder}/{path}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return gzip.compress(packed.getvalue(), mtime=0)


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)
    return packed.getvalue()


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def npm_package(name, files, needs, tarball_url):
    """Its listing and its tarball."""
    manifest = {"name": name, "version": "1.0.0", "dependencies": needs}
    packed = tarball("package", {"package.json": json.dumps(manifest), **files})
    integrity = "sha512-" + base64.b64encode(hashlib.sha512(packed).digest()).decode()
    manifest["dist"] = {"tarball": tarball_url, "integrity": integrity}
    return json.dumps({"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": manifest}}), packed


def serve_git(exchange, folder):
    path, _, query = exchange.path.partition("?")
    env = {"GIT_PROJECT_ROOT": folder, "GIT_HTTP_EXPORT_ALL": "1", "REMOTE_USER": "may-push", "PATH": SYSTEM_PATH,
           "PATH_INFO": path, "QUERY_STRING": query, "REQUEST_METHOD": exchange.command,
           "CONTENT_TYPE": exchange.headers.get("Content-Type", ""),
           **{"HTTP_" + name.upper().replace("-", "_"): value for name, value in exchange.headers.items()}}
    output = subprocess.run(["git", "http-backend"], input=exchange.body, env=env, capture_output=True).stdout
    head, _, body = output.partition(b"\r\n\r\n")
    fields = dict(line.split(": ", 1) for line in head.decode().splitlines())
    return exchange.reply(int(fields.get("Status", "200")[:3]), body, Content_Type=fields.get("Content-Type"))


class Registries:
    """`sinks` is the shipped snippets, with the layout's URLs. `serve` answers for all of their hosts."""

    def __init__(self, layout, folder):
        self.layout, self.folder, self.files, self.redirects = layout, folder, {}, {}
        self.sinks = {alias: table for snippet in sorted((ROOT / "config/snippets").glob("*.toml"))
                      for alias, table in tomllib.loads(snippet.read_text())["http"].items()}
        self.sinks["remote"] = {**self.sinks["repo"], "url": REMOTE}
        self.sinks["lfs"] = {"allow": ["GET /*", "POST /batch"], "ceiling": "public"}
        for alias, url in LAYOUTS[layout].items():
            self.sinks[alias]["url"] = url
        self.url = {alias: table["url"] for alias, table in self.sinks.items()}
        self.hosts = sorted({re.split("[/:]+", url)[1] for url in self.url.values()})
        self.commands = {"npm": self.add_npm(), "pip": self.add_pypi(), "cargo": self.add_crates(),
                         "go": self.add_go(), "git": self.add_git()}

    def add(self, url, content, kind="application/octet-stream"):
        self.files[url] = kind, content.encode() if isinstance(content, str) else content

    def if_mirror(self, text):
        return "" if self.layout == "public" else text

    def add_npm(self):
        for name, source, needs in (("@s/bar", "module.exports = require('inner') + 1", {"inner": "1"}),
                                    ("inner", "module.exports = 41", {})):
            file = name if self.layout == "artifactory" else name.split("/")[-1]
            url = f"{self.url['npm']}/{name}/-/{file}-1.0.0.tgz"
            listing, packed = npm_package(name, {"index.js": source}, needs, url)
            self.add(f"{self.url['npm']}/{name}", listing, "application/json")
            self.add(url, packed)
        registry = self.if_mirror(f"--registry {self.url['npm']}/")
        return f"""mkdir npm && cd npm && echo {{}} > package.json &&
            node {program("npm")} install {registry} --no-audit --no-update-notifier --loglevel=error @s/bar >&2 &&
            node -p 'require("@s/bar")' && cat package-lock.json"""

    def add_pypi(self):
        wheel = zipped({"answer.py": "VALUE = 42", **{"answer-1.0+cpu.dist-info/" + name: text for name, text in {
            "METADATA": "Metadata-Version: 2.1\nName: answer\nVersion: 1.0+cpu\n", "RECORD": "",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"}.items()}})
        folder = {"public": "ab/cd", "nexus": "answer/1.0", "artifactory": "packages/ab/cd"}[self.layout]
        path = f"/{folder}/answer-1.0%2Bcpu-py3-none-any.whl"
        link = (self.if_mirror("../../packages") or self.url["pypi-files"]) + path
        self.add(f"{self.url['pypi']}/answer/", f'<!DOCTYPE html><a href="{link}#sha256={sha256(wheel)}">a</a>',
                 "text/html")
        self.add(self.url["pypi-files"] + unquote(path), wheel)
        index = self.if_mirror(f"--index-url {self.url['pypi']}/")
        return f"""python3 -m pip install -q --disable-pip-version-check {index} --target lib --report r answer >&2 &&
            python3 -c 'import json, lib.answer as a; print(a.VALUE, json.load(open("r"))["install"])'"""

    def add_crates(self):
        crate = tarball("answer-1.0.0", {"Cargo.toml": '[package]\nname = "answer"\nversion = "1.0.0"\n',
                                         "src/lib.rs": "pub const VALUE: u8 = 42;\n"})
        self.add(f"{self.url['crates']}/config.json", json.dumps({"dl": self.url["crates-files"]}), "application/json")
        self.add(f"{self.url['crates']}/an/sw/answer", json.dumps(
            {"name": "answer", "vers": "1.0.0", "deps": [], "cksum": sha256(crate), "features": {}}), "text/plain")
        self.add(f"{self.url['crates-files']}/answer/1.0.0/download", crate)
        registry = self.if_mirror(f', registry-index = "sparse+{self.url["crates"]}/"')
        return f"""cargo new -q --vcs none app && cd app && echo 'answer = {{version = "1"{registry}}}' >> Cargo.toml &&
            cargo fetch >&2 && cat ~/.cargo/registry/src/*/answer-1.0.0/src/lib.rs Cargo.lock"""

    def add_go(self):
        module, base = "code.example/Team/answer", self.url["go"] + "/code.example/!team/answer/@v"
        packed = zipped({f"{module}@v1.0.0/go.mod": f"module {module}\n",
                         f"{module}@v1.0.0/answer.go": "package answer\n\nconst Value = 42\n"})
        self.add(f"{base}/list", "v1.0.0\n", "text/plain")
        self.add(f"{base}/v1.0.0.info", '{"Version": "v1.0.0"}', "application/json")
        self.add(f"{base}/v1.0.0.mod", f"module {module}\n", "text/plain")
        self.add(f"{base}/v1.0.0.zip", packed)
        if self.layout == "public":
            self.add(self.url["go-files"] + "/a:v1.0.0.zip", packed)
            self.redirects[f"{base}/v1.0.0.zip"] = self.url["go-files"] + "/a%3Av1.0.0.zip?Signature=x%2By%2F%3D"
        return f"""mkdir module && cd module && export GOSUMDB=off GOFLAGS=-modcacherw GOROOT={go_root()} \
            {self.if_mirror("GOPROXY=" + self.url["go"])} && printf 'module m\\ngo 1.19\\n' > go.mod &&
            $GOROOT/bin/go get {module} >&2 && cat ~/go/pkg/mod/*/*/answer@v1.0.0/answer.go go.mod go.sum"""

    def add_git(self):
        oid, work = sha256(LARGE_FILE), self.folder / "work"
        work.mkdir()
        (work / ".gitattributes").write_text("large filter=lfs -text\n")
        (work / "large").write_text(f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\n"
                                    f"size {len(LARGE_FILE)}\n")
        store = self.if_mirror(self.url["lfs"].removesuffix("/objects"))
        if store:
            (work / ".lfsconfig").write_text(f"[lfs]\nurl = {store}\n")
        subprocess.run(f"git init -q -b main && git add . && {COMMIT} one && git clone -q --bare . ../team/project.git",
                       shell=True, check=True, cwd=work, env={"PATH": SYSTEM_PATH, "GIT_CONFIG_NOSYSTEM": "1"})
        batch = {"objects": [{"oid": oid, "size": len(LARGE_FILE), "authenticated": True,
                              "actions": {"download": {"href": f"{self.url['lfs']}/{oid}?token=a%2Fb"}}}]}
        self.add((store or REMOTE + ".git/info/lfs") + "/objects/batch", json.dumps(batch),
                 "application/vnd.git-lfs+json")
        self.add(f"{self.url['lfs']}/{oid}", LARGE_FILE)
        return f"""git lfs install --skip-repo >&2 && git clone -q {REMOTE} >&2 && cd project &&
            sha256sum large && git remote get-url origin && curl -fsS {self.url['lfs']}/{oid} | sha256sum"""

    def serve(self, exchange):
        url = "https://" + exchange.headers["Host"] + unquote(exchange.path.partition("?")[0])
        if url in self.redirects:
            return exchange.reply(302, Location=self.redirects[url])
        if url.startswith(REMOTE + "/"):
            return serve_git(exchange, self.folder)
        kind, content = self.files.get(url, (None, b""))
        if kind and "octet" not in kind and "gzip" in exchange.headers.get("Accept-Encoding", ""):
            return exchange.reply(200, gzip.compress(content), Content_Type=kind, Content_Encoding="gzip")
        return exchange.reply(200 if kind else 404, content, Content_Type=kind)

    def add_sinks(self, site, internet):
        site.config["labels"]["input"] = "public"
        site.env["TOKEN"] = "tok-" + os.urandom(16).hex()
        for alias, table in self.sinks.items():
            login = self.layout != "public" and alias in LAYOUTS[self.layout]
            internet.sink(site, alias, **table, **{"headers": {"Authorization": {"env": "TOKEN"}}} if login else {})


def go_root():
    return Path(program("go")).parents[1]


def use_client_image(site):
    """Gives a site on Docker an image with all the clients."""
    if not hasattr(site.daemon, "client_image"):
        programs = [*(shutil.which(name, path=SYSTEM_PATH) for name in
                      "node cargo rustc git git-lfs curl mkdir sha256sum uname".split()), program("go"),
                    "/usr/lib/git-core/git", "/usr/lib/git-core/git-remote-https"]
        library = Path(sysconfig.get_path("stdlib"))
        modules = {file for file in with_libraries(*library.glob("lib-dynload/*.so")) if "lib-dynload" not in file}
        folders = [Path(program("npm")).parents[1], "/usr/lib/python3/dist-packages/pip", "/usr/share/git-core",
                   "/etc/ssl/certs/ca-certificates.crt", go_root() / "VERSION"]
        site.daemon.client_image = site.daemon.import_image(
            {*python_files(), *with_libraries(*programs), *modules, *map(str, folders)})
    site.config["sandbox"]["image"] = site.daemon.client_image


def check_clients(site, layout, folder):
    """Each client must print, of what it installed and of its lock file, just what it does without Cordon."""
    if site.daemon:
        use_client_image(site)
    site.config["limits"]["duration"] = "5m"
    registries = Registries(layout, folder)
    # What a client says as it works has times in it, so that is shown only if it fails.
    commands = [f"({command}) 2> log || cat log" for command in registries.commands.values()]
    with contextlib.closing(Internet(registries.hosts, registries.serve)) as internet:
        registries.add_sinks(site, internet)
        inside = dict(zip(registries.commands, (text for _, text in shell(site, *commands))))
    outside = Internet.shell_outside(registries.hosts, registries.serve, *commands)
    for (client, text), (_, expected) in zip(inside.items(), outside, strict=True):
        assert text == expected, f"{client} printed:\n{text}\nand outside:\n{expected}"
    assert inside["npm"].startswith("42\n") and f'"resolved": "{registries.url["npm"]}/@s/bar/-/' in inside["npm"]
    assert inside["pip"].startswith("42 ") and registries.url["pypi-files"] in inside["pip"]
    assert "= 42;" in inside["cargo"] and "checksum = " in inside["cargo"]
    assert "Value = 42" in inside["go"] and "v1.0.0 h1:" in inside["go"]
    assert inside["git"].count(sha256(LARGE_FILE)) == 2
    # The agent has no credential, and only the mirror gets it.
    assert all((each.headers["Authorization"] == site.env["TOKEN"]) == (
        layout != "public" and each.headers["Host"] != "git.example") for each in internet.requests)
    assert site.runs[-1].audit("denial") == site.runs[-1].audit("refusal") == []
