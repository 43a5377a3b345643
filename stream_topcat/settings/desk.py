"""How the desk runs."""

from ipaddress import ip_network

from pydantic import BaseModel, Field, IPvAnyNetwork, SecretStr


class DeskSettings(BaseModel):
    desk_host: str = Field(
        default="127.0.0.1",
        description="The desk's address. Any but loopback needs `desk_token` or `desk_identity_header`.",
    )
    desk_port: int = Field(default=8400, ge=0, le=65535, description="The desk's port. 0 takes a free one.")
    desk_token: SecretStr | None = Field(
        default=None,
        description="A secret of at least 16 characters that editors give to sign in. "
        "Without one, a desk on loopback makes its own.",
    )
    desk_identity_header: str = Field(
        default="", description="The header in which a trusted proxy names the editor."
    )
    desk_trusted_proxies: tuple[IPvAnyNetwork, ...] = Field(
        default=(ip_network("127.0.0.0/8"), ip_network("::1")),
        description="The networks whose identity header is believed.",
    )
    desk_names: tuple[str, ...] = Field(
        default=(), description="The host names under which editors reach the desk, besides `localhost`."
    )
    desk_path_prefix: str = Field(
        default="", description="A prefix, such as `/topcat`, that a proxy leaves on the paths it passes on."
    )
    desk_audit_share: float = Field(
        default=0.1,
        ge=0,
        le=1,
        description="The share of an editor's cards that are audits, while any wait. "
        "Unless it is 0, it rises to 0.8 while the model wants audits.",
    )
