import os
import re
import subprocess
import sys

from stream_topcat.stream.kafka.topics import ensure_topics
from tests.support import ROOT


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
