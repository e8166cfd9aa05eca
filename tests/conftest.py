"""Fixtures for the cross-process tests. They run as root, and drop to `nobody` for the rootless cases."""
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness.docker import Daemon
from harness.site import BUILD, CACHE, FOUR, NOBODY, Site

NEED_NODE = {"test_endpoint_peers.py", "test_import.py", "test_real_agents.py", "test_real_servers.py",
             "test_start.py", "test_model_clients.py", "test_sdk_types.py"}


def pytest_collection_modifyitems(items):
    if not (CACHE / "node22/bin/node").exists():
        for item in items:
            if item.path.name in NEED_NODE:
                item.add_marker(pytest.mark.skip(reason="no Node 22; tests/agents/install says how to get it"))


def open_folder(prefix):
    folder = Path(tempfile.mkdtemp(prefix=prefix))
    folder.chmod(0o755)
    return folder


@pytest.fixture(scope="session")
def programs():
    """The executables, copied to where every uid can reach them."""
    os.umask(0o022)
    folder = open_folder("cordon-programs-")
    for source, target in ((BUILD, folder), (BUILD / "tests/mutant", folder / "mutant")):
        target.mkdir(exist_ok=True)
        (target / "cordon").symlink_to("cordon-inspector")
        for name in FOUR:
            shutil.copy(source / f"cordon-{name}", target)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def make_site(programs):
    sites = []

    def make(user=None):
        sites.append(Site(open_folder("cordon test "), programs, user))  # With spaces, on purpose.
        return sites[-1]

    yield make
    for site in sites:
        site.close()
        subprocess.run(["rm", "-rf", "--", site.folder], check=True)  # An agent may have nested folders very deeply.


@pytest.fixture
def site(make_site):
    return make_site()


@pytest.fixture(params=[None, NOBODY], ids=["root", "rootless"])
def any_site(request, make_site):
    return make_site(request.param)


@pytest.fixture(scope="session")
def daemon():
    if Path("/proc/sys/kernel/core_pattern").read_text()[0] in "|@":
        pytest.skip("the Docker runtime refuses this host's core handler, and tests change no host setting")
    private = Daemon()
    yield private
    private.close()


@pytest.fixture
def docker_site(site, daemon):
    return site.use_docker(daemon)


@pytest.fixture(params=["bubblewrap", "docker"])
def either_site(request, site):
    return site.use_docker(request.getfixturevalue("daemon")) if request.param == "docker" else site
