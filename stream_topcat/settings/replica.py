"""How the replica runs."""

from pydantic import BaseModel, Field


class ReplicaSettings(BaseModel):
    replica_id: str = Field(
        default="",
        pattern=r"^[A-Za-z0-9._-]{0,200}$",
        description="Unique to a replica, and stable over restarts. Empty takes the host's first free one.",
    )
    http_host: str = Field(default="127.0.0.1", description="The address for metrics and health checks.")
    http_port: int | None = Field(
        default=None,
        ge=0,
        le=65535,
        description="The port for metrics and health checks. Unset takes the first free from 9464; 0, any.",
    )
    audit_rate: float = Field(
        default=0.01,
        ge=0,
        le=1,
        description="The share of undecided offers that an editor is asked to check.",
    )
    sweep_rate: int = Field(
        default=5_000,
        ge=1,
        description="How many stored offers a replica scores again each second after the model has changed.",
    )
    batch_size: int = Field(
        default=10_000, ge=1, le=100_000, description="The most input records in one transaction."
    )
    reject_pause_seconds: float = Field(
        default=60,
        ge=0,
        le=86_400,
        description="How long a partition pauses when most of its records are rejected. 0 never pauses.",
    )
    snapshot_seconds: float = Field(
        default=300, ge=0, description="How long the model may have changes that its snapshot lacks."
    )
    session_timeout_seconds: float = Field(
        default=10, ge=1, le=3_600, description="A silent replica loses its partitions after this time."
    )
    max_poll_seconds: float = Field(
        default=120,
        ge=1,
        le=86_400,
        description="A replica that stalls this long fails its liveness check and loses its partitions.",
    )
    stop_grace_seconds: float = Field(
        default=20, gt=0, le=3_600, description="A replica exits within this time of SIGTERM or Ctrl-C."
    )
