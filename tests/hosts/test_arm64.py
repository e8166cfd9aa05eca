"""A cross build for arm64, and its demo on Debian's arm64 kernel under QEMU."""
import re
import shutil
import subprocess
from pathlib import Path

from harness.site import CACHE, ROOT

SYSTEM, BUILD = CACHE / "hosts/arm64", CACHE / "hosts/arm64-build"
CROSS_FILE = f"""
[binaries]
cpp = ['aarch64-linux-gnu-g++', '--sysroot={SYSTEM}']
ar = 'aarch64-linux-gnu-ar'
strip = 'aarch64-linux-gnu-strip'
pkgconfig = 'pkg-config'
exe_wrapper = ['qemu-aarch64', '-L', '{SYSTEM}']
[properties]
sys_root = '{SYSTEM}'
pkg_config_libdir = ['{SYSTEM}/usr/lib/aarch64-linux-gnu/pkgconfig', '{SYSTEM}/usr/lib/pkgconfig',
                     '{SYSTEM}/usr/share/pkgconfig']
boost_includedir = '{SYSTEM}/usr/include'
boost_librarydir = '{SYSTEM}/usr/lib/aarch64-linux-gnu'
[host_machine]
system = 'linux'
cpu_family = 'aarch64'
cpu = 'aarch64'
endian = 'little'
"""


def run(*command, **options):
    subprocess.run(command, check=True, stdin=subprocess.DEVNULL, **options)


def configure():
    if not (BUILD / "build.ninja").exists():
        BUILD.with_suffix(".ini").write_text(CROSS_FILE)
        run("meson", "setup", "--prefix=/usr", "--cross-file", BUILD.with_suffix(".ini"), BUILD, ROOT)


def boot(folder):
    """Adds the system to `folder`/root, and returns what the guest printed."""
    root = folder / "root"
    unused = shutil.ignore_patterns("include", "share", "boot", "modules", "perl*", "gconv", "gcc", "*.a")
    shutil.copytree(SYSTEM, root, symlinks=True, ignore=unused, dirs_exist_ok=True)
    shutil.copy(next(SYSTEM.glob("usr/lib/modules/*/kernel/fs/overlayfs/overlay.ko")), root)
    shutil.copy(Path(__file__).parent / "guest/arm64", root / "init")
    (root / "usr/bin/sh").unlink(missing_ok=True)
    (root / "usr/bin/sh").symlink_to("busybox")
    run("sh", "-c", "chmod -R a+rX . && find . | cpio --quiet -o -H newc >../initramfs", cwd=root)
    # The guest's clock counts its instructions, so a busy host cannot make it miss a heartbeat.
    run("qemu-system-aarch64", "-machine", "virt", "-cpu", "cortex-a72", "-accel", "tcg", "-m", "1536",
        "-icount", "shift=0,sleep=off", "-nodefaults", "-nic", "none", "-display", "none", "-no-reboot",
        "-serial", "file:console",
        "-kernel", next(SYSTEM.glob("boot/vmlinuz-*")), "-initrd", "initramfs",
        "-append", "console=ttyAMA0 quiet panic=-1 mitigations=off cryptomgr.notests", cwd=folder, timeout=1800)
    shutil.rmtree(root)
    (folder / "initramfs").unlink()
    return (folder / "console").read_text()


def test_the_demo_runs_on_arm64(tmp_path):
    configure()
    run("ninja", "-C", BUILD, "--quiet", "-k0", "cordon")
    run("meson", "install", "-C", BUILD, "--no-rebuild", "--quiet", "--strip", "--destdir", tmp_path / "root")
    shown = boot(tmp_path)
    assert "demo on aarch64: exit 0" in shown, shown
    assert re.search(r"lookup +allowed +the tool received the record", shown), shown
    assert re.search(r"publish +denied: sink_ceiling +the tool received nothing", shown), shown
    assert re.search(r"TCP connection +LEAKED +nothing", shown), shown
