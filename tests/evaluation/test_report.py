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
