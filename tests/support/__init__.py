"""Helpers for every test folder."""

import time
from pathlib import Path

import psutil
from click.testing import CliRunner

from stream_topcat.cli import main
from stream_topcat.settings import Settings

ROOT = Path(__file__).parents[2]


def wait_until(condition, what="", timeout=90.0, interval=0.05):
    """Returns the first true value of `condition()`. `what` may be a function, called only on failure."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s for {what() if callable(what) else what or condition}")
        time.sleep(interval)
    return value


def run_cli(*arguments, env=None, input=None, check=True):
    """Runs a command in this process and returns click's result. A traceback always fails the test."""
    result = CliRunner().invoke(main, [str(a) for a in arguments], input, env, catch_exceptions=False)
    assert not check or result.exit_code == 0, result.output
    return result


def changed(settings, **changes):
    """A validated copy of the settings."""
    return Settings(**{name: getattr(settings, name) for name in settings.model_fields_set} | changes)


def alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
