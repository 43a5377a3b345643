import pytest

from tests.support.registry import RegistryServer


@pytest.fixture
def registry():
    with RegistryServer() as server:
        yield server


@pytest.fixture
def settings(new_settings):
    return new_settings(partitions=2)
