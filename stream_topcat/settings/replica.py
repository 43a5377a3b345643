"""How the replica runs."""

from pydantic import BaseModel


class ReplicaSettings(BaseModel):
    pass
