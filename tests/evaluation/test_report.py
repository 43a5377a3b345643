import re

import pytest

from tests.support import run_cli


@pytest.mark.parametrize(
    "command", [["evaluate", "--system", "topcat,ect-unigram"], ["replay", "--days", "6"]]
)
def test_the_page_has_every_chart_fetches_nothing_and_keeps_names_as_text(command, data, write, tmp_path):
    labels = zip(data.offers[:500], data.categories, data.splits, strict=False)
    path = write("title,category,split", [(o.title, f"<img src=x {c}", split) for o, c, split in labels])
    run_cli(command[0], path, *command[1:], "--report", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert re.findall('aria-label="(.*?)"', page) == [
        "Precision against coverage",
        "Accuracy against stated confidence",
        "Accuracy on affected offers against day",
        "Accuracy on all against day",
    ]
    assert "&lt;img src=x" in page.partition("Worst confusions")[2]
    assert not re.search(r"<(img|script|link)|url\(|http|\bnan\b", page)


def test_the_page_leads_with_the_terminals_verdict_and_the_work_left(data, write, tmp_path):
    labels = zip(data.offers, data.categories, data.splits, strict=True)
    path = write("title,category,split", [(o.title, c, split) for o, c, split in labels])
    said = run_cli("evaluate", path, "--report", tmp_path / "page.html").stdout.splitlines()[-1].strip()
    lead = " ".join((tmp_path / "page.html").read_text("utf-8").partition("Micro-F1")[0].split())
    assert "of those were right" in said
    assert said in lead
    left, offers = map(int, re.search(r"review (\d+) of these (\d+)", lead.replace(",", "")).groups())
    assert offers == data.splits.count("test")
    assert f"answered {1 - left / offers:.1%}" in said
