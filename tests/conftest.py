"""One real broker for the whole run, and fresh topics for each test."""

import functools
import itertools
import os
import tempfile
import uuid
from contextlib import ExitStack
from pathlib import Path

import pytest

from stream_topcat.local.broker import Broker
from stream_topcat.local.services import forget_variables, start_command, variables
from stream_topcat.settings import Settings
from tests.support import changed, run_cli

BROKER_VARIABLE = "TOPCAT_TEST_BROKER"


def _shared_broker(config):
    if not os.environ.get(BROKER_VARIABLE):
        stack = ExitStack()
        config.add_cleanup(stack.close)
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="topcat-test-broker-"))
        kafka = stack.enter_context(Broker(Path(folder)))
        stack.callback(kafka.kill)
        os.environ[BROKER_VARIABLE] = kafka.bootstrap_servers
    return os.environ[BROKER_VARIABLE]


def pytest_configure(config):
    forget_variables()
    if config.getoption("numprocesses", None) and not hasattr(config, "workerinput"):
        _shared_broker(config)  # workers inherit the variable


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A worker takes a file at a time, or all tests that share the desk's site, as that is slow to start."""
    for item in items:
        shares_site = "whole_site" in item.fixturenames
        item.add_marker(pytest.mark.xdist_group("site" if shares_site else item.path.stem))
        if item.path.parent.name == "interop":
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def broker(pytestconfig):
    """The shared broker's `host:port`."""
    return _shared_broker(pytestconfig)


@pytest.fixture(scope="session")
def new_settings(broker, tmp_path_factory):
    """Makes settings with topics, a group and a state folder of their own, for a fixture of any scope."""

    def make(**changes):
        fresh = {
            "bootstrap_servers": broker,
            "topic_prefix": f"test-{uuid.uuid4().hex[:10]}.",
            "state_dir": tmp_path_factory.mktemp("state"),
        }
        return Settings(**fresh | changes)

    return make


@pytest.fixture
def settings(new_settings):
    return new_settings()


@pytest.fixture
def cli(settings):
    """`cli("send", path, check=True, **changed_settings)` runs a command in this process."""

    def run(*arguments, check=True, input=None, **changes):
        return run_cli(*arguments, env=variables(changed(settings, **changes)), input=input, check=check)

    return run


@pytest.fixture
def start(settings, tmp_path):
    """`start("desk", **changed_settings)` starts a command as a `Child`. A failed test shows its log."""
    children, numbers = [], itertools.count(1)

    def start_one(*arguments, **changes):
        log = tmp_path / f"{arguments[0]}-{next(numbers)}.log"
        children.append(start_command(changed(settings, **changes), log, *map(str, arguments)))
        return children[-1]

    yield start_one
    for child in children:
        child.stop(grace_seconds=0)
        print(f"--- {child.log}\n{child.last_words(40)}")


@pytest.fixture
def start_replica(start):
    return functools.partial(start, "run")
