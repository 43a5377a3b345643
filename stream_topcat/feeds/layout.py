"""Which column holds which field: by the user's choice, the platform's names, or the common ones."""

import operator
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from stream_topcat.errors import TopcatError
from stream_topcat.feeds.platforms import Notation, Platform, plain_name, plain_names, platform_of
from stream_topcat.feeds.values import is_nothing, listed, text_of
from stream_topcat.taxonomy import SEPARATOR

_GOOGLES_CATEGORY = "google_product_category; google shopping / google product category"
_STRUCTURED_TITLE = "structured_title.content; structured_title"
KNOWN_NAMES = {
    "title": f"title; name; product name; product title; post_title; item name; {_STRUCTURED_TITLE}",
    "id": "id; offer_id; handle; url handle; sku; product_id; item_id",
    "store": "store; shop; merchant; seller; store_id; store_name; external_seller_id",
    "category": "category; google_product_category; product category; "
    "google shopping / google product category; categories; category_path; category.name",
    "brand": "brand; brands; vendor; manufacturer; brand.name",
    "store_category": f"store_category; product_type; categories; {_GOOGLES_CATEGORY}",
    "currency": "currency; price.currency",
    "url": "url; link; product url",
    "deleted": "deleted",
    "split": "split",
    "price": "price; variant price; regular price; price.value; price.amount; variants.price",
    "sale_price": "sale price; special price; sale_price.value; sale_price.amount",
}
"""Each field's common names, best first."""
FIELDS = tuple(KNOWN_NAMES)
_COMMON_ROLES = {"sale_period": "sale_price_effective_date"}
"""Roles are columns that bear on a field without being one. Platforms name the others."""
_FIRST_FILLED = ("id", "price", "store_category")
"""Fields that fall back on their next name in a row where the better one is empty."""
_DISCOUNTS = ("discount", "discount_percent")

_LEVELS = (
    "department; main category; master category; parent category; top category; root category",
    "category; product category; category name",
    "subcategory; product subcategory; subcategory name; subcategory 1; child category",
    "sub subcategory; subcategory 2; article type; type",
    "sub sub subcategory; subcategory 3",
)
_NUMBERED_LEVEL = re.compile(
    r"(?:product)?(?:categor(?:y|ies)|cat)(?:name)?(?:level|lvl|l)?(\d)(?:name)?|(?:level|l)(\d)(?:category)?"
)
_TITLE_SOURCE = re.compile(r'(?:default|trained_algorithmic_media)?:\s*(?:"(.*)"|(.*))', re.DOTALL)


class Columns:
    """The user's `field=column` choices over the known names. An empty column switches the field off."""

    def __init__(self, chosen: Mapping[str, str], labelled: bool) -> None:
        self.chosen = {"id" if f == "offer_id" else f: name for f, name in chosen.items()}
        self.labelled = labelled
        if unknown := self.chosen.keys() - KNOWN_NAMES.keys():
            raise TopcatError(f"--column knows no field {min(unknown)!r}; it knows {', '.join(KNOWN_NAMES)}")

    def places(self, header: Sequence[Any], platform: Platform | None = None) -> dict[str, list[int]]:
        """For each field and role, the columns that may hold it, best first. A category's are its levels."""
        platform = platform or platform_of(header)
        where: defaultdict[str, list[int]] = defaultdict(list)
        for place, name in enumerate(header):
            where[plain_name(name)].append(place)
        found = {field: _chosen(name, header, "category" in field) for field, name in self.chosen.items()}
        if "price" in found:  # a chosen price is the price
            found.setdefault("sale_price", [])
        taken = {place for places in found.values() for place in places}
        taken.update(place for name in plain_names(platform.ignored) for place in where.get(name, ()))

        def free(names: str) -> list[int]:
            places = (place for name in plain_names(names) for place in where.get(name, ()))
            return list(dict.fromkeys(place for place in places if place not in taken))

        for field, common in KNOWN_NAMES.items():
            if field not in found:
                own = platform.names.get(field, "")
                if field == "store_category" and ("category" in self.chosen or not self.labelled):
                    own = own or platform.names.get("category", "")
                places = free(f"{field};{own};{common}")
                if field == "category":
                    places = (_levels(where, taken, platform) or places[:1]) if self.labelled else []
                elif field == "title":
                    places = places[:1] + free(f"{own};{_STRUCTURED_TITLE}")
                elif field not in _FIRST_FILLED:
                    places = places[:1]
                found[field] = list(dict.fromkeys(places))
                taken.update(places)  # so that a label is never evidence for itself
        for role, names in {**_COMMON_ROLES, **platform.names}.items():
            if role not in FIELDS and not (
                role in _DISCOUNTS and {"price", "sale_price"} & self.chosen.keys()
            ):
                found[role] = [place for name in plain_names(names) for place in where.get(name, ())]
        return found

    def rank(self, row: Sequence[Any]) -> tuple[int, bool]:
        """How much a row looks like the header. The first part is 0 if it does not."""
        places = self.places(row)
        found = sum(bool(places[field]) for field in FIELDS)
        return found if places["title"] or found > 1 else 0, sum(bool(cell) for cell in row) > 1

    def require(self, header: Sequence[str], platform: Platform) -> None:
        """Raise `TopcatError`, listing the file's own columns, if one that is needed or chosen is missing."""
        places = self.places(header, platform)
        needed = ["title", "category"] if self.labelled else ["title"]
        for field in needed + [field for field, name in self.chosen.items() if name]:
            if not places[field]:
                what = repr(self.chosen[field]) if self.chosen.get(field) else f"for the {field}"
                raise TopcatError(
                    f"there is no column {what}. The file has: {listed(header)}. "
                    f"Choose one with --column {field}=NAME"
                )


def _chosen(name: str, header: Sequence[Any], has_levels: bool = False) -> list[int]:
    """The column that the user named. `A > B` names one column for each level."""
    exact = [i for i, cell in enumerate(header) if name and str(cell).strip() == name.strip()]
    if not exact and has_levels and ">" in name:
        levels = [_chosen(level, header) for level in name.split(">")]
        return [places[0] for places in levels] if all(levels) else []
    plain = plain_name(name)
    return (exact or [i for i, cell in enumerate(header) if plain and plain_name(cell) == plain])[:1]


def _levels(where: Mapping[str, list[int]], taken: set[int], platform: Platform) -> list[int]:
    """The columns of a category that has one for each level, such as `category` and `sub_category`."""
    if platform.categories.between:
        return []
    free = {name: places[0] for name, places in where.items() if places[0] not in taken}
    named = [next((free[name] for name in plain_names(names) if name in free), None) for names in _LEVELS]
    top, category, sub, *_ = named
    if sub is not None and (category is not None or top is not None):
        return [place for place in named if place is not None]
    matches = ((_NUMBERED_LEVEL.fullmatch(name), place) for name, place in free.items())
    numbered = {int(match[1] or match[2]): place for match, place in matches if match}
    if category is not None and min(numbered, default=0) == 2:
        numbered[1] = category
    elif category is not None or "googleproductcategory" in free:
        return []
    return [numbered[level] for level in sorted(numbered)] if len(numbered) > 1 else []


class Layout:
    """Picks the fields out of the rows under one header."""

    def __init__(self, header: tuple[str, ...], columns: Columns, platform: Platform) -> None:
        self.header, self.width, self.platform = header, len(header), platform
        self.places = places = columns.places(header, platform)
        self.title_column = header[places["title"][0]] if places["title"] else ""
        self.ends_unread = not any(self.width - 1 in found for found in places.values())
        self.discounts = any(places.get(role) for role in _DISCOUNTS)
        self.label_notation, self.store_notation = map(self._notation, ("category", "store_category"))
        self.levelled = [f for f in FIELDS if len(places[f]) > 1 and (f == "category" or f in columns.chosen)]
        self._fields = [(field, places[field]) for field in FIELDS if places[field]]
        titles = [plain_name(header[place]) for place in places["title"]]
        self._structured = "structuredtitle" in titles
        self._title_parts = places.get("title_parts", []) if titles == ["model"] else []

    def pick(self, rows: Sequence[list[Any]]) -> dict[str, list[Any]]:
        """The values of each field that has a column."""
        if min(map(len, rows)) < self.width:
            rows = [cells + [""] * (self.width - len(cells)) for cells in rows]
        picked = {}
        for field, places in self._fields:
            if len(places) == 1:
                picked[field] = [cells[places[0]] for cells in rows]
            else:
                combine = _path if field in self.levelled else _first_filled
                picked[field] = list(map(combine, map(operator.itemgetter(*places), rows)))
        if self._structured:
            picked["title"] = list(map(_unstructured, picked["title"]))
        if self._title_parts:
            picked["title"] = [_joined([cells[place] for place in self._title_parts]) for cells in rows]
        return picked

    def role(self, name: str, cells: list[Any]) -> str:
        """The text of the column with this role, or nothing."""
        places = self.places.get(name)
        return _text(cells[places[0]]) if places and places[0] < len(cells) else ""

    def described(self) -> dict[str, str]:
        """The columns behind each field that has any."""
        return {
            field: (SEPARATOR if field in self.levelled else " or ").join(self.header[p] for p in places)
            for field in FIELDS
            if (places := self.places[field])
        }

    def repeats_header(self, cells: list[Any]) -> bool:
        """As when two exports are pasted together."""
        pairs = zip(cells, self.header, strict=False)
        return all(plain_name(cell) == plain_name(name) for cell, name in pairs)

    def _notation(self, field: str) -> Notation:
        """A column that was added to the platform's own does not have its notation."""
        column = plain_name(self.header[self.places[field][0]]) if self.places[field] else ""
        only = plain_names(self.platform.category_columns)
        added = column in plain_names(f"{field};{_GOOGLES_CATEGORY}")
        own = (
            column in only if only else not added or column in plain_names(self.platform.names.get(field, ""))
        )
        return self.platform.categories if own else Notation(unset=self.platform.categories.unset)


def _text(cell: Any) -> str:
    """Undecodable bytes stay, to be refused with the row."""
    if isinstance(cell, bytes):
        cell = cell.decode(errors="surrogateescape")
    return cell.strip() if isinstance(cell, str) else text_of(cell)


def _first_filled(cells: Sequence[Any]) -> Any:
    for cell in cells:
        if cell is not None and cell == cell and str(cell).strip():  # NaN is unequal to itself
            return cell
    return ""


def _unstructured(cell: Any) -> Any:
    """Google's `default:"Blue mug"` as `Blue mug`."""
    if not (title := _TITLE_SOURCE.fullmatch(_text(cell))):
        return cell
    return title[2] if title[1] is None else title[1].replace('""', '"')


def _joined(cells: Sequence[Any]) -> str:
    """A title from its parts, less those that the last repeats."""
    *firsts, last = map(_text, cells)
    return " ".join([*(part for part in firsts if part not in last), last])


def _path(cells: Sequence[Any]) -> str:
    """A later column may hold the whole path down to its level."""
    levels = [level for level in map(_text, cells) if not is_nothing(level)]
    if any(">" in level for level in levels[1:]):
        return max(levels, key=lambda level: level.count(">"))
    return SEPARATOR.join(levels)
