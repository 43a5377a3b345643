"""Ways of signing in, and hosted services, that cannot work. docs/clusters.md gives the sources."""

from collections.abc import Iterator

from stream_topcat.settings import Settings

_EVENT_HUBS = ".servicebus.windows.net"
_USE_SCRAM = "MSK's IAM is not supported; switch on the cluster's SASL/SCRAM or mutual TLS"


def login_fault(settings: Settings) -> str:
    """Why no client could sign in, if the settings alone show it."""
    given = {name: value.get_secret_value().lower() for name, value in settings.kafka.items()}
    mechanism = given.get("sasl.mechanism") or given.get("sasl.mechanisms")
    if mechanism == "aws_msk_iam":
        return _USE_SCRAM
    has_tokens = (
        given.get("sasl.oauthbearer.method") == "oidc" or "enable.sasl.oauthbearer.unsecure.jwt" in given
    )
    if mechanism == "oauthbearer" and not has_tokens:
        return f"OAUTHBEARER needs sasl.oauthbearer.method=oidc to get its tokens. {_USE_SCRAM}"
    return ""


def client_fault(cause: str) -> str:
    """The client's reason for refusing its settings, in a user's words."""
    if "No provider for SASL mechanism GSSAPI" in cause:
        return (
            "this build of confluent-kafka has no Kerberos (GSSAPI, the default mechanism). "
            "Set sasl.mechanism, or build it from source as docs/clusters.md says"
        )
    return cause


def service_faults(settings: Settings) -> Iterator[str]:
    hosts = (server.strip().lower().rsplit(":", 1)[0] for server in settings.bootstrap_servers.split(","))
    if any(host.endswith(_EVENT_HUBS) for host in hosts):
        yield "Azure Event Hubs is not supported: it keeps records for at most 90 days, and labels must stay"
