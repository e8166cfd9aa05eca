"""A confidential project whose registries are public sinks with `packages`, and a person who answers its questions."""
import io
import json
import re
import time
import zipfile
from urllib.parse import unquote

from harness.approvals import decide
from harness.registries import Registries, go_root, npm_package, program, sha256, tarball, zipped

KINDS = {"npm": "npm", "pypi": "pypi", "pypi-files": "pypi-files", "crates": "cargo", "crates-files": "cargo-files",
         "go": "go", "go-files": "go-files"}
GO = f"GOFLAGS='-modcacherw -mod=mod' GOROOT={go_root()} {go_root()}/bin/go"
NPM = f"node {program('npm')} --loglevel=error"
PIP = "python3 -m pip install -q --target ~/lib"
# For each client: how a new package is added, its one question, how the lock file is written, and how it is installed.
CLIENTS = {
    "npm": (f"echo {{}} > package.json; {NPM} install @s/bar >&2", "GET /@s%2Fbar", f"{NPM} ci >&2",
            "node -p 'require(\"@s/bar\")'"),
    "pip": (f"{PIP} Outer_Part >&2; python3 -m pip freeze --path ~/lib > requirements.txt", "GET /outer-part/",
            f"{PIP} -r requirements.txt >&2", "PYTHONPATH=~/lib python3 -c 'import outer; print(outer.VALUE)'"),
    "cargo": ("cargo init -q --vcs none --name app; echo 'Outer = \"1\"' >> Cargo.toml; cargo fetch >&2",
              "GET /ou/te/outer", "cargo fetch --locked >&2", "cat ~/.cargo/registry/src/*/answer-1.0.0/src/lib.rs"),
    "go": (f"printf 'module m\\ngo 1.19\\n' > go.mod; {GO} get code.example/Team/outer >&2",
           "GET /code.example/!team/outer/@v/list", f"{GO} mod download all >&2",
           "cat ~/go/pkg/mod/*/*/answer@v1.0.0/answer.go"),
}


def wheel_of(name, files, needs):
    folder = f"{name}-1.0.dist-info/"
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n" + "".join(f"Requires-Dist: {n}\n" for n in needs)
    packed = io.BytesIO()
    tags = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, content in {**files, folder + "METADATA": metadata, folder + "RECORD": "",
                              folder + "WHEEL": tags}.items():
            archive.writestr(path, content)
    return packed.getvalue()


class Shop(Registries):
    """Each registry has a package that depends on another."""

    def __init__(self, layout, folder):
        super().__init__(layout, folder)
        wheel = wheel_of("outer_part", {"outer.py": "from answer import VALUE"}, ["Answer (>=1)"])
        url = f"{self.url['pypi-files']}/ef/outer_part-1.0-py3-none-any.whl"
        link = url if layout == "public" else "../../packages" + url.removeprefix(self.url["pypi-files"])
        self.add(f"{self.url['pypi']}/outer-part/", f'<!DOCTYPE html><a href="{link}">a</a>', "text/html")
        self.add(url, wheel)

        crate = tarball("Outer-1.0.0", {"src/lib.rs": "", "Cargo.toml": '[package]\nname = "Outer"\nversion = "1.0.0"\n'
                                        '[dependencies]\nother = {package = "answer", version = "1"}\n'})
        need = {"req": "^1", "features": [], "optional": False, "default_features": True, "target": None}
        needs = [{**need, "name": "other", "package": "answer", "kind": "normal"},
                 {**need, "name": "tool", "kind": "dev"}]
        self.add(f"{self.url['crates']}/ou/te/outer", json.dumps(
            {"name": "Outer", "vers": "1.0.0", "deps": needs, "cksum": sha256(crate), "features": {}}), "text/plain")
        self.add(f"{self.url['crates-files']}/Outer/1.0.0/download", crate)

        module, base = "code.example/Team/outer", self.url["go"] + "/code.example/!team/outer/@v"
        manifest = f"module {module}\n\nrequire (\n\tcode.example/Team/answer v1.0.0 // indirect\n)\n"
        self.add(f"{base}/list", "v1.0.0\n", "text/plain")
        self.add(f"{base}/v1.0.0.info", '{"Version": "v1.0.0"}', "application/json")
        self.add(f"{base}/v1.0.0.mod", manifest, "text/plain")
        self.add(f"{base}/v1.0.0.zip", zipped({f"{module}@v1.0.0/go.mod": manifest, f"{module}@v1.0.0/outer.go":
                                               'package outer\n\nimport _ "code.example/Team/answer"\n'}))

    def add_git(self):
        return ""

    def add_npm_package(self, name, needs):
        url = f"{self.url['npm']}/{name}/-/{name}-1.0.0.tgz"
        listing, packed = npm_package(name, {"index.js": ""}, needs, url)
        self.add(f"{self.url['npm']}/{name}", listing, "application/json")
        self.add(url, packed)

    def add_source_archive(self, name, needs):
        url = f"{self.url['pypi-files']}/gh/{name}-1.0.tar.gz"
        self.add(f"{self.url['pypi']}/{name}/", f"<a href='{url}#md5=0'>a</a>", "text/html")
        text = "Metadata-Version: 2.2\n" + "".join(f"Requires-Dist: {each}\n" for each in needs)
        self.add(url, tarball(f"{name}-1.0", {"PKG-INFO": text}))
        return url

    def add_sinks(self, site, internet):
        site.config["approvals"] = {"ceiling": "confidential"}
        site.config["limits"]["duration"] = "5m"
        site.env["TOKEN"] = "tok-0123456789abcdef"
        for alias, kind in KINDS.items():
            if self.layout == "public" or alias != "go-files":
                login = {} if self.layout == "public" else {"headers": {"Authorization": {"env": "TOKEN"}}}
                internet.sink(site, alias, self.url[alias], None, ceiling="public", packages=kind, **login)
                del site.config["http"][alias]["allow"]


def answer_all(site, run, verb):
    """Decides each call that waits until the run ends, and returns their targets."""
    asked = []
    while run.child.poll() is None:
        for call in json.loads(site.cordon("pending", "--json").stdout or "[]"):
            asked.append(call["target"])
            decide(site, call, verb)
        time.sleep(0.1)
    assert run.wait().code == 0, run.stderr
    return asked


def all_that_arrived(internet):
    return re.sub(r"\s+", " ", unquote(" ".join(f"{each.path} {each.headers}" for each in internet.requests))).lower()
