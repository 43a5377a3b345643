from contextlib import ExitStack

import pytest

from stream_topcat.stream.replica.warmup import warm_up
from tests.support import changed
from tests.support.replicas import Stage


@pytest.fixture(scope="session", autouse=True)
def compiled():
    warm_up()


@pytest.fixture
def settings(new_settings):
    return new_settings(partitions=1, audit_rate=0)


@pytest.fixture
def new_stage(settings):
    with ExitStack() as stack:
        yield lambda **changes: stack.enter_context(Stage(changed(settings, **changes)))


@pytest.fixture
def stage(new_stage):
    return new_stage()
