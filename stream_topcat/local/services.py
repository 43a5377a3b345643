"""`stream-topcat` commands as child processes."""

import http.client
import os
import sys
from contextlib import closing
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families
from pydantic import SecretStr
from pydantic_core import to_json, to_jsonable_python

from stream_topcat.local.process import LOOPBACK, Child
from stream_topcat.settings import Settings


def variables(settings: Settings) -> dict[str, str]:
    """The `TOPCAT_*` variables that give another process these settings."""
    values = {name: _revealed(getattr(settings, name)) for name in settings.model_fields_set}
    return {
        f"TOPCAT_{name.upper()}": value if isinstance(value, str) else to_json(value).decode()
        for name, value in values.items()
        if value is not None
    }


def forget_variables() -> None:
    """Keep the user's settings, which may name a real cluster, away from a throwaway one."""
    for name in list(os.environ):
        if name.upper().startswith("TOPCAT_") and not name.startswith(("TOPCAT_MAVEN_", "TOPCAT_TEST_")):
            del os.environ[name]


def start_command(settings: Settings, log: Path, *arguments: str) -> Child:
    """Start `stream-topcat ARGUMENTS` with these settings and no others."""
    inherited = {name: value for name, value in os.environ.items() if not name.upper().startswith("TOPCAT_")}
    command = [sys.executable, "-m", "stream_topcat", *arguments]
    return Child(command, log, env=inherited | variables(settings))


def fetch(port: int, path: str) -> str:
    """The body, or nothing unless the answer is 200. Unlike `urllib`, this asks no proxy."""
    try:
        with closing(http.client.HTTPConnection(LOOPBACK, port, timeout=30)) as connection:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.read().decode() if response.status == http.client.OK else ""
    except OSError, http.client.HTTPException:
        return ""


def read_metrics(port: int) -> dict[str, float]:
    """A replica's metrics, each summed over its labels. Empty if it does not answer."""
    totals: dict[str, float] = {}
    for family in text_string_to_metric_families(fetch(port, "/metrics")):
        for sample in family.samples:
            totals[sample.name] = totals.get(sample.name, 0) + sample.value
    return totals


def _revealed(value: object) -> object:
    if isinstance(value, dict):
        return {key: _revealed(item) for key, item in value.items()}
    return value.get_secret_value() if isinstance(value, SecretStr) else to_jsonable_python(value)
