"""Ordinary programs behave in a sandbox as they do outside."""
import ctypes
import errno
import json
import os
import shutil
import socket
import sqlite3
import stat
import subprocess

import pytest

from harness.site import FIXTURES, NOBODY, PYTHON

OWNER = 4242
JOBS = sorted(path.stem for path in (FIXTURES / "jobs").glob("*.sh"))


def in_agent(site, script, **options):
    """The output of a shell script."""
    site.agent("""
        import subprocess
        done = subprocess.run(["sh", "-ec", json.loads(first_line)], stdin=subprocess.DEVNULL, capture_output=True,
                              text=True, cwd="/tmp")
        result(code=done.returncode, out=done.stdout, err=done.stderr)""")
    done = site.run(script, **options).result
    assert done["code"] == 0, done["err"]
    return done["out"]


def in_server(site, code, **options):
    site.tool("run")
    [reply] = site.replies(("run", {"code": code}), **options)
    assert reply["allowed"], reply
    return json.loads(reply["response"])


@pytest.mark.parametrize("job", JOBS)
def test_a_real_job_gives_the_same_output_inside_and_outside(make_site, job):
    site = make_site(NOBODY if JOBS.index(job) % 2 else None)  # Root and rootless take turns.
    script = (FIXTURES / f"jobs/{job}.sh").read_text()
    outside = subprocess.run(["sh", "-ec", script], cwd=site.folder / "data", user=NOBODY, group=NOBODY,
                             extra_groups=[], stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=120,
                             env={"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": str(site.folder / "data")})
    assert outside.returncode == 0 and outside.stdout, outside.stderr
    site.config["limits"]["duration"] = "120s"
    assert in_agent(site, script) == outside.stdout


def test_java_and_node_see_the_memory_limit(site):
    site.config["limits"]["memory"] = "256MiB"
    heap, seen_by_node = map(int, in_agent(site, """
        cat > Hold.java <<EOF
        class Hold { public static void main(String[] none) {
            byte[][] held = new byte[20][];
            for (int i = 0; i < 1000; i++) held[i % 20] = new byte[1 << 20];
            System.out.println(Runtime.getRuntime().maxMemory());
        }}\nEOF
        java Hold.java
        node -p 'process.constrainedMemory()'""").split())
    assert heap <= 128 << 20 and seen_by_node == 256 << 20


def test_no_other_cgroup_and_no_host_secret_is_shown(site):
    listing = in_agent(site, "find /etc /sys /var ! -type l").splitlines()
    groups = [path for path in listing if path.endswith("/cgroup.procs")]
    assert groups and all(path.count("/") <= 5 for path in groups)
    assert set(in_agent(site, "cat " + " ".join(groups)).split()) <= set(map(str, range(10)))
    assert not [path for path in listing if path.startswith(("/etc/ssl/private", "/etc/maven/settings", "/sys/class",
                                                             "/var/log", "/etc/shadow", "/etc/machine-id"))]


UNIX_SOCKETS = """if True:
    import socket

    def reach(address, listen):
        try:
            with socket.socket(socket.AF_UNIX) as listener, socket.socket(socket.AF_UNIX) as client:
                if listen:
                    listener.bind(address)
                    listener.listen()
                client.connect(address)
        except OSError:
            return False
        return True

    answer = {"own": [reach(address, True) for address in ("/tmp/own", "data/own", "\\0own-" + name)],
              "host": [reach(address, False) for address in ("data/host", "\\0" + name)]}"""


@pytest.mark.parametrize("mutate, own, host", [
    (None, True, False), (["old_landlock"], False, False), (["socket_scope"], True, True)],
    ids=["this kernel", "old Landlock", "without the scope"])
def test_a_server_with_write_and_network_reaches_its_own_unix_sockets_only(any_site, mutate, own, host):
    site = any_site
    if mutate is None and ctypes.CDLL(None).syscall(444, 0, 0, 1) < 9:
        own = False  # This kernel's Landlock cannot tell them apart, so the server has none.
    site.server(network=True)
    with socket.socket(socket.AF_UNIX) as named, socket.socket(socket.AF_UNIX) as abstract:
        for listener, address in ((named, str(site.folder / "data/host")), (abstract, "\0" + site.canary)):
            listener.bind(address)
            listener.listen()
        (site.folder / "data/host").chmod(0o777)
        answer = in_server(site, f"name = {site.canary!r}\n{UNIX_SOCKETS}", mutate=mutate)
    assert answer == {"own": [own] * 3, "host": [host] * 2}


def give_away(folder, owner):
    for path in [folder, *folder.rglob("*")]:
        os.chown(path, owner, owner)
        path.chmod(0o700 if path.is_dir() else 0o600)


@pytest.mark.parametrize("owner", [0, OWNER])
def test_under_root_a_grant_is_read_as_its_owner_would(site, owner):
    site.write("project/data.txt", "private\n")
    subprocess.run("git init -q && git add . && git -c user.name=a -c user.email=a@b commit -qm first", shell=True,
                   cwd=site.folder / "project", check=True)
    give_away(site.folder / "project", owner)
    give_away(site.write("keep/one.txt", "alone\n").parent, owner)
    site.config["sandbox"]["read_only"].update({"/project": "./project", "/one.txt": "./keep/one.txt"})
    assert in_agent(site, "cd /project; git log --format=%s; cat data.txt /one.txt") == "first\nprivate\nalone\n"


def test_a_grant_of_etc_does_not_unlock_its_secrets(site):
    site.config["sandbox"]["read_only"]["/host-etc"] = "/etc"
    assert in_agent(site, "test -r /host-etc/passwd; test -e /host-etc/shadow; test -r /host-etc/shadow || echo no")


SET_ID = """if True:
    import os

    def error(action, *arguments):
        try:
            action(*arguments)
        except OSError as failure:
            return failure.errno

    open("data/plain", "w").close()
    answer = [error(os.chmod, "data/plain", 0o4755), error(os.fchmod, os.open("data/plain", 0), 0o2755),
              error(os.open, "data/opened", os.O_CREAT, 0o4755), error(os.mknod, "data/node", 0o104755),
              error(os.open, "data", os.O_TMPFILE | os.O_RDWR, 0o2755)]"""


@pytest.mark.parametrize("owner", [0, OWNER])
def test_what_a_server_writes_is_the_folders_owners_and_never_set_id(site, owner):
    data = site.folder / "data"
    give_away(data, owner)
    assert in_server(site, SET_ID) == [errno.EPERM] * 5
    assert {(path.stat().st_uid, path.stat().st_gid) for path in data.iterdir()} == {(owner, owner)}
    assert not any(path.stat().st_mode & (stat.S_ISUID | stat.S_ISGID) for path in data.iterdir())
    assert in_server(site, SET_ID, mutate=["set_id"]) == [None] * 5


def test_a_folder_that_is_open_to_the_server_keeps_its_uid(site):
    in_server(site, "answer = 0")
    assert (site.folder / "data/main.jsonl").stat().st_uid == 60810


def test_copy2_of_a_file_with_an_xattr(any_site):
    os.setxattr(any_site.write("agent/marked.txt", "text"), "user.origin", b"download")
    assert in_agent(any_site, f"""{PYTHON} -c 'import shutil; shutil.copy2("/agent/marked.txt", "copy")'
                                  cp -a /agent/marked.txt second; cat copy second""") == "texttext"


def test_both_documented_ways_open_a_sqlite_file_in_wal_mode(site):
    with sqlite3.connect(site.folder / "agent/data.db") as database:
        database.executescript("pragma journal_mode=wal; create table t(x); insert into t values (7)")
    database.close()
    site.agent("""
        import shutil, sqlite3
        shutil.copy("/agent/data.db", "/tmp")
        result(rows=[sqlite3.connect(name, uri=True).execute("select x from t").fetchall()
                     for name in ("file:/agent/data.db?immutable=1", "file:/tmp/data.db")])""")
    assert site.run().result["rows"] == [[[7]], [[7]]]


def check_lines(site, status):
    report = json.loads(site.cordon("check", site.save(), "--json").stdout)
    return " ".join(line["detail"] for line in report["checks"] if line["status"] == status)


@pytest.mark.parametrize("first_line, words", [
    (b"#!/opt/absent/python\n", 'needs the interpreter "/opt/absent/python"'),
    (b"#! /usr/bin/env absent-python\n", 'needs the interpreter "absent-python"'),
    (b"#!/usr/bin/env sh\r\n", "ends in CRLF"),
    (b"\xef\xbb\xbf#!/bin/sh\n", "byte order mark"),
    (b"#!/usr/bin/env -S A=b sh -e\n", None)])
def test_check_and_run_find_a_bad_shebang(site, first_line, words):
    site.write("agent/start", first_line + b"exit 0\n").chmod(0o755)
    site.config["agent"].update(command=["/agent/start"], protocol="text")
    run = site.run()
    if words:
        assert words in check_lines(site, "fail") and run.code == 3 and words in run.stderr
    else:
        assert (check_lines(site, "fail"), run.code) == ("", 0)


def test_check_finds_a_missing_library(site):
    site.write("lib/empty.c", "int main() {}")
    subprocess.run("cc -shared -o libgone.so empty.c && cc -o ../agent/start empty.c -Wl,--no-as-needed -L. -lgone",
                   shell=True, cwd=site.folder / "lib", check=True)
    site.config["agent"]["command"] = ["/agent/start"]
    assert "libgone.so: cannot open shared object file" in check_lines(site, "fail")
    shutil.copy(site.folder / "lib/libgone.so", site.folder / "agent")
    site.config["agent"]["env"] = {"LD_LIBRARY_PATH": "/agent"}
    assert check_lines(site, "fail") == ""


def test_check_finds_an_unreadable_granted_file(any_site):
    secret = any_site.write("agent/deep/theirs.txt", "text")
    assert "theirs.txt" not in check_lines(any_site, "warn")
    os.chown(secret, OWNER, OWNER)
    secret.chmod(0o600)
    assert "cannot read /agent/deep/theirs.txt" in check_lines(any_site, "warn")
