"""The `send` and `import` commands."""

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


@click.command()
@with_feed
@with_cluster
def send(feed: Feed, settings: Settings) -> None:
    """Send a feed of offers to be classified.

    Sending it again is harmless: unchanged offers write nothing.
    """
    from stream_topcat.stream.kafka.publisher import Publisher
    from stream_topcat.stream.kafka.topics import ensure_topics

    ensure_topics(settings, [settings.topics.offers])
    with Publisher(settings) as publisher, progress_bar("Sending offers") as advance:
        sent = publisher.publish(counted(_fit_to_send(feed), advance)).count
    click.echo(f"Sent {plural(sent, 'offer')} to {settings.topics.offers}.")
    if feed.tally.rejected and not sent:
        raise TopcatError("no offer could be sent")


@click.command("import")
@with_feed
@with_cluster
@click.option("--editor", help="The labels' editor, which `retract` can name.  [default: import:FILE]")
def import_labels(feed: Feed, settings: Settings, editor: str | None) -> None:
    """Import labelled history into the label log.

    The rows are shuffled, since they must be a fair sample. Importing a file again is harmless.
    """
    from stream_topcat.stream.admin.spool import Spool
    from stream_topcat.stream.kafka.publisher import Publisher, event_record

    taxonomy = _taxonomy(settings)
    from stream_topcat.model.shuffle import shuffled

    with Publisher(settings) as publisher, Spool() as spool:
        with progress_bar("Reading labels") as advance:
            for label in counted(_labels(feed, taxonomy, editor or f"import:{feed.path.name}"), advance):
                spool.append(publisher.codec.encode(label))
        with progress_bar("Importing labels", len(spool)) as advance:
            values = counted(spool.take(shuffled(len(spool))), advance)
            sent = publisher.write(event_record(settings.topics.labels, value) for value in values).count
    click.echo(f"Imported {plural(sent, 'label')} into {settings.topics.labels}.")
    if feed.tally.rejected and not sent:
        raise TopcatError("no label could be imported")


def _fit_to_send(feed: Feed) -> Iterator[Offer]:
    from stream_topcat.stream.wire.codec import checked

    for row in feed.offers(keyed=True):
        try:
            yield checked(row.offer)
        except Refused as error:
            feed.reject(row.line, str(error), (row.offer.store, row.offer.offer_id))


def _taxonomy(settings: Settings) -> Taxonomy:
    """The log's taxonomy. An empty log needs no model."""
    from stream_topcat.stream.kafka.cluster import Cluster
    from stream_topcat.stream.kafka.topics import ensure_topics
    from stream_topcat.taxonomy import Taxonomy

    ensure_topics(settings, [settings.topics.labels])
    if not Cluster(settings).end_offsets(settings.topics.labels)[0]:
        return Taxonomy()
    with caught_up_learner(settings) as learner:
        return learner.model.taxonomy


def _labels(feed: Feed, taxonomy: Taxonomy, editor: str) -> Iterator[Label]:
    """A row that the replicas would refuse is reported here, with its line, and stays out of the log."""
    from stream_topcat.feeds.taxonomies import admitted
    from stream_topcat.records import Label, Source
    from stream_topcat.stream.wire.codec import MAX_URL_CHARS

    time = now()
    for offer, category, *_ in admitted(feed.labelled(), taxonomy, feed.reject):
        offer = offer if len(offer.url) <= MAX_URL_CHARS else offer._replace(url="")
        yield Label(offer, category, editor, Source.IMPORT, time)
