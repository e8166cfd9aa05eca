import pytest

from harness.provider import Provider
from harness.remote import Listener


@pytest.fixture
def provider():
    with Provider() as mock:
        yield mock


@pytest.fixture
def api():
    server = Listener()
    yield server
    server.close()
