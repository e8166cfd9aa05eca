"""The build: each build type's flags, what a run is built from, and the check that each file compiles alone."""
import json
import os
import re
import shlex
import shutil
import subprocess

import pytest

from harness.site import BUILD, FOUR, ROOT

# Meson's options and the packager's CXXFLAGS; then the last -O, and each level of _FORTIFY_SOURCE that is defined.
BUILDS = {
    "default": ([], "", "-O2", ["3"]),
    "tests": (["-Dtests=true"], "", "-O2", ["3"]),
    "release": (["--buildtype=release"], "", "-O3", ["3"]),
    "debugoptimized": (["--buildtype=debugoptimized"], "", "-O2", ["3"]),
    "minsize": (["--buildtype=minsize"], "", "-Os", ["3"]),
    "debug": (["--buildtype=debug"], "", "-O0", []),
    "plain": (["--buildtype=plain"], "", None, []),
    "plain, optimised by the packager": (["--buildtype=plain"], "-O2", "-O2", ["3"]),
    "plain, fortified by the packager": (["--buildtype=plain"], "-O2 -D_FORTIFY_SOURCE=2", "-O2", ["2"]),
    "default, unoptimised by the packager": ([], "-O0", "-O0", []),
}


@pytest.mark.parametrize("name", BUILDS)
def test_each_build_type_gets_flags_that_fit_it(tmp_path, name):
    options, packagers_flags, optimisation, fortify_levels = BUILDS[name]
    subprocess.run(["meson", "setup", *options, tmp_path, ROOT], check=True, stdout=subprocess.DEVNULL,
                   env={"PATH": os.environ["PATH"], "HOME": str(tmp_path), "CXXFLAGS": packagers_flags})
    entries = json.loads((tmp_path / "compile_commands.json").read_text())
    product = [entry["command"] for entry in entries if not entry["output"].startswith("tests/")]
    assert product
    for command in product:
        flags = shlex.split(command)
        assert [None, *(flag for flag in flags if flag.startswith("-O"))][-1] == optimisation, command
        assert re.findall(r"-D_FORTIFY_SOURCE=(\d)", command) == fortify_levels, command
        assert ("-Werror" in flags) == (name == "tests"), command
        assert "-fstack-protector-strong" in flags, command


def test_only_the_command_table_includes_a_header_of_the_tools():
    sources = [path.relative_to(ROOT) for path in (ROOT / "inspector").rglob("*.[ch]pp")]
    users = [str(path) for path in sources
             if path.parts[1] != "tools" and re.search(r'#include ".*\btools/', (ROOT / path).read_text())]
    assert users == ["inspector/cli/cli.cpp"]


def test_an_inspector_that_is_linked_without_the_tools_completes_a_run(any_site):
    site, whole, without_tools = any_site, any_site.programs, any_site.folder / "programs"
    without_tools.mkdir()
    for name in FOUR:
        shutil.copy((BUILD / "tests/run_only" if name == "inspector" else BUILD) / f"cordon-{name}", without_tools)
    (without_tools / "cordon").symlink_to("cordon-inspector")
    site.server()
    site.tool("echo")
    site.tool("publish", "echo", ceiling="public")
    site.agent('result(replies=[call(alias, json.loads(first_line)) for alias in ("echo", "publish")])')
    site.programs = without_tools
    run = site.start()
    site.programs = whole  # `wait` checks the audit, which takes a tool.
    allowed, denied = map(json.dumps, run.wait().result["replies"])
    assert site.canary in allowed and "sink_ceiling" in denied
    assert run.ending == "completed" and len(site.received()) == 1

    def symbols(folder):
        return subprocess.check_output(["nm", folder / "cordon-inspector"], text=True)

    assert "start_command" in symbols(whole) and "start_command" not in symbols(without_tools)


def test_a_missing_include_is_caught_although_system_headers_are_precompiled(tmp_path):
    whole = '#include <string>\n#include "common/sys/fd.hpp"\ncordon::Fd file;\nstd::string text;\n'
    files = {f"whole{number}.cpp": whole for number in range(12)}
    files["no_project_header.cpp"] = whole.replace('#include "common/sys/fd.hpp"\n', "")
    files["no_system_header.cpp"] = "std::string text;\n"
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    done = subprocess.run([ROOT / "tests/alone", *files], cwd=tmp_path, capture_output=True, text=True)
    assert "sets of precompiled system headers: 1" in done.stdout
    assert done.returncode == 1 and done.stderr.endswith(":\nno_project_header.cpp\nno_system_header.cpp\n")
