"""The `send` and `import` commands."""

import itertools
import secrets
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from stream_topcat.cli.files import with_feed
from stream_topcat.cli.progress import progress_bar
from stream_topcat.cli.streaming import caught_up_learner, counted, plural, with_cluster
from stream_topcat.clock import now
from stream_topcat.errors import Refused, TopcatError

if TYPE_CHECKING:
    from stream_topcat.feeds.reader import Feed
    from stream_topcat.records import Label, Offer
    from stream_topcat.settings import Settings
    from stream_topcat.taxonomy import Taxonomy

_BATCH = 2_000
_FEW_ROWS = 1_000


@click.command()
@with_feed
@click.option("--full", is_flag=True, help="The file is all that its stores sell: delist their other offers.")
@click.option("--allow-mass-delisting", is_flag=True, help="With --full, let over half of a store go.")
@click.option("--dry-run", is_flag=True, help="With --full, show the counts and send nothing.")
@with_cluster
def send(feed: Feed, settings: Settings, full: bool, allow_mass_delisting: bool, dry_run: bool) -> None:
    """Send a feed of offers to be classified.

    Sending it again is harmless: unchanged offers write nothing. With --full, a file that cannot be read to
    its end, or has a bad row with no readable id, delists nothing.
    """
    from stream_topcat.stream.kafka.publisher import Publisher
    from stream_topcat.stream.kafka.topics import ensure_topics

    if not full and (allow_mass_delisting or dry_run):
        raise click.UsageError("--allow-mass-delisting and --dry-run need --full")
    ensure_topics(settings, [settings.topics.offers])
    if full:
        from stream_topcat.cli.whole_feed import send_whole

        send_whole(feed, _fit_to_send(feed), settings, dry_run, allow_mass_delisting)
        return
    with Publisher(settings) as publisher, progress_bar("Sending offers") as advance:
        sent = publisher.publish_offers(counted(_fit_to_send(feed), advance)).count
    click.echo(f"Sent {plural(sent, 'offer')} to {settings.topics.offers}.")
    if feed.tally.rejected and not sent:
        raise TopcatError("no offer could be sent")


@click.command("import")
@with_feed
@with_cluster
@click.option("--editor", help="The labels' editor, which `retract` can name.  [default: import:FILE]")
@click.option("--many-categories", is_flag=True, help="Allow more new categories than half of the rows.")
def import_labels(feed: Feed, settings: Settings, editor: str | None, many_categories: bool) -> None:
    """Import labelled history into the label log.

    Only rows that are new or changed are written, shuffled, since they must be a fair sample. Of two rows for
    one offer the later wins. Labels for offers that the file lacks stay as they are.
    """
    from stream_topcat.stream.admin.spool import Spool
    from stream_topcat.stream.kafka.publisher import Publisher, event_record

    with caught_up_learner(settings) as learner:
        from stream_topcat.categoriser.imports import ImportPlan

        plan, taxonomy = ImportPlan(learner.model.categoriser.model), learner.model.taxonomy
    with Publisher(settings) as publisher, Spool() as spool:
        with progress_bar("Reading labels") as advance:
            labels = counted(_labels(feed, taxonomy, editor or f"import:{feed.path.name}"), advance)
            for batch in itertools.batched(labels, _BATCH, strict=False):
                plan.add([label.offer for label in batch], [label.category for label in batch])
                for label in batch:
                    spool.append(publisher.codec.encode(label))
        if len(spool) > _FEW_ROWS and 2 * plan.new_categories > len(spool) and not many_categories:
            raise TopcatError(
                f"{feed.path.name}: its {len(spool):,} rows name {plan.new_categories:,} new categories, "
                "so the category column may be the wrong one. Nothing was imported. "
                "If it is right, add --many-categories."
            )
        order, counts = plan.finish()
        with progress_bar("Importing labels", len(order)) as advance:
            values = counted(spool.take(order), advance)
            sent = publisher.write(event_record(settings.topics.labels, value) for value in values).count
    click.echo(f"Imported {plural(sent, 'label')} into {settings.topics.labels}.")
    left_out = feed.tally.rejected + counts.superseded
    later = f" ({counts.superseded:,} for a later row of the same offer)" if counts.superseded else ""
    click.echo(
        f"Of {plural(len(spool) + feed.tally.rejected, 'row')}: {counts.new:,} new, "
        f"{counts.changed:,} changed, {counts.unchanged:,} unchanged, {left_out:,} left out{later}."
    )
    if feed.tally.rejected and not len(spool):
        raise TopcatError("no label could be imported")


def _fit_to_send(feed: Feed) -> Iterator[Offer]:
    from stream_topcat.stream.wire.codec import checked

    for row in feed.offers(keyed=True):
        try:
            yield checked(row.offer)
        except Refused as error:
            feed.reject(row.line, str(error), (row.offer.store, row.offer.offer_id))


def _labels(feed: Feed, taxonomy: Taxonomy, editor: str) -> Iterator[Label]:
    """A row that the replicas would refuse is reported here, with its line, and stays out of the log."""
    from stream_topcat.feeds.taxonomies import admitted
    from stream_topcat.records import Label, Source
    from stream_topcat.stream.wire.codec import MAX_URL_CHARS

    time, run = now(), secrets.token_hex(6)
    for number, (offer, category, *_) in enumerate(admitted(feed.labelled(), taxonomy, feed.reject)):
        offer = offer if len(offer.url) <= MAX_URL_CHARS else offer._replace(url="")
        yield Label(offer, category, editor, Source.IMPORT, time, f"import-{run}-{number}")
