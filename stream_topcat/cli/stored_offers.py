"""What the commands that search the stored offers share."""

from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, Any

import click

from stream_topcat.cli.options import Command
from stream_topcat.cli.progress import progress_bar

if TYPE_CHECKING:
    from stream_topcat.records import Offer
    from stream_topcat.settings import Settings

DRY_RUN = "Dry run: nothing was changed."
_CONDITIONS = (
    click.option("--words", default="", help="The title has each of these words, in any order."),
    click.option("--phrase", default="", help="The title has these words in a row."),
    click.option("--without-words", default="", help="The title has none of these words."),
    click.option("--without-phrase", default="", help="The title lacks this phrase."),
    click.option("--store", default="", help="The offer is this store's."),
    click.option("--store-category", default="", help="The store's own category is this one."),
    click.option("--store-branch", default="", help="The store's own category is this one or lies under it."),
    click.option("--brand", default="", help="The offer has this brand."),
    click.option("--min-price", type=float, help="The price is at least this."),
    click.option("--max-price", type=float, help="The price is at most this."),
)
not_a_product_option = click.option("--not-a-product", is_flag=True, help="The offers are not products.")
yes_option = click.option("--yes", is_flag=True, help="Go ahead without asking.")


def with_conditions(command: Command) -> Command:
    """Adds an option for each condition of a rule, named as its field."""
    for option in reversed(_CONDITIONS):
        command = option(command)
    return command


def stored_columns(
    settings: Settings, names: Collection[str], store: str = ""
) -> Iterator[dict[str, list[Any]]]:
    """Batches of these fields of the live offers' predictions. There are none before a replica has run."""
    from stream_topcat.stream.admin.predictions import live_columns
    from stream_topcat.stream.kafka.cluster import Cluster

    if Cluster(settings).describe([settings.topics.predictions]):
        with progress_bar("Reading predictions") as advance:
            yield from live_columns(settings, names, advance, [store] if store else None)


def stored_offers(settings: Settings, store: str = "") -> Iterator[Offer]:
    """The live offers of one store, or of all."""
    from stream_topcat.stream.admin.predictions import OFFER_FIELDS, offers_of

    for columns in stored_columns(settings, OFFER_FIELDS, store):
        yield from offers_of(columns)


def titled(offer: Offer) -> str:
    return f"{offer.store}/{offer.offer_id}  {offer.title[:70]}"
