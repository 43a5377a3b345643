"""`stream-topcat` commands as child processes."""

import os
import sys
from pathlib import Path

from pydantic import SecretStr
from pydantic_core import to_json, to_jsonable_python

from stream_topcat.local.process import Child
from stream_topcat.settings import Settings


def variables(settings: Settings) -> dict[str, str]:
    """The `TOPCAT_*` variables that give another process these settings."""
    values = {name: _revealed(getattr(settings, name)) for name in settings.model_fields_set}
    return {
        f"TOPCAT_{name.upper()}": value if isinstance(value, str) else to_json(value).decode()
        for name, value in values.items()
        if value is not None
    }


def start_command(settings: Settings, log: Path, *arguments: str) -> Child:
    """Start `stream-topcat ARGUMENTS` with these settings and no others."""
    inherited = {name: value for name, value in os.environ.items() if not name.upper().startswith("TOPCAT_")}
    command = [sys.executable, "-m", "stream_topcat", *arguments]
    return Child(command, log, env=inherited | variables(settings))


def _revealed(value: object) -> object:
    if isinstance(value, dict):
        return {key: _revealed(item) for key, item in value.items()}
    return value.get_secret_value() if isinstance(value, SecretStr) else to_jsonable_python(value)
