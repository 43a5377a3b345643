import re

from tests.support import ROOT


def test_the_example_on_the_models_page_runs(tmp_path, monkeypatch):
    [example] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/model.md").read_text("utf-8"), re.DOTALL)
    monkeypatch.chdir(tmp_path)
    exec(example, {})
    assert (tmp_path / "topcat.model").exists()
