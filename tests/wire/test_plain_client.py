import os
import re
import subprocess
import sys

from stream_topcat.records import Offer
from stream_topcat.stream.kafka.topics import ensure_topics
from tests.support import ROOT
from tests.support.wire import offers_in


def test_the_manuals_shortest_producer_sends_an_offer(settings, monkeypatch, capsys):
    [code] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/producers.md").read_text(), re.S)
    ensure_topics(settings)
    monkeypatch.chdir(ROOT)
    code = code.replace("127.0.0.1:9092", settings.bootstrap_servers)
    exec(code.replace("topcat.offers", settings.topics.offers), {})
    assert capsys.readouterr().out.endswith("sent\n")
    assert offers_in(settings) == [Offer("Tea", 6.5, "shop-a", "42")]


def test_the_manuals_plain_client_sends_an_offer_answers_its_task_and_sees_the_decision(
    settings, start_replica
):
    [code] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/client.md").read_text(), re.S)
    assert "stream_topcat" not in code
    ensure_topics(settings)
    start_replica()
    where = {
        "TOPCAT_BOOTSTRAP_SERVERS": settings.bootstrap_servers,
        "TOPCAT_TOPIC_PREFIX": settings.topic_prefix,
    }
    run = subprocess.run(
        [sys.executable, "-c", code],
        cwd=ROOT,
        env=os.environ | where,
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert run.stdout.splitlines() == [
        "predicted: review None",
        "to review: Sencha green tea 100 g",
        "decided: editor Drinks > Tea",
    ], run.stderr
