"""A broker of its own, where clients log in by SASL and hold only the ACLs that the manual lists."""

import re

import pytest
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
)

from stream_topcat.local.broker import Broker
from stream_topcat.local.process import free_port
from stream_topcat.records import Status
from stream_topcat.settings import Settings
from stream_topcat.stream.kafka import clients
from stream_topcat.stream.kafka.topics import ensure_topics
from tests.support import ROOT, wait_until
from tests.support.wire import predictions_in

PASSWORD = "correct-horse-battery"
USERS = ("replica", "producer", "operator")
RESOURCES = {
    "Topic": ResourceType.TOPIC,
    "Group": ResourceType.GROUP,
    "Transactional id": ResourceType.TRANSACTIONAL_ID,
}


def documented_acls():
    rows = re.findall(
        rf"^\| ({'|'.join(USERS)}) \| (.+) \| (.+) \| (.+) \|$", (ROOT / "docs/clusters.md").read_text(), re.M
    )
    for user, resource, names, operations in rows:
        for name in re.findall("`(.+?)`", names):
            pattern = ResourcePatternType.PREFIXED if name.endswith("*") else ResourcePatternType.LITERAL
            for operation in operations.replace("DescribeConfigs", "Describe_Configs").upper().split(", "):
                rule = f"User:{user}", "*", AclOperation[operation], AclPermissionType.ALLOW
                yield AclBinding(RESOURCES[resource], name.rstrip("*"), pattern, *rule)


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    """The administrator's settings, and the address of the SASL listener."""
    port, logins = free_port(), " ".join(f'user_{user}="{PASSWORD}"' for user in USERS)
    properties = {
        "sasl.enabled.mechanisms": "PLAIN",
        "listener.name.sasl_plaintext.plain.sasl.jaas.config": (
            f"org.apache.kafka.common.security.plain.PlainLoginModule required {logins};"
        ),
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
    }
    with Broker(tmp_path_factory.mktemp("secured"), 0, properties, {"SASL_PLAINTEXT": port}) as kafka:
        administrator = Settings(bootstrap_servers=kafka.bootstrap_servers, partitions=1)
        admin = clients.admin(administrator)
        for future in admin.create_acls(list(documented_acls())).values():
            future.result()
        ensure_topics(administrator)
        yield administrator, f"127.0.0.1:{port}"
        kafka.kill()


@pytest.fixture
def settings(secured, tmp_path):
    return Settings(bootstrap_servers=secured[1], state_dir=tmp_path, create_topics=False, log_level="debug")


def login(user, password=PASSWORD):
    sasl = {"sasl.mechanism": "PLAIN", "sasl.username": user, "sasl.password": password}
    return {"security.protocol": "SASL_PLAINTEXT", "debug": "conf,security", **sasl}


def test_the_loop_runs_with_the_documented_acls_and_logs_no_password(secured, cli, start_replica, tmp_path):
    feed = tmp_path / "feed.csv"
    feed.write_text("id,title,store,category\n1,Tea,shop-a,Drinks\n")
    replica = start_replica(kafka=login("replica"))
    outputs = [cli("send", feed, kafka=login("producer")), cli("import", feed, kafka=login("operator"))]
    wait_until(
        lambda: [p.answer.status for p in predictions_in(secured[0]).values()] == [Status.EDITOR],
        replica.last_words,
        timeout=240,
        interval=0.5,
    )
    outputs += [cli("check", kafka=login("replica")), cli("status", kafka=login("operator"))]
    for log in (replica.output(), *(result.output for result in outputs)):
        assert "SASL" in log
        assert PASSWORD not in log


def test_a_wrong_password_is_named_at_once_but_not_shown(cli):
    result = cli("check", check=False, kafka=login("replica", "wrong-password"), timeout_seconds=600)
    assert "check the security settings" in result.output
    assert "wrong-password" not in result.output


def test_a_missing_acl_is_named(cli):
    result = cli("auto", "off", check=False, kafka=login("producer"))
    assert re.search(r"Error: cannot describe topcat\.labels: .*authorization failed.*ACLs", result.output)
