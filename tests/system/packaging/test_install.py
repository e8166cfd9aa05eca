"""What an operator gets: the installed tree, the Debian package, the hardening, the unit and the profile."""
import json
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness.site import BUILD, CACHE, FOUR, ROOT

PACKAGING = ROOT / "config/packaging"
UNIT = PACKAGING / "cordon@.service"
PROGRAMS = sorted(f"cordon-{name}" for name in FOUR)


def output(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=900, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def check_tree(prefix, files):
    assert sorted(path.name for path in files if path.parent == prefix / "bin") == ["cordon", *PROGRAMS]
    assert os.readlink(prefix / "bin/cordon") == "cordon-inspector"
    plain = [path for path in files if path.is_file() and not path.is_symlink()]
    assert sorted(path.name for path in plain if path.read_bytes()[:4] == b"\x7fELF") == PROGRAMS
    assert [path for path in plain if path.stat().st_mode & 0o6026 != 0o004] == []
    for pattern in ("share/cordon/presets/minimal.toml", "share/cordon/scope/order_create.toml",
                    "share/cordon/cordon.schema.json", "share/cordon/cordon.apparmor",
                    "share/doc/cordon/docs/SECURITY.md", "share/doc/cordon/README.md",
                    "share/man/man1/cordon.1*", "share/man/man5/cordon.toml.5*", "lib/systemd/system/cordon@.service",
                    "share/bash-completion/completions/cordon", "share/zsh/*/_cordon",
                    "share/fish/vendor_completions.d/cordon.fish"):
        assert any(path.match(pattern) for path in plain), pattern


def check_demo(prefix, *wrapper):
    shown = output(*wrapper, prefix / "share/cordon/demo/run", cwd="/", env={"PATH": "/usr/bin:/bin"})
    assert re.search(r"lookup +allowed +the tool received the record", shown), shown
    assert re.search(r"publish +denied: sink_ceiling +the tool received nothing", shown), shown
    assert re.search(r"TCP connection +LEAKED +nothing", shown), shown


@pytest.fixture(scope="module")
def folder():
    with tempfile.TemporaryDirectory(prefix="cordon-install-") as name:
        os.chmod(name, 0o755)
        yield Path(name)


def install(source, prefix):
    """A real `meson install`. Its build folder is lent the executables, in which no prefix is compiled."""
    build = prefix.with_suffix(".build")
    output("meson", "setup", "--prefix", prefix, build, source)
    output("ninja", "-n", "-C", build)  # Every source is there.
    for name in PROGRAMS:
        shutil.copy(BUILD / name, build)
    output("meson", "install", "--no-rebuild", "-C", build)
    shutil.rmtree(build)
    return prefix


@pytest.fixture(scope="module")
def prefix(folder):
    return install(ROOT, folder / "a prefix")


def test_a_prefix_with_a_space_works_outside_the_checkout(prefix):
    check_tree(prefix, list(prefix.rglob("*")))
    check_demo(prefix)


def test_a_clone_from_a_git_url_installs_and_is_not_needed_afterwards(folder):
    if not (ROOT / ".git").exists():
        pytest.skip("this tree is not a git checkout")
    output("git", "clone", "--quiet", "--depth=1", ROOT.as_uri(), folder / "a clone")
    prefix = install(folder / "a clone", folder / "from a clone")
    shutil.rmtree(folder / "a clone")
    check_tree(prefix, list(prefix.rglob("*")))
    check_demo(prefix)


def test_the_package_installs_runs_the_demo_and_is_purged(tmp_path):
    if not shutil.which("dpkg"):
        pytest.skip("this host has no dpkg")
    known = subprocess.run(["dpkg-query", "-W", "-f", "${db:Status-Status}", "cordon"], capture_output=True, text=True)
    if known.stdout not in ("", "not-installed") or os.path.lexists("/usr/bin/cordon"):
        pytest.skip("this host already has Cordon installed, and a test must not replace it")
    package = output(PACKAGING / "build-deb", tmp_path / "a folder", env={**os.environ, "CORDON_BUILD": BUILD}).strip()
    depends = {entry.split()[0] for entry in output("dpkg-deb", "-f", package, "Depends").split(",")}
    assert depends >= {"bubblewrap", "libc6", "libseccomp2", "libsqlite3-0"}
    try:
        # Slim images tell dpkg to drop manuals.
        output("dpkg", "--path-include=/usr/share/*", "--install", package)
        files = [Path(line) for line in output("dpkg", "--listfiles", "cordon").splitlines()]
        check_tree(Path("/usr"), files)
        assert output("dpkg", "--verify", "cordon") == ""
        check_demo(Path("/usr"))
    finally:
        output("dpkg", "--purge", "cordon")
    assert [path for path in files if "cordon" in str(path) and os.path.lexists(path)] == []


@pytest.mark.parametrize("name", PROGRAMS)
def test_each_executable_is_hardened(name):
    elf = output("readelf", "--wide", "--program-headers", "--dynamic", "--dyn-syms", BUILD / name)
    assert re.search(r"\(FLAGS_1\).* NOW PIE", elf) and "GNU_RELRO" in elf and "TEXTREL" not in elf
    assert re.search(r"GNU_STACK.* RW  ", elf) and " RWE " not in elf and "PATH)" not in elf
    assert "__stack_chk_fail" in elf


def test_the_standard_libraries_are_fortified_and_asserting():
    # An executable shows a check only if it has a call that needs one, so each source's flags are read too.
    symbols = output("readelf", "--wide", "--dyn-syms", BUILD / "cordon-inspector", BUILD / "cordon-gatewayd")
    assert re.search(r" __\w+_chk@", symbols) and "__glibcxx_assert_fail" in symbols
    product = [entry for entry in json.loads((BUILD / "compile_commands.json").read_text())
               if not entry["output"].startswith("tests/")]
    assert product
    for entry in product:
        flags = shlex.split(entry["command"])
        assert {"-O2", "-D_GLIBCXX_ASSERTIONS", "-fstack-protector-strong"} <= set(flags), entry["file"]
        assert [flag for flag in flags if "_FORTIFY_SOURCE" in flag][-1] == "-D_FORTIFY_SOURCE=3", entry["file"]


def test_systemd_accepts_the_unit(prefix):
    # In a mount namespace of its own, the prefix stands where systemd looks.
    script = 'mount --bind "$0" /usr/local && systemd-analyze verify --man=no "$@" 2>&1'
    assert output("unshare", "--mount", "sh", "-c", script, prefix, "cordon@example.service", "cordon-serve.socket",
                  "cordon-serve@0.service") == ""


def setting(name):
    return " ".join(re.findall(rf"^{name}=(.*)", UNIT.read_text(), re.M)).split()


def test_a_run_works_under_the_units_restrictions(prefix):
    """No systemd runs here, so its capability, core, mount and IPC settings are applied one by one."""
    capabilities = "".join(",+" + name[4:].lower() for name in setting("CapabilityBoundingSet"))
    # The demo writes only to its temporary folder.
    script = 'mount --bind /tmp /tmp && mount -o remount,bind,ro / && umask "$0" && exec "$@"'
    check_demo(prefix, "unshare", "--mount", "--ipc", "sh", "-c", script, *setting("UMask"),
               "prlimit", "--core=" + setting("LimitCORE")[0],
               "setpriv", "--no-new-privs", "--inh-caps=-all", "--bounding-set=-all" + capabilities)

    groups = [group.lstrip("~") for group in setting("SystemCallFilter")]
    forbidden = re.findall(r"^ +(\w+)$", output("systemd-analyze", "syscall-filter", *groups), re.M)
    sources = "".join(path.read_text() for folder in (*FOUR, "common") for path in (ROOT / folder).rglob("*.[ch]pp"))
    used = set(re.findall(r"(?:\bSYS_|allow\(SCMP_SYS\(|\W::)(\w+)", sources))
    assert {"clone3", "mount"} <= used and "reboot" in forbidden and used.intersection(forbidden) == set()


def test_apparmor_compiles_the_profile(tmp_path):
    root = CACHE / "apparmor"
    if not root.exists():
        pytest.skip("no AppArmor 4 parser; tests/packaging/install fetches one")
    libraries = next(root.glob("usr/lib/*/libc.so.6")).parent
    parser = [next(libraries.glob("ld-*.so*")), "--library-path", libraries, root / "usr/sbin/apparmor_parser",
              "--skip-kernel-load", "--skip-cache", "--config-file=/dev/null", "--base", root / "etc/apparmor.d",
              "--kernel-features", root / "etc/apparmor.d/abi/4.0", "--stdout"]
    compiled = subprocess.check_output([*parser, PACKAGING / "cordon.apparmor"])
    (tmp_path / "without").write_text((PACKAGING / "cordon.apparmor").read_text().replace("userns,", ""))
    assert b"cordon" in compiled and compiled != subprocess.check_output([*parser, tmp_path / "without"])
