"""The CSV that commands write."""

import csv
import io
import random

from stream_topcat.feeds.output import CsvWriter, unquoted

PIECES = ["tea", "茶", " ", ",", '"', "\r", "\n", "=1+1", "-", "@", "＝", "\t", ""]


def test_any_text_comes_back_as_written_and_none_is_a_formula():
    chance = random.Random(0)
    for _ in range(300):
        pieces = chance.sample(PIECES, 3)
        rows = [["".join(chance.choices(pieces, k=3)), chance.choice([None, -1.5, "a"])] for _ in range(4)]
        CsvWriter(text := io.StringIO(newline="")).write(rows)
        read = list(csv.reader(io.StringIO(text.getvalue(), newline="")))
        assert [[unquoted(title), other] for title, other in read] == [[a, str(b or "")] for a, b in rows]
        assert not any(title.startswith(tuple("=-@＝\t\r\n")) for title, _ in read)
