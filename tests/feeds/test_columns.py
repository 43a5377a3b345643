import pytest

from stream_topcat import Offer, TopcatError

SHOPIFY = """Handle,Title,Vendor,Product Category,Type,Variant SKU,Variant Price,Image Src
mug,Blue mug,Acme,Kitchen > Mugs,Cups,M-1,5.00,a.jpg
mug,,,,,M-2,6.00,
mug,,,,,,,b.jpg
hat,Sun hat,Acme,Uncategorized,,H-1,9.00,
hat,,,,,H-2,9.00,
lost,,,,,L-1,1.00,
"""
WOOCOMMERCE = r"""ID,Type,SKU,Name,Regular price,Sale price,Categories
,simple,M-1,Blue mug,5,4,"Sale, Kitchen > Mugs\, cups"
17,simple,H-1,Sun hat,,8,Hats
"""
GOOGLE = """id\ttitle\tlink\tprice\tbrand\tproduct_type\tgoogle_product_category
a1\tBlue mug\thttps://shop-a.example/1\t15.00 USD\tAcme\tCups\t2169
"""


def test_a_shopify_product_is_one_offer_whatever_its_variants_and_images(read):
    result = read(SHOPIFY)
    assert result.offers == [
        Offer("Blue mug", 5, "", "mug", "Acme", "Cups"),
        Offer("Sun hat", 9, "", "hat", "Acme"),
    ]
    assert result.rejected == {7: "the title is empty"}


def test_shopifys_uncategorized_is_no_label(read):
    result = read(SHOPIFY, labelled=True)
    assert ([row.category for row in result.rows], list(result.rejected)) == (["Kitchen > Mugs"], [5, 7])


def test_woocommerce_falls_back_on_the_sku_and_the_sale_price(read):
    result = read(WOOCOMMERCE)
    assert (result.ids, result.prices) == (["M-1", "17"], [4, 8])
    assert result.offers[1].store_category == "Hats"


def test_a_label_is_never_evidence_for_itself(read):
    rows = read(WOOCOMMERCE, labelled=True).rows
    assert [(r.category, r.offer.store_category) for r in rows] == [
        ("Kitchen > Mugs, cups", ""),
        ("Hats", ""),
    ]
    [row] = read(GOOGLE, labelled=True, columns={"category": "product_type"}).rows
    assert (row.category, row.offer.store_category) == ("Cups", "2169")


def test_googles_names_are_known_and_the_link_names_the_store(read):
    [row] = read(GOOGLE, labelled=True).rows
    assert row.offer == Offer(
        "Blue mug", 15, "shop-a.example", "a1", "Acme", "Cups", "USD", "https://shop-a.example/1"
    )
    assert row.category == "2169"


def test_a_missing_column_lists_the_files_own(read):
    with pytest.raises(TopcatError, match="The file has: 'Nr', 'Titel', 'Preis'"):
        read("Export\nNr;Titel;Preis\n1;Tasse, blau, groß, rund;5\n")
    with pytest.raises(TopcatError, match="no column for the category"):
        read('{"title": "Mug"}', labelled=True)


def test_any_column_can_be_mapped_or_switched_off(read):
    columns = {"title": "titel", "price": "Preis (Brutto)", "brand": ""}
    assert read("Name;Titel;Preis (Brutto);Brand\nx;Tasse;5,50;y\n", columns=columns).offers == [
        Offer("Tasse", 5.5)
    ]


@pytest.mark.parametrize(
    ("columns", "message"), [({"price": "Prix"}, "no column 'Prix'"), ({"cost": "a"}, "no field")]
)
def test_a_mistyped_mapping_is_an_error(read, columns, message):
    with pytest.raises(TopcatError, match=message):
        read("title,price\nMug,5\n", columns=columns)


def test_an_unreadable_price_is_counted_and_the_offer_stays(read):
    result = read("title,Price (EUR)\nMug,on request\nCup,\nHat,-1\nCap,3\n")
    assert result.prices == [None, None, None, 3]
    assert (result.tally.unreadable_prices, result.tally.first_unreadable) == (2, (2, "on request"))


@pytest.mark.parametrize(
    ("price", "other", "amount"),
    [("1.299", "5,50", 1299), ("1.299", "5.50", 1.299), ("1.299", "5", None), ("1,299", "5,50", 1.299),
     ("1,299", "5", 1299), ("R$ 1.299", "5.50", 1299)],
)  # fmt: skip
def test_a_price_that_reads_two_ways_follows_the_files_others(read, price, other, amount):
    assert read(f"title;price\nMug;{price}\nCup;{other}\n").prices[0] == amount


def test_offers_with_no_id_get_the_same_one_in_any_order(read):
    ids = read("title,price\nMug,1\nCup,2\n", keyed=True).ids
    assert len(set(ids)) == 2
    assert read("title,price\nCup,3\nMug,4\n", keyed=True).ids == ids[::-1]


def test_ids_with_no_store_are_not_sent_until_the_store_is_named(read):
    with pytest.raises(TopcatError, match="--store"):
        read("id,title\n1,Mug\n", keyed=True)
    assert read("id,title\n1,Mug\n", keyed=True, store="shop-a").offers == [Offer("Mug", None, "shop-a", "1")]


def test_an_id_that_a_spreadsheet_has_rounded_is_not_sent(read):
    result = read("id,title\n4.00638E+12,Mug\n4E12,Cup\n", keyed=True, store="shop-a")
    assert result.ids == ["4E12"] and "rounded" in result.rejected[2]


def test_a_delete_needs_only_its_id(read):
    result = read("id,store,title,deleted\n1,a,,TRUE\n2,a,Mug,\n3,a,Cup,maybe\n", keyed=True)
    assert [offer.deleted for offer in result.offers] == [True, False]
    assert list(result.rejected) == [4]
