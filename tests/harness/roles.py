"""The table of roles in docs/auditing.md, made from the source. `python3 -m harness.roles` rewrites it."""
import re

from harness.site import ROOT

# For each role: the folders or files of its own code, and the file with its filter.
ROLES = {
    "inspector": ("inspector/*.?pp inspector/baseline "
                  "inspector/commands inspector/config inspector/state inspector/host inspector/admit "
                  "inspector/workspace "
                  "inspector/verify inspector/runtime inspector/supervise inspector/cli",
                  "inspector/supervise/privileges.cpp"),
    "placer": ("inspector/supervise/output_file.?pp", "inspector/supervise/output_file.cpp"),
    "watcher": ("watcher", "watcher/main.cpp"),
    "bridge": ("bridge/*.?pp bridge/stdio bridge/loopback bridge/terminal", "bridge/main.cpp"),
    "workspace": ("bridge/workspace bridge/locks", "bridge/workspace/role.cpp"),
    "guard": ("gatewayd/guard gatewayd/mcp gatewayd/model gatewayd/http", "gatewayd/guard/privileges.cpp"),
    "courier": ("gatewayd/courier", "gatewayd/courier/main.cpp"),
    "dialer": ("gatewayd/dialer", "gatewayd/dialer/main.cpp"),
    "keeper": ("inspector/keeper inspector/oauth", "inspector/keeper/privileges.cpp"),
    "fetcher": ("gatewayd/fetcher", "gatewayd/fetcher/main.cpp"),
    "relay": ("gatewayd/relay", "gatewayd/relay/main.cpp"),
    "ports-inner": ("gatewayd/ports/inner.cpp gatewayd/ports/pump.?pp gatewayd/ports/link.hpp",
                    "gatewayd/ports/inner.cpp"),
    "ports-outer": ("gatewayd/ports", "gatewayd/ports/outer.cpp"),
    "screen": ("gatewayd/screen", "gatewayd/screen/main.cpp"),
    "reader": ("gatewayd/reader", "gatewayd/reader/privileges.cpp"),
    "viewer": ("inspector/tools/approve/viewer.?pp", "inspector/tools/approve/viewer.cpp"),
}
MORE_RULES = {"inspector/supervise/privileges.cpp": ["inspector/admit/job.cpp", "inspector/keeper/troubles.cpp"]}
SHARED = {"runtime_rules": "common/sys/confine.hpp", "loop_rules": "common/sys/loop.hpp"}


def lines(patterns):
    paths = [path for pattern in patterns.split() for path in ROOT.glob(pattern)]
    files = [file for path in paths for file in (path.rglob("*.?pp") if path.is_dir() else [path])]
    return sum(file.read_text().count("\n") for file in files)


def calls(file):
    text = "".join((ROOT / each).read_text() for each in (file, *MORE_RULES.get(file, ())))
    listed = "".join(re.findall(r"allowed_calls =([^;]*);", text))
    return sorted({*re.findall(r"allow\(SCMP_SYS\((\w+)\)", text), *re.findall(r"\w+", listed)})


def rows():
    """(role, lines, the filter's file, the names that it allows)"""
    for role, (code, file) in ROLES.items():
        shared = [name.split("_")[0] for name in SHARED if name in (ROOT / file).read_text()]
        if "terminal_settings_rules" in (ROOT / file).read_text():
            shared.append("terminal")
        yield role, lines(code), file, [f"*{name}*" for name in shared] + calls(file)


if __name__ == "__main__":
    guide = (ROOT / "docs/auditing.md").read_text()
    table = "".join(f"| {role} | {round(count, -2):,} | `{file}` | {' '.join(allowed)} |\n"
                    for role, count, file, allowed in rows())
    guide = re.sub(r"(\| May call \|\n.*\n)(\|.*\n)+", lambda found: found[1] + table, guide)
    guide = re.sub(r"the [\d,]+ of `common/`", f"the {round(lines('common'), -2):,} of `common/`", guide)
    (ROOT / "docs/auditing.md").write_text(guide)
