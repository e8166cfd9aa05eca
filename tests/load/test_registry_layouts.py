"""The real package clients, on each registry's layout, in each kind of sandbox."""
import pytest

from harness.registries import LAYOUTS, check_clients


@pytest.mark.parametrize("layout", LAYOUTS)
def test_on_bubblewrap(any_site, layout, tmp_path):
    check_clients(any_site, layout, tmp_path)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_on_docker(docker_site, layout, tmp_path):
    check_clients(docker_site, layout, tmp_path)
