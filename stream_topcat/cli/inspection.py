"""The `inspect` command."""

import textwrap
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from stream_topcat.cli.files import format_name, with_feed
from stream_topcat.printable import printable

if TYPE_CHECKING:
    from stream_topcat.feeds.reader import Feed, Row

_COMMONEST = 10
_MOST_COUNTED = 100_000


@click.command()
@with_feed
@click.option("--labels", is_flag=True, help="Read it as `import` and `train` do.  [default: as `send` does]")
@click.option(
    "--offers", "shown", default=5, type=click.IntRange(0), help="How many offers to show.  [default: 5]"
)
def inspect(feed: Feed, labels: bool, shown: int) -> None:
    """Show how a file is read: its format, columns, first offers and categories. Nothing is sent."""
    first: list[Row] = []
    categories: Counter[str] = Counter()
    storeless = 0
    for row in feed.labelled() if labels else feed.offers():
        if len(first) < shown:
            first.append(row)
        category = row.category if labels else row.offer.store_category
        if category and (category in categories or len(categories) < _MOST_COUNTED):
            categories[category] += 1
        storeless += bool(row.offer.offer_id) and not row.offer.store
    lines = [*_overview(feed), *_columns(feed), *_offers(first), *_categories(categories, labels)]
    for line in [*lines, "", *_remarks(feed, categories, labels, storeless)]:
        click.echo(printable(line))


def _overview(feed: Feed) -> Iterator[str]:
    file, tally = feed.input_file, feed.tally
    details = [format_name(feed), file.encoding or file.guess, file.element and f"offers in <{file.element}>"]
    yield f"Format    {', '.join(filter(None, details))}"
    yield f"Platform  {tally.platform or 'none that is known'}"
    extra = f", and {tally.extra_rows:,} rows that only add to one" if tally.extra_rows else ""
    yield f"Offers    {tally.read:,}{extra}"


def _columns(feed: Feed) -> Iterator[str]:
    from stream_topcat.feeds.values import listed

    yield from ("", "Columns")
    yield from (f"  {field:<15} {names}" for field, names in feed.tally.columns.items())
    if unused := listed(feed.tally.unused, 20):
        yield from textwrap.wrap(
            unused, 110, initial_indent=f"  {'not used':<16}", subsequent_indent=" " * 18
        )


def _offers(rows: list[Row]) -> Iterator[str]:
    if rows:
        yield from ("", "First offers")
    for offer, category, _, line, _ in rows:
        price = "" if offer.price is None else f"{offer.price:.15g} {offer.currency}".strip()
        fields = {"id": offer.offer_id, "price": price, "store": offer.store, "brand": offer.brand}
        fields |= {"store_category": offer.store_category, "category": category}
        yield f"  {line:>4}  {offer.title}"
        if details := ", ".join(f"{name}: {value}" for name, value in fields.items() if value):
            yield f"        {details}"


def _categories(counts: Counter[str], labels: bool) -> Iterator[str]:
    if counts:
        yield from ("", f"{'Categories' if labels else 'Store categories'}: {len(counts):,}")
    yield from (f"  {count:>9,}  {path}" for path, count in counts.most_common(_COMMONEST))
    if len(counts) > _COMMONEST:
        yield f"  {'':>9}  and {len(counts) - _COMMONEST:,} more"


def _remarks(feed: Feed, categories: Counter[str], labels: bool, storeless: int) -> Iterator[str]:
    """Doubts beyond those that every command prints."""
    if not labels and storeless:
        yield f"Offers with an id and no store: {storeless:,}. `send` needs --store for them."
    if labels and len(categories) == 1 < feed.tally.read:
        yield "Every row has the same category; --column category=NAME chooses another column."
    if labels and len(categories) > max(20, feed.tally.read / 2):
        yield "Most rows have a category of their own; --column category=NAME chooses another column."
    if not labels and "category" in map(str.lower, feed.tally.unused):
        yield "The category column is read only as a label; --labels shows that reading."
