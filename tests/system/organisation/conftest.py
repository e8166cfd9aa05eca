import pytest

from harness.organisation import Etc
from harness.remote import Listener


@pytest.fixture(scope="session")
def etc_copy(tmp_path_factory):
    return Etc(tmp_path_factory.mktemp("etc"))


@pytest.fixture
def etc(etc_copy):
    with etc_copy.mounted():
        yield etc_copy


@pytest.fixture
def listener():
    server = Listener()
    yield server
    server.close()
