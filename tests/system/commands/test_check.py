"""`cordon check`, and the manners of the command line."""
import json
import os
import pty
import re

import pytest

from harness.site import NOBODY, ROOT

COMMANDS = ["init", "pin", "run", "check", "selftest", "ps", "stop", "reap", "policy", "audit", "audit show",
            "audit verify", "audit search", "audit html", "scope", "start", "shell", "diff", "apply", "discard",
            "pending", "approve", "deny", "watch", "try", "keygen", "prune", "kube", "suggest",
            "logout",
            "login",
            "undo",
            "audit export"]


def check(site):
    done = site.cordon("check", site.save(), "--json")
    report = json.loads(done.stdout)
    assert report["ok"] == (done.returncode == 0) and done.stderr == "" and not site.run_folders()
    return done.returncode, report


def lines(report, status):
    return {each["name"]: each["detail"] for each in report["checks"] if each["status"] == status}


def test_check_has_a_line_for_everything_and_starts_no_call(either_site):
    site = either_site
    site.tool("echo")
    site.policy("permit(principal, action, resource);")
    code, report = check(site)
    assert code == 0 and set(lines(report, "ok")) >= {
        "configuration", "core handler", "bubblewrap", "user namespaces", "cgroups", "digest of main",
        "policy and keys", "sandbox", "granted paths", "server main", "tool echo", "sink echo", "sink result",
        *(["docker"] if site.daemon else [])}
    assert site.received() == [] and len(site.received(method="initialize")) == 1
    assert not site.daemon or not site.daemon.containers()


def test_check_shows_flows_and_warns_of_what_cannot_work(make_site):
    site = make_site(NOBODY)
    site.config["labels"]["response_ceiling"] = "mnpi"
    site.tool("deals", "echo", ceiling="mnpi", label="mnpi")
    site.tool("charts", "echo", label="hipaa_phi")
    site.tool("publish", "echo", ceiling="public")
    site.server("idle", unmeasured=True)
    del site.config["servers"]["idle"]["sha256"]
    site.policy('permit(principal, action, resource == Resource::"echo");')
    code, report = check(site)
    flows = {flow.pop("sink"): flow for flow in report["flows"]}
    assert flows["result"] == {"usable": True, "admits": "confidential", "closed_by": "hipaa_phi,mnpi"}
    assert flows["deals"] == {"usable": True, "admits": "confidential,mnpi", "closed_by": "hipaa_phi"}
    assert flows["publish"]["usable"] is False
    warnings = lines(report, "warn")
    assert code == 0 and set(warnings) == {"cgroups", "digest of idle", "server idle", "policy", "sink charts",
                                           "sink publish", "trust in charts", "trust in deals"}
    assert "can never be used" in warnings["sink publish"] and "always withheld" in warnings["sink charts"]


def test_strict_makes_a_warning_fail(site):
    clean = site.cordon("check", site.save(), "--strict")
    assert clean.returncode == 0, clean.stdout
    site.tool("publish", "echo", ceiling="public")
    assert site.cordon("check", site.save()).returncode == 0
    done = site.cordon("check", site.save(), "--strict", "--json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["ok"], set(lines(report, "fail"))) == (1, False, {"strict"})


def break_digests(site):
    site.server("other")
    site.write("server.py", "changed")


FAULTS = {
    "key": (lambda site: site.config["agent"].update(comand=[]), 2, {"configuration": 'did you mean "command"'}),
    "policy": (lambda site: site.policy("permit("), 2, {"policy and keys": "policy.cedar:1"}),
    "bubblewrap": (lambda site: site.env.update(PATH="/absent"), 3, {"bubblewrap": "apt install bubblewrap"}),
    "docker": (lambda site: site.config.update(sandbox={"runtime": "docker", "image": "sha256:" + "0" * 64,
                                                        "socket": "./absent"}), 3, {"docker": "start the daemon"}),
    "digests": (break_digests, 3, {"digest of main": "run `cordon pin`", "digest of other": "run `cordon pin`"}),
    "access": (lambda site: (site.folder / "data").chmod(0o555), 3, {"launch": "cannot write"}),
    "program": (lambda site: site.config["agent"].update(command=["absent"]), 3, {"launch": "no program absent"}),
    "crash": (lambda site: site.server("main", "crash"), 3,
              {"server main": "| the fixture server was told to crash", "tool echo": "mend the server"}),
    "definition": (lambda site: site.tool("echo", definition="0" * 64), 3, {"tool echo": "not the pinned one"}),
    "name": (lambda site: site.tool("echo", "slep"), 3, {"tool echo": 'did you mean "sleep"'}),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_each_failure_names_its_cause_and_fix(site, fault):
    damage, expected_code, expected = FAULTS[fault]
    site.tool("echo")
    damage(site)
    code, report = check(site)
    failures = lines(report, "fail")
    if fault == "docker":
        failures.pop("core handler", None)  # Docker refuses a piped one, and some hosts have that.
    assert (code, set(failures)) == (expected_code, set(expected)), failures
    assert all(words in failures[name] for name, words in expected.items()), failures


def test_check_reports_several_faults_of_a_host_at_once(make_site):
    site = make_site()
    site.config["sandbox"] = {}
    site.prefix = ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /proc/sys/kernel/core_pattern && '
                   f'exec setpriv --reuid {NOBODY} --regid {NOBODY} --clear-groups "$@"',
                   site.write("pattern", "|/bin/false\n")]
    code, report = check(site)
    failures = lines(report, "fail")
    assert code == 3 and "pin-limit" in failures["core handler"] and "if-available" in failures["cgroups"]


def test_every_command_has_help_with_an_example(site):
    overview = site.cordon("--help")
    assert overview.returncode == 0 and "Examples:" in overview.stdout and "Exit codes:" in overview.stdout
    assert set(re.findall(r"^  ([a-z]+)  ", overview.stdout, re.M)) == {name.split()[0] for name in COMMANDS}
    for name in COMMANDS:
        helped = site.cordon(*name.split(), "--help")
        assert helped.returncode == 0 and re.search(rf"Examples?:\n  cordon {name}", helped.stdout)
        assert site.cordon("help", *name.split()).stdout == helped.stdout
    version = re.search(r"version: '(.*?)'", (ROOT / "meson.build").read_text())[1]
    assert site.cordon("--version").stdout == f"cordon {version}\n"


def test_a_usage_error_is_code_2_and_says_where_to_look(site):
    for arguments, words in [([], "Usage:"), (["chek"], 'did you mean "check"'), (["pin"], "`cordon pin --help`"),
                             (["help", "chek"], 'did you mean "check"'), (["--bogus"], "`cordon --help`"),
                             (["check", "a", "--bogus"], "--bogus"), (["audit"], "`cordon audit --help`"),
                             (["scope", "absent.toml"], "absent.toml: No such file"),
                             (["init", "/dev/null/x"], "Not a directory")]:
        done = site.cordon(*arguments)
        assert (done.returncode, done.stdout) == (2, "") and words in done.stderr, done.stderr


def test_colour_is_only_for_a_terminal_that_wants_it(site):
    def on_terminal(*arguments, **env):
        screen, terminal = pty.openpty()
        site.cordon(*arguments, stdout=terminal, env={**site.env, **env})
        os.close(terminal)
        with open(screen, "rb", buffering=0) as shown:
            return shown.read(4096)

    for arguments in [("check", "absent.toml"), ("scope", ROOT / "config/scope/order_create.toml", "--json")]:
        assert "\x1b" not in site.cordon(*arguments).stdout
    assert on_terminal("check", "absent.toml").startswith(b"\x1b[31mfail\x1b[0m")
    assert on_terminal("check", "absent.toml", NO_COLOR="").startswith(b"\x1b[31m")
    assert on_terminal("check", "absent.toml", NO_COLOR="1").startswith(b"fail")
    assert on_terminal("check", "absent.toml", TERM="dumb").startswith(b"fail")
    assert on_terminal("check", "absent.toml", "--json").startswith(b'{"ok":false')
