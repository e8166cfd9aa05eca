"""A private Docker daemon, in a network namespace of its own, with an image made from this host's Python."""
import http.client
import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import quote

from harness.site import PYTHON, Process, wait_until

# What real images and daemons bring along, and no container of Cordon's may inherit or trip over.
IMAGE_SETTINGS = ["ENV FROM_IMAGE=1", "USER root", 'CMD ["from-image"]', "EXPOSE 80", "WORKDIR /usr",
                  'ENTRYPOINT ["from-image"]', 'HEALTHCHECK CMD ["/bin/cat"]']
DAEMON_SETTINGS = {"default-ulimits": {"nofile": {"Name": "nofile", "Soft": 1024, "Hard": 4096}}}


def with_libraries(*programs):
    listing = subprocess.run(["ldd", *programs], capture_output=True, text=True).stdout
    return {*map(str, programs), *(word for word in listing.split() if word[0] == "/" and word[-1] != ":")}


def python_files():
    library = Path(subprocess.check_output([PYTHON, "-c", "import os; print(os.__file__)"], text=True)).parent
    ffi = with_libraries(*library.glob("lib-dynload/_ctypes.*"), *library.glob("lib-dynload/_ssl.*"))
    programs = with_libraries(os.path.realpath(PYTHON), "/bin/sh", "/bin/sleep", "/bin/cat")
    return [PYTHON, str(library), *programs | {file for file in ffi if not file.startswith(str(library))}]


class Daemon:
    """CORDON_TEST_DOCKER names a root with another release's programs. `prepare` runs in the daemon's namespaces."""

    def __init__(self, prepare="true", **settings):
        self.folder = Path(tempfile.mkdtemp(prefix="cordon-docker-"))
        self.socket = self.folder / "docker.sock"
        path = "/usr/sbin:/usr/bin:/sbin:/bin"
        if other := os.environ.get("CORDON_TEST_DOCKER"):
            path = f"{other}/usr/sbin:{other}/usr/bin:{path}"
        self.version = subprocess.check_output(["dockerd", "--version"], env={"PATH": path}, text=True).split()[2]
        if self.version.startswith("20."):
            settings["deprecated-key-path"] = str(self.folder / "key.json")
        (self.folder / "daemon.json").write_text(json.dumps(DAEMON_SETTINGS | settings))
        self.folder.chmod(0o711)
        # A mount namespace too, so that the daemon's mounts end with it.
        with open(self.folder / "log", "w") as log:
            self.child = subprocess.Popen(
                ["unshare", "--net", "--mount", "sh", "-c", f'ip link set lo up && {prepare} && exec "$@"', "sh",
                 "dockerd", "--config-file", self.folder / "daemon.json", "--data-root", self.folder / "data",
                 "--exec-root", self.folder / "run", "--pidfile", self.folder / "pid", "-H", f"unix://{self.socket}",
                 "--bridge=none", "--iptables=false", "--ip-forward=false", "--ip-masq=false"],
                stdout=log, stderr=log, env={"PATH": path})
        self.process = Process(self.child.pid)
        wait_until(self.answers, 90)
        self.image = self.import_image(python_files(), "".join("&changes=" + quote(s) for s in IMAGE_SETTINGS))

    def answers(self):
        assert self.child.poll() is None, (self.folder / "log").read_text()
        try:
            return self.request("GET", "/_ping")[0] == 200
        except OSError:
            return False

    def request(self, method, path, body=None, headers=None):
        connection = http.client.HTTPConnection("docker")
        with socket.socket(socket.AF_UNIX) as connection.sock:
            connection.sock.connect(str(self.socket))
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            return response.status, response.read()

    def import_image(self, files, query="", at_top=()):
        """`query` adds Dockerfile instructions, such as "&changes=VOLUME+/data".

        `files` keep their paths, and those of `at_top` only their names. A file of the checkout belongs there, since
        the checkout may lie in /tmp, which a container's own /tmp hides.

        Every image gets an empty /var/tmp, which anyone could write to if the root were not read-only.
        """
        with subprocess.Popen(["tar", "-ch", "--hard-dereference", "--exclude=config-3*", "--exclude=test", "-C", "/",
                               *(str(file).lstrip("/") for file in files), "--no-recursion", "var/tmp",
                               *(word for file in at_top for word in ("-C", file.parent, file.name))],
                              stdout=subprocess.PIPE) as tar:
            _, answer = self.request("POST", "/images/create?fromSrc=-" + query, tar.stdout)
        return json.loads(answer.splitlines()[-1])["status"]

    def containers(self):
        return json.loads(self.request("GET", "/containers/json?all=1")[1])

    def describe(self, run):
        """What the daemon says of a live run's container."""
        [container] = [each for each in self.containers() if each["Labels"].get("cordon.run") == run.folder.name]
        return json.loads(self.request("GET", f"/containers/{container['Id']}/json")[1])

    def init_of(self, run):
        """The PID 1 of a live run's container."""
        return Process(self.describe(run)["State"]["Pid"])

    def close(self):
        self.process.send(signal.SIGCONT)
        for container in self.containers():
            self.request("DELETE", f"/containers/{container['Id']}?force=1")
        self.child.terminate()
        self.child.wait()
        shutil.rmtree(self.folder)
