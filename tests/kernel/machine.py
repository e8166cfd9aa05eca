"""Builds a guest around the built executables, boots it once, and unpacks what it recorded."""
import hashlib
import shutil
import subprocess
from pathlib import Path

from harness.docker import with_libraries
from harness.site import BUILD, CACHE, FOUR, to_toml

GUEST = Path(__file__).parent / "guest"
MEMORY, PROCESSES = 24 << 20, 16


def configurations():
    plain = {"agent": {"command": ["/bin/sh", "/agent/main"]}, "sandbox": {"read_only": {"/agent": "./agent"}},
             "limits": {"duration": "60s", "memory": f"{MEMORY >> 20}MiB", "processes": PROCESSES},
             "labels": {"input": "confidential"}, "result": {"ceiling": "confidential"}}
    server = {"command": ["/bin/sh", "server"], "measure": "server", "write": ["./data"],
              "sha256": hashlib.sha256((GUEST / "server").read_bytes()).hexdigest()}
    tool = {**plain, "servers": {"main": server},
            "tools": {"keep": {"server": "main", "ceiling": "confidential"},
                      "publish": {"server": "main", "name": "keep", "ceiling": "public"}}}
    return {"plain": plain, "tool": tool,
            "optional": {**plain, "sandbox": {**plain["sandbox"], "cgroup": "if-available"}},
            "workspace": {**plain, "sandbox": {**plain["sandbox"], "cgroup": "if-available"},
                          "workspace": {"path": "./data/project", "exclude": [".env"], "ceiling": "confidential"},
                          "home": {"ceiling": "confidential"}},
            "pinned": {**tool, "sandbox": {**plain["sandbox"], "piped_core_handler": "pin-limit"}}}


def lay_out(root, canary):
    def place(source, name):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, root / name)

    for name in ("bin", "lib", "lib64"):
        (root / "usr" / name).mkdir(parents=True)
        (root / name).symlink_to(f"usr/{name}")
    programs = [*(BUILD / f"cordon-{name}" for name in FOUR),
                *map(shutil.which, ("busybox", "bwrap", "git", "prlimit", "setfattr", "setpriv"))]
    for program in programs:
        place(program, f"usr/bin/{Path(program).name}")
    for library in with_libraries(*programs) - set(map(str, programs)):
        place(library, library.lstrip("/"))
    (root / "usr/bin/cordon").symlink_to("cordon-inspector")
    (root / "usr/bin/sh").symlink_to("busybox")
    place(CACHE / "kernel/overlay.ko", "overlay.ko")
    for source, name in (("init", "init"), ("scenarios", "scenarios"), ("handler", "handler"),
                         ("agent", "site/agent/main"), ("server", "site/server")):
        place(GUEST / source, name)
    (root / "site/canary").write_text(canary + "\n")
    for name, config in configurations().items():
        (root / f"site/{name}.toml").write_text(to_toml(config))


def boot(folder, canary):
    """Returns the folder of the guest's records."""
    root, out = folder / "root", folder / "out"
    lay_out(root, canary)
    subprocess.run("chmod -R a+rX . && find . | cpio --quiet -o -H newc -R 0:0 >../initramfs", shell=True, cwd=root,
                   check=True)
    # The guest's clock counts its instructions, so a busy host cannot make it miss a heartbeat.
    subprocess.run(
        ["qemu-system-x86_64", "-accel", "tcg", "-icount", "shift=0,sleep=off", "-m", "512", "-nodefaults",
         "-nic", "none", "-display", "none", "-no-reboot", "-serial", "file:console", "-serial", "file:records",
         "-kernel", CACHE / "kernel/vmlinuz", "-initrd", "initramfs",
         "-append", "console=ttyS0 quiet panic=-1 mitigations=off cryptomgr.notests"],
        cwd=folder, stdin=subprocess.DEVNULL, check=True, timeout=600)
    out.mkdir()
    unpacked = subprocess.run(["tar", "-xzmf", folder / "records", "-C", out])
    assert unpacked.returncode == 0 and any(out.iterdir()), (folder / "console").read_text()
    shutil.rmtree(root)
    (folder / "initramfs").unlink()
    return out
