"""How to reach Kafka, and what the topics are called."""

from pydantic import BaseModel, Field


class ClusterSettings(BaseModel):
    bootstrap_servers: str = Field(default="127.0.0.1:9092", description="Brokers, as `host:port,host:port`.")
    topic_prefix: str = Field(default="topcat.", description="Starts every topic name that is not set.")
