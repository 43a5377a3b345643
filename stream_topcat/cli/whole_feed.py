"""`send --full`: the file is all that its stores sell."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import click

from stream_topcat.cli.progress import progress_bar
from stream_topcat.cli.stored_offers import DRY_RUN
from stream_topcat.cli.streaming import counted, plural, say
from stream_topcat.clock import now
from stream_topcat.errors import TopcatError
from stream_topcat.stream.admin.delisting import Comparison, Shortfall, WholeFeed
from stream_topcat.stream.kafka.publisher import Publisher

if TYPE_CHECKING:
    from stream_topcat.feeds.reader import Feed
    from stream_topcat.records import Offer
    from stream_topcat.settings import Settings

_STORES_SHOWN = 10


def send_whole(
    feed: Feed, offers: Iterable[Offer], settings: Settings, dry_run: bool, allow_mass_delisting: bool
) -> None:
    with Publisher(settings) as publisher, WholeFeed(settings, publisher.codec, now()) as whole:
        doubt = _read(feed, offers, whole)
        with progress_bar("Reading predictions") as advance:
            found = whole.compare(advance)
        objection = "" if doubt or allow_mass_delisting else _objection(found)
        if not (dry_run or objection):
            with progress_bar("Sending offers") as advance:
                sent = publisher.write(counted(whole.offers(), advance)).count
                if not doubt:
                    publisher.write(counted(whole.deletes(), advance))
            click.echo(f"Sent {plural(sent, 'offer')} to {settings.topics.offers}.")
    if dry_run or not objection:
        delisted = found.deleted + (0 if doubt else found.absent)
        counts = f"{found.new:,} new, {found.changed:,} changed, {found.unchanged:,} unchanged"
        click.echo(f"{counts}, {delisted:,} delisted.")
        for store, absent, live in [] if doubt else _largest(found.shortfalls):
            say(f"The file lacks {absent:,} of the {plural(live, 'offer')} of {store!r}.")
    if dry_run:
        click.echo(DRY_RUN)
    if doubt:
        raise TopcatError(f"{doubt}, so no offer is delisted for being absent from it")
    if objection and dry_run:
        click.echo(f"A real run would stop: {objection}", err=True)
    elif objection:
        raise TopcatError(objection)


def _read(feed: Feed, offers: Iterable[Offer], whole: WholeFeed) -> str:
    """Returns why the file may not be all that its stores sell, if it may not."""
    feed.on_bad_row = lambda row: whole.keep(*row.key) if row.key else None
    try:
        with progress_bar("Reading offers") as advance:
            whole.add(counted(offers, advance))
    except TopcatError as error:
        if not whole.stores:
            raise
        return f"{error}. The file cannot be read to its end"
    if feed.store and not whole.stores:
        whole.stores.add(feed.store)
    if not feed.tally.complete:
        return f"{feed.path.name} seems to be cut short"
    if feed.tally.unidentified:
        return f"{feed.path.name} has {plural(feed.tally.unidentified, 'bad row')} with no readable id"
    return ""


def _largest(shortfalls: list[Shortfall]) -> list[Shortfall]:
    return sorted(shortfalls, key=lambda shortfall: -shortfall.absent)[:_STORES_SHOWN]


def _objection(found: Comparison) -> str:
    halved = [
        f"{n:,} of the {live:,} offers of {store!r}" for store, n, live in found.shortfalls if 2 * n > live
    ]
    if not halved:
        return ""
    more = f" and {plural(len(halved) - _STORES_SHOWN, 'more store')}" if len(halved) > _STORES_SHOWN else ""
    return (
        f"over half of a store would be delisted: {', '.join(halved[:_STORES_SHOWN])}{more}. "
        "Nothing was sent. If the file is right, add --allow-mass-delisting."
    )
