"""The kinds of feature. Each is counted in a table of its own; `docs/model.md` describes them."""

# Those of the title come first. The combiner reads the ones before PRIOR.
(
    WORD, FIRST, SECOND, THIRD, OPENING, CLOSING, CLAUSE, BIGRAM, PAIR, PREFIX, GRAM, SHAPE,
    STORE, PRICE, STORE_PRICE, BRAND, STORE_CATEGORY,
    PRIOR, TITLE,
) = range(19)  # fmt: skip
TABLES = TITLE + 1

OTHER_STORES_CATEGORY = TABLES
"""No table, but a bit in a mask of hidden tables: what other stores mean by the store's category."""
