import contextlib

import pytest


@pytest.fixture
def serve():
    with contextlib.ExitStack() as stack:
        yield lambda listener: stack.enter_context(contextlib.closing(listener))
