"""`stream-topcat run` as a process."""

import os
import re
import socket
import sys

import pytest
from prometheus_client.parser import text_string_to_metric_families

from stream_topcat.local.broker import Broker
from stream_topcat.local.process import Child
from stream_topcat.local.services import variables
from stream_topcat.stream.replica.process import claim_identity
from tests.support import ROOT, changed, wait_until
from tests.support.replicas import Stage, fetch, history, key, label, many_offers, offer


def port_of(child):
    return wait_until(lambda: re.search(r'"http_port": (\d+)', child.output()), child.last_words)[1]


def measured(child):
    families = text_string_to_metric_families(fetch(port_of(child), "/metrics")[1])
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


def serving(child):
    return measured(child).get(("topcat_partitions", "serving"))


def test_two_replicas_with_default_settings_share_a_host_and_both_learn_a_new_category(
    new_stage, start_replica
):
    stage, items = new_stage(partitions=2), [offer(n, f"espresso grinder x{n}") for n in range(40)]
    stage.publish(*history())
    replicas = [start_replica(), start_replica()]
    wait_until(lambda: list(map(serving, replicas)) == [1, 1], interval=0.3)
    stage.publish(*items)
    wait_until(lambda: len(stage.predictions.table()) == len(items))
    stage.publish(label(offer("x", "espresso grinder"), "Kitchen > Grinders"))
    wait_until(
        lambda: {p.answer.category for p in stage.predictions.table().values()} == {"Kitchen > Grinders"}
    )
    for replica in replicas:
        assert fetch(port_of(replica), "/readyz") == fetch(port_of(replica), "/healthz") == (200, "ok\n")
        wait_until(lambda r=replica: measured(r)["topcat_model_version",] == 601)
        figures = measured(replica)
        assert figures["topcat_offers_total", "new"] > 0
        assert (figures["topcat_model_categories",], figures["topcat_label_lag",]) == (4, 0)
    served = {name for name, *_ in figures if name.startswith("topcat_")}
    documented = set(re.findall(r"^\| `(topcat_\w+)", (ROOT / "docs/metrics.md").read_text(), re.MULTILINE))
    after_audits = {f"topcat_standing_{name}" for name in ("audits", "precision", "precision_bound")}
    assert {re.sub("_(bucket|count|sum)$", "", name) for name in served} == documented - after_audits
    assert [replica.stop() for replica in replicas] == [0, 0]
    assert list(stage.settings.state_dir.glob("*.snapshot"))


def test_each_offer_is_answered_once_when_a_replica_joins_and_the_first_is_killed(new_stage, start_replica):
    stage, items = new_stage(partitions=4), many_offers(20_000)
    first = start_replica(session_timeout_seconds=3, batch_size=200)
    stage.publish(*items[:2_000])
    wait_until(lambda: stage.predictions.log(wait=False))
    second, unsent = start_replica(), items[2_000:]
    while len(unsent) > 10_000 and not serving(second):  # offers keep coming while it joins
        stage.publish(*unsent[:100])
        del unsent[:100]
    wait_until(lambda: serving(second), interval=0.3)
    stage.publish(*unsent)
    first.kill()
    wait_until(lambda: len(stage.predictions.table(wait=False)) == len(items), interval=0.5)
    for topic in (stage.predictions, stage.review):
        assert sorted(name for name, _ in topic.log()) == sorted(map(key, items))


def test_a_stalled_batch_fails_liveness_and_is_redone_after_rejoining(stage, tmp_path, request):
    flag, items = tmp_path / "stall", many_offers(50)
    settings = changed(stage.settings, session_timeout_seconds=3, max_poll_seconds=3)
    flag.touch()
    command = [sys.executable, "-m", "tests.support.faulty_replica", flag]
    replica = Child(command, tmp_path / "log", env=os.environ | variables(settings), cwd=ROOT)
    request.addfinalizer(lambda: replica.stop(0))
    stage.publish(*items)
    wait_until(lambda: "stalled" in fetch(port_of(replica), "/healthz")[1], interval=0.3)
    wait_until(lambda: stage.cluster.members(settings.group) == 0, interval=0.3)
    assert [fetch(port_of(replica), path)[0] for path in ("/healthz", "/readyz")] == [503, 503]
    flag.unlink()
    wait_until(lambda: len(stage.predictions.table(wait=False)) == len(items), replica.last_words)
    assert len(stage.predictions.log()) == len(items)
    assert fetch(port_of(replica), "/healthz")[0] == 200


@pytest.mark.slow
def test_sigterm_ends_a_replica_whose_broker_is_gone_and_the_work_is_redone(
    settings, start_replica, tmp_path
):
    items = many_offers(5_000)
    with Broker(tmp_path / "broker") as broker:
        own = {"bootstrap_servers": broker.bootstrap_servers, "session_timeout_seconds": 3}
        with Stage(changed(settings, **own)) as stage:
            stage.publish(*items)
            replica = start_replica(**own, batch_size=1, stop_grace_seconds=1)
            wait_until(lambda: stage.predictions.log(wait=False))
        broker.stop()
        assert replica.stop(grace_seconds=15) in (0, 1)
        broker.start()
        with Stage(changed(settings, **own)) as stage:
            assert sum(stage.cluster.end_offsets(stage.settings.topics.predictions).values()) < len(items)
            stage.start()
            stage.settle()
            assert sorted(name for name, _ in stage.predictions.log()) == sorted(map(key, items))
        broker.kill()


def test_a_taken_port_gives_one_clear_message(start_replica):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        replica = start_replica(http_port=taken.getsockname()[1])
        assert replica.wait() == 1
    assert re.fullmatch(r"Error: cannot listen on .*; set http_host or http_port\n", replica.output())


def test_a_replicas_id_is_its_own_and_survives_a_restart(settings, tmp_path):
    with claim_identity(settings) as first, claim_identity(settings) as second:
        assert first.folder != second.folder
    with (
        claim_identity(settings) as again,
        claim_identity(changed(settings, state_dir=tmp_path)) as elsewhere,
    ):
        assert again == first
        assert len({first.id, second.id, elsewhere.id}) == 3
