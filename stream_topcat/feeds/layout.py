"""Which column holds which field, by Google's, Shopify's and WooCommerce's names or the user's own."""

import functools
import operator
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from stream_topcat.errors import TopcatError

KNOWN_NAMES = {
    "title": ("title", "name", "product name", "product title", "post_title"),
    "id": ("id", "offer_id", "handle", "url handle", "sku", "product_id", "item_id"),
    "store": ("store", "shop", "merchant", "seller", "store_id", "store_name", "external_seller_id"),
    "category": (
        "category",
        "google_product_category",
        "product category",
        "google shopping / google product category",
        "categories",
    ),
    "brand": ("brand", "brands", "vendor", "manufacturer"),
    "store_category": ("store_category", "product_type", "categories"),
    "currency": ("currency", "price.currency"),
    "url": ("url", "link", "product url"),
    "deleted": ("deleted",),
    "split": ("split",),
    "price": ("price", "variant price", "regular price", "sale price", "price.value", "price.amount"),
}
"""Each field's names, best first. `Layout.pick` gives the fields in this order."""

_FIRST_FILLED = ("id", "price", "store_category")
"""Fields that fall back on their next name in a row where the better one is empty."""


@functools.lru_cache(maxsize=4096)
def _plain(name: Any) -> str:
    """Without case or punctuation, Google's `g:`, or the unit in `Price (EUR)`."""
    name = unicodedata.normalize("NFKC", str(name or "")).casefold().strip().removeprefix("g:")
    return "price" if re.match(r"price\s*[(\[]", name) else re.sub(r"[\W_]+", "", name)


_KNOWN = {field: [_plain(name) for name in names] for field, names in KNOWN_NAMES.items()}


class Columns:
    """The user's `field=column` choices over the known names. An empty column switches the field off."""

    def __init__(self, chosen: Mapping[str, str], labelled: bool) -> None:
        self.chosen = {"id" if f == "offer_id" else f: name for f, name in chosen.items()}
        self.labelled = labelled
        if unknown := self.chosen.keys() - KNOWN_NAMES.keys():
            raise TopcatError(f"--column knows no field {min(unknown)!r}; it knows {', '.join(KNOWN_NAMES)}")

    def places(self, header: Sequence[Any]) -> dict[str, list[int]]:
        """For each field, the columns that may hold it, best first."""
        names = [_plain(name) for name in header]
        chosen = {field: self._named(name, header, names) for field, name in self.chosen.items()}
        taken = {place for places in chosen.values() for place in places}
        known = _KNOWN | {"category": _KNOWN["category"] if self.labelled else []}
        if _handle(names) is not None:  # WooCommerce has a Type too, which is no category
            known["store_category"] = [*known["store_category"], "type"]
        found, where = {}, defaultdict(list)
        for place, name in enumerate(names):
            where[name].append(place)
        for field, wanted in known.items():
            places = [place for name in wanted for place in where.get(name, ()) if place not in taken]
            found[field] = chosen.get(field, places if field in _FIRST_FILLED else places[:1])
            taken.update(found[field])  # so that a label is never evidence for itself
        return found

    def rank(self, row: Sequence[Any]) -> tuple[int, bool]:
        """How much a row looks like the header. The first part is 0 if it does not."""
        places = self.places(row)
        found = sum(map(bool, places.values()))
        return found if places["title"] or found > 1 else 0, sum(bool(cell) for cell in row) > 1

    def require(self, header: Sequence[str]) -> None:
        """Raise `TopcatError`, listing the file's own columns, if one that is needed or chosen is missing."""
        places = self.places(header)
        needed = ["title", "category"] if self.labelled else ["title"]
        for field in needed + [field for field, name in self.chosen.items() if name]:
            if not places[field]:
                what = repr(self.chosen[field]) if self.chosen.get(field) else f"for the {field}"
                raise TopcatError(
                    f"there is no column {what}. The file has: {listed(header)}. "
                    f"Choose one with --column {field}=NAME"
                )

    @staticmethod
    def _named(name: str, header: Sequence[Any], names: list[str]) -> list[int]:
        exact = [i for i, cell in enumerate(header) if name and str(cell).strip() == name.strip()]
        plain = _plain(name)
        return (exact or [i for i, other in enumerate(names) if plain and other == plain])[:1]


class Layout:
    """Picks the fields out of the rows under one header."""

    def __init__(self, header: tuple[str, ...], columns: Columns) -> None:
        self.header, self.width = header, len(header)
        self.places = columns.places(header)
        names = [_plain(name) for name in header]
        self.handle = _handle(names)
        self.category_column = "".join(names[place] for place in self.places["category"])
        self.title_column = "".join(header[place] for place in self.places["title"])
        self.ends_unread = not any(self.width - 1 in places for places in self.places.values())
        self._best = operator.itemgetter(*(places[0] if places else -1 for places in self.places.values()))
        self._others = [(i, place) for i, places in enumerate(self.places.values()) for place in places[1:]]

    def pick(self, cells: list[Any]) -> Sequence[Any]:
        """Pads `cells`. A field with no column is empty."""
        if len(cells) < self.width:
            cells += [""] * (self.width - len(cells))
        cells.append("")
        values = self._best(cells)
        if self._others:
            values = list(values)
            for field, place in self._others:
                if values[field] is None or not str(values[field]).strip():
                    values[field] = cells[place]
        return values

    def repeats_header(self, cells: list[Any]) -> bool:
        """As when two exports are pasted together."""
        return all(_plain(cell) == _plain(name) for cell, name in zip(cells, self.header, strict=False))


def listed(names: Iterable[str], most: int = 80) -> str:
    shown = [repr(name[:60]) for name in names if name]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if len(shown) > most else "")


def _handle(names: list[str]) -> int | None:
    """The column that names the product in a Shopify export."""
    return next((place for place, name in enumerate(names) if name in ("handle", "urlhandle")), None)
