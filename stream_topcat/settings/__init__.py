"""Settings. A flag wins over a `TOPCAT_*` variable, which wins over the TOML file."""

import difflib
import tomllib
from pathlib import Path
from typing import Any, Literal

import platformdirs
from pydantic import Field, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict, SettingsError

from stream_topcat.errors import TopcatError
from stream_topcat.settings.cluster import ClusterSettings, SourceSettings
from stream_topcat.settings.desk import DeskSettings
from stream_topcat.settings.lists import Variables, WithLists
from stream_topcat.settings.model import ModelSettings
from stream_topcat.settings.replica import ReplicaSettings
from stream_topcat.settings.server import ServerSettings


class Settings(
    ClusterSettings, ReplicaSettings, ModelSettings, DeskSettings, ServerSettings, WithLists, BaseSettings
):
    model_config = SettingsConfigDict(
        env_prefix="TOPCAT_",
        env_nested_delimiter="__",
        extra="forbid",
        frozen=True,
        hide_input_in_errors=True,
    )

    state_dir: Path = Field(
        default_factory=lambda: platformdirs.user_state_path("stream-topcat"),
        description="Folder for local caches. All of it can be rebuilt from the topics.",
    )
    log_level: Literal["debug", "info", "warning", "error"] = Field(
        default="info", description="The least severe log line shown."
    )

    @classmethod
    def settings_customise_sources(cls, settings_cls: Any, **sources: Any) -> tuple[Any, ...]:  # type: ignore[override]
        return sources["init_settings"], Variables(
            settings_cls, env_prefix=sources["env_settings"].env_prefix
        )


def load_settings(file: Path | None = None, **flags: Any) -> Settings:
    """Raises `TopcatError` naming each wrong setting, but never its value, which may be a secret."""
    try:
        values = tomllib.loads(file.read_text("utf-8-sig")) if file else {}
    except (OSError, ValueError) as error:
        raise TopcatError(f"cannot read the settings file {file}: {error}") from None
    try:
        for layer in (Variables(Settings)(), flags):
            for name, value in layer.items():
                both_tables = isinstance(value, dict) and isinstance(values.get(name), dict)
                values[name] = values[name] | value if both_tables else value
        values["_env_prefix"] = "\0"  # finds no variables: they are in already
        return Settings(**values)
    except SettingsError as error:
        raise TopcatError(f"wrong setting: {error}") from None
    except ValidationError as error:
        raise TopcatError(f"wrong setting: {'; '.join(map(_fault, error.errors()))}") from None


def _fault(error: Any) -> str:
    place, reason = [str(part) for part in error["loc"] if part != "[key]"], error["msg"]
    if error["type"] == "extra_forbidden":
        reason, in_source = "there is no such setting", place[0] == "sources" and len(place) > 1
        names = (SourceSettings if in_source else Settings).model_fields
        if close := difflib.get_close_matches(place[-1], names, 1, 0.75):
            reason += f" (did you mean {close[0]}?)"
        elif in_source and isinstance(error["input"], dict):
            reason += ' (a topic with a dot needs quotes, as in [sources."shop.products"])'
    return f"{'.'.join(place)}: {reason}".lstrip(": ")
