import pytest

from harness.workspace import WAYS, Project, project_kept


@pytest.fixture
def project(site):
    return Project(site)


@pytest.fixture(params=["root", "rootless", "rootless-memory", "root-copy"])
def any_project(request, make_site):
    return project_kept(make_site, request.param)


@pytest.fixture(params=WAYS)
def every_project(request, make_site):
    return project_kept(make_site, request.param)


@pytest.fixture(params=["root", "rootless"])
def either_project(request, make_site):
    return project_kept(make_site, request.param)
