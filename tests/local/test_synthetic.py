import csv

import pytest

from stream_topcat.local.synthetic import SyntheticOffers
from stream_topcat.records import check_offer


def test_a_stream_can_start_anywhere_and_depends_only_on_the_seed():
    whole = list(SyntheticOffers().labelled(2_500))
    assert list(SyntheticOffers().labelled(1_200, start=1_300)) == whole[1_300:]
    assert list(SyntheticOffers(seed=1).labelled(10)) != whole[:10]
    assert len({offer.offer_id for offer, _ in whole}) == 2_500


@pytest.mark.parametrize("categories", [1, 6, 48, 10_000])
def test_it_has_as_many_categories_as_asked_for(categories):
    synthetic = SyntheticOffers(categories)
    paths = set(synthetic.paths)
    assert len(paths) == categories
    for offer, category in synthetic.labelled(1_000, start=10**9):
        check_offer(offer)
        assert category in paths


def test_the_file_holds_the_same_offers_with_a_fifth_held_out(tmp_path):
    SyntheticOffers().write_csv(tmp_path / "offers.csv", 50)
    rows = list(csv.DictReader((tmp_path / "offers.csv").read_text().splitlines()))
    assert [(r["title"], r["category"]) for r in rows] == [
        (o.title, c) for o, c in SyntheticOffers().labelled(50)
    ]
    assert sum(row["split"] == "test" for row in rows) == 10
