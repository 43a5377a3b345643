"""Categories, sale prices, ids and bad rows, whatever the platform."""

import hashlib
import json

import pytest

from stream_topcat import TopcatError
from stream_topcat.feeds import clashes
from stream_topcat.feeds.reader import Feed
from tests.feeds.files import table


def labels(read, cells, column="category"):
    rows = read(table([["title", column], *(["x", cell] for cell in cells)]), labelled=True).rows
    return [row.category for row in rows]


@pytest.mark.parametrize(
    "twin",
    ["TEA & COFFEE>GREEN", "Tea &amp; Coffee &gt; Green", "Tea & Coffee->Green", "Tea & Coffee | Green",
     "Tea & Coffee >> Green", "Tea & Coffee » Green", "Tea & Coffee/Green", "['Tea & Coffee', 'Green']",
     "Tea & Coffee|Tea & Coffee > Green", "Sale > New;Tea & Coffee > Green"],
)  # fmt: skip
def test_another_spelling_makes_no_twin(read, twin):
    assert labels(read, ["Tea & Coffee > Green", twin]) == ["Tea & Coffee > Green"] * 2


@pytest.mark.parametrize(
    "cells",
    [["Home, Garden > Jars", "Beauty > Perfume, Mist"], ["Audio/Video", "Toys", "Books"],
     ["Music > AC/DC", "Audio/Video", "Audio/Cables"], ["1.10", "1.1"], ["3 - 6 months", "Toys"]],
)  # fmt: skip
def test_a_mark_inside_a_name_splits_nothing(read, cells):
    assert labels(read, cells, "categories") == cells


def test_slashes_separate_levels_where_the_file_shows_it(read):
    assert labels(read, ["Drinks/Tea", "Drinks / Juice", "Toys"]) == [
        "Drinks > Tea",
        "Drinks > Juice",
        "Toys",
    ]


def test_a_data_frames_numbers_and_gaps_are_no_categories(read):
    assert labels(read, ["7", "7.0", "NULL", "nan", "\\N", "#N/A", "8.00"]) == ["7", "7", "8"]


@pytest.mark.parametrize(
    ("header", "columns"),
    [("category,sub_category,type", {}), ("Category 1,Category 2,Category 3", {}), ("l1,l2,l3", {}),
     ("masterCategory,subCategory,articleType", {}), ("a,b,c", {"category": "a > b > c"})],
)  # fmt: skip
def test_each_level_may_have_a_column(read, header, columns):
    rows = read(
        f"title,{header}\nx,Drinks,Hot,Tea\ny,Drinks,Cold,NULL\n", labelled=True, columns=columns
    ).rows
    assert [row.category for row in rows] == ["Drinks > Hot > Tea", "Drinks > Cold"]


def test_a_chosen_column_is_the_only_level(read):
    [row] = read("title,category,subcategory\nx,Drinks,Tea\n", True, columns={"category": "category"}).rows
    assert row.category == "Drinks"


def test_a_json_list_is_a_path_or_a_list_of_paths(read):
    cells = [["Drinks", "Tea"], ["Drinks", "Drinks > Tea"], [["Sale"], ["Drinks", "Tea"]]]
    rows = read(json.dumps([{"title": "x", "categories": cell} for cell in cells]), labelled=True).rows
    assert [row.category for row in rows] == ["Drinks > Tea"] * 3


def test_googles_category_is_evidence_only_when_it_is_not_the_label(read):
    content = "title,google_product_category\nMug,Kitchen > Mugs\n"
    assert read(content).offers[0].store_category == "Kitchen > Mugs"
    assert read(content, labelled=True).offers[0].store_category == ""


@pytest.mark.parametrize(
    ("sale", "period", "price"),
    [("8", "", 8), ("", "", 10), ("0.00", "", 10), ("12", "", 10), ("N/A", "", 10), ("ask", "", None),
     ("8", "2020-01-01T00:00-0800/2999-01-01T00:00-0800", 8), ("8", "2020-01-01/2020-02-01", 10),
     ("8", "2998-01-01T10:00Z/2999-01-01T10:00Z", 10),
     ("8", "2020-01-01/9999-12-31", 8), ("8", "soon", None)],
)  # fmt: skip
def test_a_current_sale_price_is_the_price(read, sale, period, price):
    content = f"title,price,sale_price,sale_price_effective_date\nMug,10,{sale},{period}\n"
    assert read(content).prices == [price]
    assert read(content, columns={"sale_price": ""}).prices == [10]


@pytest.mark.parametrize(
    ("cells", "price"),
    [("12.990 USD,\nCup,4.50 USD,", 12.99), ('12.990 €,\nCup,"4,50 €",', 12_990), ("1.250,KWD", 1.25),
     ("12.990,CLP\nCup,4.50,USD", None), ("&euro;4.50,", 4.5)],
)  # fmt: skip
def test_the_decimal_mark_follows_prices_in_the_same_currency(read, cells, price):
    assert read(f"title,price,currency\nMug,{cells}\n").prices[0] == price


def test_only_whole_entities_are_decoded(read):
    assert read("title\nKnit&trade; top\nTea&notes; R&D &copy\n").titles == [
        "Knit™ top",
        "Tea&notes; R&D &copy",
    ]


def test_an_id_made_from_a_title_keeps_the_entities_as_written(read):
    expected = hashlib.blake2b(b"Salt &amp; pepper\n", digest_size=10).hexdigest()
    assert read("title\nSalt &amp; pepper\n", keyed=True).ids == [expected]


def test_ids_that_clash_are_counted_with_their_lines(read, monkeypatch):
    monkeypatch.setattr(clashes, "_SPILL_AT", 4)
    rows = "".join(f"{number},a,Mug\n" for number in range(2_000))
    result = read(f"id,store,title\n{rows}7,b,Cup\n7,a,Cup\n0,a,Hat\n")
    assert result.tally.clashes == (2, ((2003, 9), (2004, 2)))


def test_a_bad_row_gives_its_store_and_id_if_they_are_sure(tmp_path):
    (path := tmp_path / "feed").write_text(
        "id,title,store\n1,,a\n,,a\n3,Mug, blue,a\n4.1E+12,Cup,a\n5,Hat,a\n"
    )
    feed, bad = Feed(path), []
    feed.on_bad_row = bad.append
    assert len(list(feed.offers(keyed=True))) == 1
    assert [(row.line, row.key) for row in bad] == [(2, ("a", "1")), (3, None), (4, None), (5, None)]
    assert (feed.tally.unidentified, feed.tally.complete) == (3, True)


def test_a_file_is_complete_only_when_read_to_a_whole_last_row(read, tmp_path):
    assert read("id,title,price\n1,Mug,5").tally.complete
    assert not read("id,title,price\n1,Mug,5\n2,Cu").tally.complete
    (path := tmp_path / "cut").write_text("<rss><item><title>Mug</title></item><item><tit")
    feed = Feed(path)
    with pytest.raises(TopcatError, match="cut short"):
        list(feed.offers())
    assert not feed.tally.complete
