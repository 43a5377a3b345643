"""Finding labels: by id, by offer and by product.

Labels that share an offer, a product or a category are chained, newest first. Editors' and imported labels
have separate chains, so the one that stands is found at once however many there are.

Two offers are the same product if they have one store and title, unless both state a brand and these differ.
"""

import numpy as np

from stream_topcat.columns import BRAND, OFFER_ID, STORE, STORE_CATEGORY, TEXT_FIELDS, TITLE, OfferColumns
from stream_topcat.jit import kernel, subroutine
from stream_topcat.model.arithmetic import (
    Bytes,
    Floats,
    Integers,
    Key,
    Keys,
    Records,
    Rows,
    find,
    i64,
    mix,
    mix_all,
    u64,
)
from stream_topcat.model.features.characters import plain_key, text_of
from stream_topcat.model.labels.layout import (
    LABEL_ID,
    SAME_BRAND,
    SAME_CATEGORY,
    SAME_OFFER,
    SAME_TITLE,
    Ledger,
)
from stream_topcat.model.labels.sources import DECIDES, IMPORT, OUTRANKS_IMPORTS, TEACHES

LINKS_PER_LABEL = 7
"""At most: its id, four chains, its store and its store's category."""
_PRODUCT, _ID, _CATEGORY, _STORE, _STORE_CATEGORY, _NO_BRAND, _ANY_BRAND = range(1, 8)


@subroutine
def store_key(offers: OfferColumns, offer: int) -> Key:
    return mix_all(u64(_STORE), text_of(offers, offer, STORE))


@subroutine
def store_category_key(ledger: Ledger, row: int) -> Key:
    return plain_key(u64(_STORE_CATEGORY), text_of(ledger.texts, row, STORE_CATEGORY), ledger.cases)


@subroutine
def title_key(offers: OfferColumns, offer: int, cases: Integers) -> Key:
    """Of the store and the title."""
    return mix(plain_key(u64(_PRODUCT), text_of(offers, offer, TITLE), cases), store_key(offers, offer))


@subroutine
def offer_key(offers: OfferColumns, offer: int, title: Key) -> Key:
    """Of the offer under its title."""
    return mix_all(title, text_of(offers, offer, OFFER_ID))


@subroutine
def lot_of(offers: OfferColumns, offer: int) -> float:
    """A fixed hash of the offer's store and id, or title if it has no id, from 0 to 1."""
    name = text_of(offers, offer, OFFER_ID if len(text_of(offers, offer, OFFER_ID)) else TITLE)
    return (mix_all(store_key(offers, offer), name) >> u64(40)) / 2.0**24


@subroutine
def brand_key(offers: OfferColumns, offer: int, cases: Integers) -> Key:
    return plain_key(u64(_PRODUCT), text_of(offers, offer, BRAND), cases)


@subroutine
def linked(links: Records, key: Key) -> int:
    link = find(links, key)
    return i64(link.row if link.key else -1)


@subroutine
def push(ledger: Ledger, key: Key, row: int) -> int:
    """Link a key to a row, and return the row that it had, or -1."""
    link = find(ledger.links, key)
    earlier = i64(link.row if link.key else -1)
    ledger.head[0].links += earlier < 0
    link.key, link.row = key, row
    return earlier


@subroutine
def _newest(ledger: Ledger, key: Key, by_editor: bool, chain: int) -> int:
    """The chain's newest row that is not retracted, or -1."""
    row = linked(ledger.links, mix(key, i64(by_editor)))
    while row >= 0 and (ledger.labels[row].retracted or not DECIDES[ledger.labels[row].source]):
        row = i64(ledger.labels[row].earlier[chain])
    return row


@subroutine
def _stands_alone(ledger: Ledger, row: int) -> bool:
    """Imports with no offer id may be of different offers, so none replaces another."""
    return ledger.labels[row].source == IMPORT and len(text_of(ledger.texts, row, OFFER_ID)) == 0


@subroutine
def link(ledger: Ledger, row: int, title: Key) -> None:
    """Make a new row findable."""
    label, texts = ledger.labels[row], ledger.texts
    rank, brand = i64(OUTRANKS_IMPORTS[label.source]), brand_key(texts, row, ledger.cases)
    push(ledger, mix_all(u64(_ID), text_of(texts, row, LABEL_ID)), row)
    if not _stands_alone(ledger, row):
        label.earlier[SAME_OFFER] = push(ledger, mix(offer_key(texts, row, title), rank), row)
    label.earlier[SAME_TITLE] = push(ledger, mix(mix(title, _ANY_BRAND if brand else _NO_BRAND), rank), row)
    if brand:
        label.earlier[SAME_BRAND] = push(ledger, mix(mix(title, brand), rank), row)
        ledger.head[0].branded += 1
    label.earlier[SAME_CATEGORY] = push(ledger, mix(u64(_CATEGORY), i64(label.category)), row)


@subroutine
def in_force(ledger: Ledger, row: int, title: Key) -> int:
    """Of the labels for the same offer and title as this row, the one that the model learns from, or -1."""
    if _stands_alone(ledger, row):
        return -1 if ledger.labels[row].retracted else row
    own = offer_key(ledger.texts, row, title)
    found = _newest(ledger, own, True, i64(SAME_OFFER))
    while found >= 0 and (ledger.labels[found].retracted or not TEACHES[ledger.labels[found].source]):
        found = i64(ledger.labels[found].earlier[SAME_OFFER])
    return found if found >= 0 else _newest(ledger, own, False, i64(SAME_OFFER))


@subroutine
def own_label(ledger: Ledger, offers: OfferColumns, offer: int, title: Key, by_editor: bool) -> int:
    """The newest label for this very offer under its title, or -1.

    With no id, the brand tells offers apart.
    """
    row = _newest(ledger, offer_key(offers, offer, title), by_editor, i64(SAME_OFFER))
    if row >= 0 and not len(text_of(offers, offer, OFFER_ID)):
        own, labelled = brand_key(offers, offer, ledger.cases), brand_key(ledger.texts, row, ledger.cases)
        return -1 if own and labelled and own != labelled else row
    return row


@subroutine
def product_label(ledger: Ledger, offers: OfferColumns, offer: int, title: Key, by_editor: bool) -> int:
    """The newest label for the same product, or -1."""
    row = _newest(ledger, mix(title, _NO_BRAND), by_editor, i64(SAME_TITLE))
    if not ledger.head[0].branded:
        return row
    brand = brand_key(offers, offer, ledger.cases)
    key, chain = (mix(title, brand), SAME_BRAND) if brand else (mix(title, _ANY_BRAND), SAME_TITLE)
    return max(row, _newest(ledger, key, by_editor, i64(chain)))


@subroutine
def standing_label(ledger: Ledger, offers: OfferColumns, offer: int, title: Key) -> tuple[int, bool]:
    """The row that decides an offer or -1, and whether it is an editor's label for this very offer.

    An editor's label comes before an import, and the offer's own before one for the same product. A lapsed
    label hides older ones, which it had overruled, and is returned if no newer one stands.
    """
    lapsed = -1
    for by_editor in (True, False):
        product = product_label(ledger, offers, offer, title, by_editor)
        # An offer's own label is one for its product too, unless its brand has changed since.
        own = (
            own_label(ledger, offers, offer, title, by_editor)
            if product >= 0 or ledger.head[0].branded
            else -1
        )
        for row in (own, product):
            if row > lapsed:
                if not ledger.labels[row].lapsed:
                    return row, by_editor and row == own
                lapsed = row
    return lapsed, False


@kernel
def find_standing(ledger: Ledger, offers: OfferColumns, rows: Rows) -> None:
    for offer in range(len(rows)):
        row = standing_label(ledger, offers, offer, title_key(offers, offer, ledger.cases))[0]
        rows[offer] = -1 if row < 0 or ledger.labels[row].lapsed else row


@kernel
def draw_lots(offers: OfferColumns, lots: Floats) -> None:
    for offer in range(len(lots)):
        lots[offer] = lot_of(offers, offer)


@kernel
def hash_contents(offers: OfferColumns, contents: Keys) -> None:
    """Of all that the model learns from an offer, as it is written."""
    for offer in range(len(contents)):
        price = offers.prices[offer]
        key = mix(u64(_PRODUCT), np.float64(price if price == price else -1.0).view(np.uint64))
        for field in range(TEXT_FIELDS):
            key = mix_all(key, text_of(offers, offer, field))
        contents[offer] = key


@kernel
def find_imports(ledger: Ledger, offers: OfferColumns, rows: Rows) -> None:
    """The newest import for each offer, or for its product if it has no id."""
    for offer in range(len(rows)):
        title = title_key(offers, offer, ledger.cases)
        if len(text_of(offers, offer, OFFER_ID)):
            rows[offer] = own_label(ledger, offers, offer, title, False)
        else:
            rows[offer] = product_label(ledger, offers, offer, title, False)


@kernel
def hash_offers(offers: OfferColumns, cases: Integers, titles: Keys, owns: Keys, stores: Keys) -> None:
    for offer in range(len(titles)):
        titles[offer], stores[offer] = title_key(offers, offer, cases), store_key(offers, offer)
        owns[offer] = offer_key(offers, offer, titles[offer])


@kernel
def find_ids(links: Records, ids: Bytes, spans: Integers, rows: Rows) -> None:
    for i in range(len(rows)):
        rows[i] = linked(links, mix_all(u64(_ID), ids[spans[i, 0] : spans[i, 1]]))


@kernel
def find_keys(links: Records, keys: Keys, rows: Rows) -> None:
    for i, key in enumerate(keys):
        rows[i] = linked(links, key)


@kernel
def rows_of_category(ledger: Ledger, category: int, rows: Rows) -> None:
    """Fill `rows` from its end with the category's labels that are in force."""
    row, n = linked(ledger.links, mix(u64(_CATEGORY), category)), len(rows)
    while row >= 0 and n:
        if ledger.labels[row].in_force:
            n -= 1
            rows[n] = row
        row = ledger.labels[row].earlier[SAME_CATEGORY]
