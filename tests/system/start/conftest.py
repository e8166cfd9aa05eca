import pytest

from agents.project import make_project
from harness.site import NOBODY


@pytest.fixture
def user(make_site):
    """A rootless site with a project and a HOME."""
    site = make_site(NOBODY)
    make_project(site)
    return site
