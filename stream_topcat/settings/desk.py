"""How the desk runs."""

from pydantic import BaseModel


class DeskSettings(BaseModel):
    pass
