"""What we know of each platform's exports. The next platform is one more row of `PLATFORMS`."""

import functools
import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple


class Notation(NamedTuple):
    """How one cell names its categories."""

    between: str = ""
    """A pattern that separates the categories of a list. With none, the cell names one."""
    levels: str = ""
    """What separates the levels of a path, if not `>`."""
    roots: str = ""
    """A pattern for a start that says nothing, which is dropped."""
    last: bool = False
    """The list runs from broad to narrow."""
    unset: tuple[str, ...] = ()
    """Names that stand for no category."""


class Platform(NamedTuple):
    """Several names in one text are separated by `;`. Case and punctuation in them do not matter."""

    name: str
    signs: str = ""
    """Any of these shows the platform. `a + b` needs both columns, and `<o>` is an offer's XML element."""
    names: Mapping[str, str] = {}
    """The columns of each field or role, best first. They come before the common names."""
    ignored: str = ""
    """Columns with a common name that mean something else here."""
    categories: Notation = Notation()
    category_columns: str = ""
    """If given, only these columns have that notation."""
    extra_kinds: tuple[str, ...] = ()
    """A row whose `kind` is one of these only adds to a product."""
    kinds: tuple[str, ...] = ()
    """Values that show the platform in a header of any language, when an early cell has one."""
    positions: str = ""
    """A pattern for a header of any language, joined by tabs. Its groups are named after fields and roles."""


_CELL, _MEASURE = r"[^\t]*\t", r"[^\t]*[(（][^\t]+[)）]\t"


def _named(*fields: str) -> str:
    return "".join(rf"(?P<{name}>[^\t]*)\t" for name in fields)


_SKU = "sku; Artikelnummer; UGS; COD; REF; артикул"
_UNCATEGORIZED = (
    *("uncategorized", "uncategorised", "unkategorisiert", "non classé", "sin categorizar", "sin categoría"),
    *(
        "senza categoria",
        "sem categoria",
        "geen categorie",
        "bez kategorii",
        "без категории",
        "未分类",
        "未分類",
    ),
)

PLATFORMS = (
    Platform(
        "Wix",
        signs="handleId + fieldType; handle + fieldType",
        names={
            "id": "handleId; handle",
            "category": "collection; primaryCategorySlug; categorySlugs",
            "kind": "fieldType",
            "discount": "discountValue",
            "discount_mode": "discountMode",
        },
        categories=Notation(between=";", unset=("all products", "all-products")),
        extra_kinds=("variant", "media"),
    ),
    Platform(
        "Shopify",
        signs="handle; URL handle",
        names={"store_category": "product_type; type", "price": "variant price; variants.price"}
        | {"product": "handle; URL handle"},
        categories=Notation(unset=_UNCATEGORIZED),
    ),
    Platform(
        "Magento",
        signs="store_view_code; attribute_set_code; product_websites; product_online",
        names={
            "product": "sku",
            "view": "store_view_code",
            "sale_start": "special_price_from_date; special_from_date",
            "sale_end": "special_price_to_date; special_to_date",
        },
        ignored="product_type",
        categories=Notation(
            between=r"[,|](?! )|, (?=Default Category)",
            levels="/",
            roots="Default Category|Root Catalog|Root|Categoria Padrão|Catégorie par défaut",
        ),
    ),
    Platform(
        "BigCommerce",
        signs="item type + product code/SKU; item type + product id + product name; item + id + name + sku",
        names={
            "id": "product id; product code/SKU",
            "category": "category; categories",
            "kind": "item type; item",
        },
        ignored="product type",
        categories=Notation(between=";", levels="/"),
        extra_kinds=("sku", "rule", "variant", "image", "video"),
    ),
    Platform(
        "PrestaShop",
        signs="categories (x,y,z...); active (0/1); price tax excluded; price (tax excl.)",
        names={
            "id": "product id; reference #",
            "category": "categories (x,y,z...); category",
            "price": "price tax included; price (tax incl.); price tax excluded; price (tax excl.); "
            "price tax excluded or price tax included",
            "discount": "discount amount",
            "discount_percent": "discount percent",
            "sale_start": "discount from (yyyy-mm-dd)",
            "sale_end": "discount to (yyyy-mm-dd)",
        },
        categories=Notation(
            between=",", levels="/", roots="Home|Accueil|Inicio|Startseite|Strona główna|Root"
        ),
        category_columns="categories (x,y,z...); categories",
    ),
    Platform(
        "Squarespace",
        signs="product id [non editable]",
        names={"kind": "product type [non editable]", "on_sale": "on sale"},
        categories=Notation(between=",", levels="/"),
        extra_kinds=("",),
    ),
    Platform(
        "WooCommerce",
        signs="regular price + categories; visibility in catalog; Regulärer Preis + Kategorien; "
        "Tarif régulier; Precio normal + Categorías; Prezzo di listino + Categorie; Reguliere prijs; "
        "Базовая цена + Категории",
        names={
            "title": "name; nom; nombre; nome; naam; nazwa; имя",
            "id": f"offer_id; {_SKU}",
            "row_id": "id",
            "sku": _SKU,
            "category": "categories; Kategorien; catégories; categorías; categorie; categorias; categorieën; "
            "kategorie; категории; categories.name",
            "brand": "brands; Marken; marques; marcas; marchi; merken; marki; бренды",
            "price": "regular price; Regulärer Preis; tarif régulier; precio normal; prezzo di listino; "
            "preço normal; preço; reguliere prijs; cena; базовая цена",
            "sale_price": "Angebotspreis; tarif promo; precio rebajado; prezzo in offerta; "
            "preço promocional; actieprijs; cena promocyjna; акционная цена",
            "sale_start": "date sale price starts; date_on_sale_from; Datum, an dem Angebotspreis beginnt; "
            "date de début de promo; día en que empieza el precio rebajado",
            "sale_end": "date sale price ends; date_on_sale_to; Datum, an dem Angebotspreis endet; "
            "date de fin de promo; día en que termina el precio rebajado",
            "kind": "type; typ; tipo; rodzaj; тип",
            "parent": "parent; Übergeordnetes Produkt; superior; genitore; ascendente; hoofd; nadrzędny; "
            "родительский",
        },
        categories=Notation(between=",", unset=_UNCATEGORIZED),
        kinds=("simple", "variable", "variation", "grouped", "external"),
        positions=rf"{_named('row_id', 'kind', 'sku')}(?:[^\t]*GTIN{_CELL})?{_named('title')}(?:{_CELL}){{5}}"
        rf"{_named('sale_start', 'sale_end')}(?:{_CELL}){{6,8}}(?:{_MEASURE}){{4}}(?:{_CELL}){{2}}"
        rf"{_named('sale_price', 'price', 'category')}(?:{_CELL}){{5}}{_named('parent')}",
    ),
    Platform(
        "Open Food Facts",
        signs="code + product_name + brands; code + product_name + categories; categories_tags",
        names={"id": "code", "category": "categories; categories_en; categories_tags"},
        categories=Notation(between=",", roots="[a-z]{2}:", last=True),
        category_columns="categories; categories_en; categories_tags",
    ),
    Platform(
        "Awin",
        signs="aw_product_id; aw_deep_link",
        names={
            "id": "aw_product_id; merchant_product_id",
            "store": "merchant_name; merchant_id",
            "category": "category_name; merchant_product_category_path; merchant_category",
            "store_category": "merchant_product_category_path; merchant_category",
            "price": "search_price; store_price; display_price",
            "url": "merchant_deep_link; aw_deep_link",
        },
    ),
    Platform(
        "Amazon",
        signs="seller-sku + item-name; item_sku + item_name",
        names={"id": "seller-sku; item_sku; listing-id", "price": "standard_price"}
        | {"sale_start": "sale_from_date", "sale_end": "sale_end_date"},
        ignored="product-id",
    ),
    Platform(
        "Yandex YML",
        signs="<offer> + categoryId; <offer> + currencyId",
        names={"currency": "currencyId", "title_parts": "typePrefix; vendor; model", "title": "name; model"},
        ignored="store",
    ),
    Platform(
        "Heureka",
        signs="<shopitem>",
        names={"title": "productname; product", "category": "categorytext", "price": "price_vat"},
        ignored="price",
        categories=Notation(roots=r"Heureka\.\w+"),
    ),
    Platform("Ceneo", signs="<o>", names={"category": "cat"}, categories=Notation(levels="/")),
    Platform(
        "Google Merchant",
        signs="google_product_category; image_link; id + title + link; structured_title",
    ),
)
"""The first whose signs fit is taken."""
UNKNOWN = Platform("")
_EARLY_CELLS = 3


def platform_of(header: Sequence[Any], element: str = "", row: Sequence[Any] = ()) -> Platform:
    """`element` is the XML element of an offer, and `row` is the first row below a header."""
    present = {*map(plain_name, header), f"<{element}>"}
    early = {cell.partition(",")[0] for cell in row[:_EARLY_CELLS] if isinstance(cell, str)}
    for platform in PLATFORMS:
        if platform.positions and (found := re.match(platform.positions, "\t".join(map(str, header)) + "\t")):
            placed = {role: f"{name};{platform.names[role]}" for role, name in found.groupdict().items()}
            placed["id"] = f"{placed['row_id']};{placed['sku']}"
            return platform._replace(names={**platform.names, **placed})
        if any(sign <= present for sign in _signs(platform.signs)) or early.intersection(platform.kinds):
            return platform
    return UNKNOWN


def plain_name(name: Any) -> str:
    """Without case or punctuation, Google's `g:`, or the unit in `Price (EUR)`."""
    return _plain(str(name or "")[:200])


@functools.lru_cache(maxsize=4096)
def _plain(name: str) -> str:
    name = unicodedata.normalize("NFKC", name).casefold().strip().removeprefix("g:").replace(".g:", ".")
    unit = re.match(r"(price|sale.?price|structured.?title)\s*[(\[](?!tax)", name)
    return re.sub(r"[\W_]+", "", unit[1] if unit else name)


@functools.lru_cache(maxsize=1024)
def plain_names(names: str) -> tuple[str, ...]:
    return tuple(filter(None, map(_plain, names.split(";"))))


@functools.cache
def _signs(signs: str) -> list[set[str]]:
    parts = (map(str.strip, sign.split("+")) for sign in signs.split(";"))
    return [{name if name.startswith("<") else _plain(name) for name in sign} for sign in parts]
