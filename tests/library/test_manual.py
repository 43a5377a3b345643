import re
import shlex

import pytest

from stream_topcat.local.synthetic import SyntheticOffers
from tests.support import ROOT, run_cli

EXAMPLES = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs/python.md").read_text("utf-8"))


@pytest.mark.parametrize("example", EXAMPLES, ids=range(len(EXAMPLES)))
def test_the_librarys_examples_run(example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "assert" in example
    exec(example, {})


def test_the_example_for_files_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    SyntheticOffers(4).write_csv(tmp_path / "labelled.csv", 100)
    (tmp_path / "feed.xml").write_text(
        "<rss><channel><item><title>Stereo headphones</title></item></channel></rss>"
    )
    example = re.search(
        r"(?s)## Without Kafka\s+```sh\n(.*?)```", (ROOT / "docs/files.md").read_text("utf-8")
    )[1]
    _, answers, explained = (
        run_cli(*shlex.split(line.partition(">")[0])[1:]) for line in example.splitlines()
    )
    assert "Audio > Headphones" in answers.stdout
    assert "Audio > Media Players" in explained.stdout
