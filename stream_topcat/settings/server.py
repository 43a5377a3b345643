"""How the HTTP server runs."""

from pydantic import BaseModel, Field, SecretStr


class ServerSettings(BaseModel):
    serve_host: str = Field(
        default="127.0.0.1", description="The address of `serve`. Any but loopback needs `serve_token`."
    )
    serve_port: int = Field(default=8500, ge=0, le=65535, description="Its port. 0 takes a free one.")
    serve_token: SecretStr | None = Field(
        default=None, description="A secret of at least 16 characters that callers send as a bearer token."
    )
