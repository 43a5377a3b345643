"""Lists that are given as text, in a variable or a flag."""

import json
from typing import Any, get_origin

from pydantic import BaseModel, ValidationInfo, field_validator
from pydantic.fields import FieldInfo
from pydantic_settings import EnvSettingsSource


class WithLists(BaseModel):
    """Takes `a,b` or JSON for each of its lists."""

    @field_validator("*", mode="before")
    @classmethod
    def _from_text(cls, value: Any, info: ValidationInfo) -> Any:
        if not (isinstance(value, str) and _is_list(cls.model_fields[info.field_name or ""])):
            return value
        if value.lstrip().startswith("["):
            return json.loads(value)
        return [item for part in value.split(",") if (item := part.strip())]


class Variables(EnvSettingsSource):
    """Leaves the text of a list to `WithLists`."""

    def decode_complex_value(self, field_name: str, field: FieldInfo, value: Any) -> Any:
        return value if field and _is_list(field) else super().decode_complex_value(field_name, field, value)


def _is_list(field: FieldInfo) -> bool:
    return get_origin(field.annotation) is tuple
