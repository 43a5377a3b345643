# ruff: noqa: E501 (the files' lines are as long as their platforms make them)
import json
from pathlib import Path

import pytest

from stream_topcat.feeds.platforms import PLATFORMS
from tests.feeds.files import table

SHOPIFY_JSON = json.dumps({"products": [
    {"id": id_, "title": title, "handle": title.lower(), "product_type": shelf,
     "variants": [{"id": 9, "title": "Small", "price": price}, {"id": 10, "price": "99"}]}
    for id_, title, shelf, price in [(1, "Mug", "Table > Mugs", "5.00"), (2, "Hat", "Wear > Hats", "9.50")]
]})  # fmt: skip
YML = """<yml_catalog><shop><name>Shop</name>{}</shop></yml_catalog>"""
YML_TABLE = """<categories><category id="7">Table</category><category id="8" parentId="7">Mugs</category>
<category id="6" parentId="5">Hats</category><category id="5">Wear</category></categories>"""
YML_OFFERS = """<offers><offer id="1"><name>Mug</name><store>true</store><price>5</price><categoryId>8</categoryId></offer>
<offer id="2"><name>Hat</name><price>9.5</price><oldprice>12</oldprice><categoryId>6</categoryId></offer></offers>"""

# Each holds offer 1, a mug at 5 in Table > Mugs, and offer 2, a hat at 9.5 in Wear > Hats.
EXPORTS = [
    ("Magento", """sku,store_view_code,product_type,categories,name,price,special_price,special_price_to_date
1,,simple,"Default Category,Default Category/Table,Default Category/Table/Mugs",Mug,5,3,6/23/16
1,de,simple,,Tasse,,,
2,,simple,"Default Category/Sale/Summer/Last,Default Category/Wear/Hats",Hat,12,9.5,
"""),
    ("BigCommerce", """Item Type,Product ID,Product Name,Product Type,Product Code/SKU,Price,Sale Price,Category
Product,1,Mug,P,M,5.00,0.00,Gifts;Table/Mugs
  SKU,2,[S]Size=L,,M-L,,,
  Rule,1,[S]Size=L,,M-L,[ADD]2.00,,
Product,2,Hat,P,H,12.00,9.50,Wear/Hats
"""),
    ("BigCommerce", """Item,ID,Name,Type,SKU,Price,Categories
Product,1,Mug,physical,M,5,Table/Mugs
Variant,2,Mug,,M-L,6,
Image,3,,,,,
Product,2,Hat,physical,H,9.5,Wear/Hats
"""),
    ("Wix", """handleId,fieldType,name,collection,sku,price,discountMode,discountValue
1,Product,Mug,Sale;Table > Mugs,M,10.0,PERCENT,50.0
1,Variant,,,M-L,,,
2,Product,Hat,Wear > Hats,,10.0,AMOUNT,0.5
"""),
    ("Squarespace", """Product ID [Non Editable],Product Type [Non Editable],Title,SKU,Price,Sale Price,On Sale,Categories
a,PHYSICAL,Mug,1,5,4,No,"/gifts, /Table/Mugs"
,,,1-L,6,0,No,
b,PHYSICAL,Hat,2,12,9.5,Yes,/Wear/Hats
"""),
    ("PrestaShop", """Product ID;Active (0/1);Name *;Categories (x,y,z...);Price tax excluded;Discount amount
1;1;Mug;Accueil,Accueil/Table/Mugs;5;
2;1;Hat;Wear/Hats;10;0.5
"""),
    ("WooCommerce", """ID,Tipo,SKU,Nombre,Precio rebajado,Precio normal,Categorías
1,simple,M,Mug,,5,"Table, Table > Mugs"
2,"simple, virtual",H,Hat,"9,50",12,"Ofertas, Wear > Hats"
"""),
    ("Shopify", SHOPIFY_JSON),
    ("Shopify", "Handle,Title,Type,Variant Price\n1,Mug,Table > Mugs,5\n1,Mug,,6\n1,,,\n2,Hat,Wear > Hats,9.5\n"),
    ("Awin", """aw_product_id,merchant_name,merchant_category,product_name,search_price,rrp_price
1,Shop A,Table > Mugs,Mug,5,8
2,Shop A,Wear > Hats,Hat,9.5,
"""),
    ("Amazon", """item-name\tlisting-id\tseller-sku\tprice\tproduct-id\tproduct_type
Mug\tL1\t1\t5\tB01\tTable > Mugs
Hat\tL2\t2\t9.5\tB01\tWear > Hats
"""),
    ("Yandex YML", YML.format(YML_TABLE + YML_OFFERS)),
    ("Yandex YML", YML.format(YML_OFFERS + YML_TABLE)),
    ("Heureka", """<SHOP><SHOPITEM><ITEM_ID>1</ITEM_ID><PRODUCTNAME>Mug</PRODUCTNAME><PRODUCT>Mug + gift</PRODUCT>
<PRICE>4</PRICE><PRICE_VAT>5,00</PRICE_VAT><CATEGORYTEXT>Heureka.cz | Table | Mugs</CATEGORYTEXT></SHOPITEM>
<SHOPITEM><ITEM_ID>2</ITEM_ID><PRODUCT>Hat</PRODUCT><DELIVERY><DELIVERY_PRICE>79</DELIVERY_PRICE></DELIVERY>
<PRICE_VAT>9,5</PRICE_VAT><CATEGORYTEXT>Wear | Hats</CATEGORYTEXT></SHOPITEM></SHOP>"""),
    ("Ceneo", """<offers><group name="other"><o id="1" price="5"><cat>Table/Mugs</cat><name>Mug</name></o>
<o id="2" price="9.5"><cat><![CDATA[Wear/Hats]]></cat><name>Hat</name></o></group></offers>"""),
    ("Google Merchant", """id\ttitle\tstructured_title\tprice\tproduct_type\tgoogle_product_category
1\t\ttrained_algorithmic_media:"Mug"\t5 USD\tTable > Mugs\t2169
2\tHat\t:"Other"\t9.5 USD\t\tWear > Hats
"""),
    ("Google Merchant", """<rss xmlns:g="http://base.google.com/ns/1.0"><channel><title>Shop</title>
<item><g:id>1</g:id><g:structured_title><g:digital_source_type>default</g:digital_source_type>
<g:content>Mug</g:content></g:structured_title><g:price>5 USD</g:price><g:image_link>a</g:image_link>
<g:product_type>Table &amp;gt; Mugs</g:product_type></item><item><g:id>2</g:id><title>Hat</title>
<g:price>12 USD</g:price><g:sale_price>9.50 USD</g:sale_price><g:product_type>Wear > Hats</g:product_type></item>
</channel></rss>"""),
]  # fmt: skip


@pytest.mark.parametrize(("platform", "content"), EXPORTS, ids=[platform for platform, _ in EXPORTS])
def test_each_platforms_export_gives_its_two_offers(read, platform, content):
    result = read(content)
    offers = [(o.offer_id, o.title, o.price, o.store_category) for o in result.offers]
    assert offers == [("1", "Mug", 5, "Table > Mugs"), ("2", "Hat", 9.5, "Wear > Hats")]
    assert {offer.store for offer in result.offers} <= {"", "Shop A"}
    assert (result.tally.platform, result.rejected, result.tally.clashes.rows) == (platform, {}, 0)


def test_the_manual_names_every_platform():
    manual = (Path(__file__).parents[2] / "docs/files.md").read_text()
    assert [platform.name for platform in PLATFORMS if f"| {platform.name} |" not in manual] == []


def test_a_woocommerce_variation_is_an_offer_in_its_parents_category(read):
    rows = read("""ID,Type,SKU,Name,Regular price,Categories,Parent
3,variation,,Hat - S,9,,HAT
1,variable,HAT,Hat,,Wear > Hats,
2,variable,,Mug,,Table > Mugs,
4,variation,,Mug - L,5,,id:2
""", labelled=True).rows  # fmt: skip
    assert [(row.offer.offer_id, row.category) for row in rows] == [
        ("3", "Wear > Hats"), ("1", "Wear > Hats"), ("2", "Table > Mugs"), ("4", "Table > Mugs")
    ]  # fmt: skip


def test_woocommerces_columns_are_known_by_position_in_any_language(read):
    header = [f"sarake {letter}" for letter in "abcdefghijklmnopqrstuvwxyzåäö0123456789"]
    header[18:22] = ["Paino (kg)", "Pituus (cm)", "Leveys (cm)", "Korkeus (cm)"]
    cells = {0: "7", 1: "simple", 2: "M", 3: "Muki", 24: "4", 25: "5", 26: "Koti, Koti > Mukit"}
    [row] = read(table([header, [cells.get(place, "") for place in range(len(header))]]), labelled=True).rows
    assert (row.offer.offer_id, row.offer.title, row.offer.price, row.category) == (
        "7",
        "Muki",
        4,
        "Koti > Mukit",
    )


def test_woocommerces_types_show_it_under_names_that_are_mapped(read):
    columns = {"title": "Nimi", "category": "Osastot"}
    [row] = read('ID,Tyyppi,Nimi,Osastot\n7,simple,Muki,"Koti, Koti > Mukit"\n', True, columns=columns).rows
    assert row.category == "Koti > Mukit"


def test_open_food_facts_lists_run_from_broad_to_narrow(read):
    content = "code\tproduct_name\tcategories\tcategories_en\n01\tOats\tFoods, Cereals, en:Flakes\tFlakes\n"
    [row] = read(content, labelled=True).rows
    assert (row.offer.offer_id, row.category, row.offer.store_category) == ("01", "Flakes", "")


def test_a_flat_list_gives_its_narrowest_category(read):
    lists = ["Home,Drinks,Tea", "Drinks,Coffee", "Sale,Tea,Drinks"]
    rows = read(table([["Name *", "Categories (x,y,z...)"], *(["x", cell] for cell in lists)]), True).rows
    assert [row.category for row in rows] == ["Tea", "Coffee", "Tea"]


def test_a_yandex_title_may_come_in_parts(read):
    offer = (
        "<typePrefix>Kettle</typePrefix><vendor>Acme</vendor><model>K 20</model><currencyId>RUB</currencyId>"
    )
    assert read(YML.format(f'<offers><offer id="1">{offer}</offer></offers>')).titles == ["Kettle Acme K 20"]
