"""The real engines that Cordon refuses. Each is named at once."""
import contextlib
import subprocess

from harness.docker import Daemon
from harness.site import CACHE, wait_until

HOSTS = CACHE / "hosts"


def refusal(site):
    run = site.run()
    assert (run.code, run.stdout) == (3, "") and len(run.stderr) < 400, run.stderr
    return run.stderr


def test_gvisor(site):
    runtimes = {"default-runtime": "safe", "runtimes": {"safe": {"path": str(HOSTS / "gvisor/usr/bin/runsc")}}}
    with contextlib.closing(Daemon(**runtimes)) as daemon:
        assert "default runtime is gVisor" in refusal(site.use_docker(daemon))


def test_userns_remap(site):
    ranges = site.write("ranges", "nobody:400000:65536\nnogroup:400000:65536\n")
    prepare = f'mount --bind "{ranges}" /etc/subuid && mount --bind "{ranges}" /etc/subgid'
    with contextlib.closing(Daemon(prepare, **{"userns-remap": "nobody:nogroup"})) as daemon:
        assert "userns-remap" in refusal(site.use_docker(daemon))


def test_podman(site):
    root, socket = HOSTS / "podman", site.folder / "podman.sock"
    private = 'for folder in /run /var/lib /dev/shm; do mount -t tmpfs none $folder || exit; done; exec "$@"'
    with subprocess.Popen(
            ["unshare", "--mount", "--net", "--pid", "--mount-proc", "--kill-child", "sh", "-c", private, "sh",
             root / "usr/bin/podman", "--conmon", root / "usr/bin/conmon", "--storage-driver=vfs",
             "--cgroup-manager=cgroupfs", "--events-backend=none", "system", "service", "--time=0", f"unix://{socket}"],
            env={"PATH": "/usr/sbin:/usr/bin", "LD_LIBRARY_PATH": root / "usr/lib/x86_64-linux-gnu"}) as service:
        try:
            wait_until(socket.exists, 90)
            site.config["sandbox"] = {"runtime": "docker", "image": "sha256:" + "0" * 64, "socket": socket}
            assert "is Podman" in refusal(site)
        finally:
            service.kill()
