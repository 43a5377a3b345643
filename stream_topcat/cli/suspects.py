"""The `suspects` command."""

import math
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from stream_topcat.cli.files import with_optional_feed
from stream_topcat.cli.progress import progress_bar
from stream_topcat.cli.streaming import caught_up_learner, with_cluster
from stream_topcat.clock import now

if TYPE_CHECKING:
    from stream_topcat.evaluation.suspects import Suspect
    from stream_topcat.feeds.reader import Feed
    from stream_topcat.settings import Settings

_HEADER = ("id", "title", "price", "store", "category", "suggested", "confidence", "doubt")


def _limit(_: click.Context, __: click.Parameter, text: str) -> Callable[[int], int]:
    """How many to keep, given the number of labels."""
    if re.fullmatch(r"\d{1,3}(\.\d+)?%", text):
        return lambda labels: math.ceil(labels * float(text[:-1]) / 100)
    if re.fullmatch(r"\d{1,12}", text):
        return lambda _: int(text)
    raise click.BadParameter("give a number, such as 200, or a share of the labels, such as 5%")


@click.command()
@with_optional_feed
@click.option(
    "--top",
    default="5%",
    show_default=True,
    callback=_limit,
    help="At most so many, or this share of the labels.",
)
@click.option("--send", is_flag=True, help="Open a review task for each, and print no CSV.")
@with_cluster
def suspects(feed: Feed | None, top: Callable[[int], int], send: bool, settings: Settings) -> None:
    """Print the labels most likely to be wrong as CSV, the most doubtful first.

    The labels are those of FILE, or without one those that stand in the label log. Each is judged by a
    model that has not seen its title.
    """
    from stream_topcat.cli import stored_labels
    from stream_topcat.evaluation.labelled import Labelled
    from stream_topcat.evaluation.suspects import find_suspects, progress_total
    from stream_topcat.feeds.output import CsvWriter, standard_output
    from stream_topcat.stream.kafka.topics import ensure_topics
    from stream_topcat.taxonomy import Taxonomy

    if send:
        ensure_topics(settings, [settings.topics.review])
    if feed:
        labels, confirmed, taxonomy = stored_labels.Stored(Labelled.read(feed), set(), Taxonomy())
    else:
        with caught_up_learner(settings) as learner:
            labels, confirmed, taxonomy = stored_labels.read_stored(settings, learner.model)
    with progress_bar("Judging", progress_total(labels)) as advance:
        doubted = [suspect for suspect in find_suspects(labels, advance) if suspect.offer not in confirmed]
    chosen = doubted[: top(len(labels))]
    if send:
        outcome = f"Review tasks opened: {stored_labels.send(settings, chosen, taxonomy, now()):,}."
    else:
        with standard_output() as output:
            CsvWriter(output, _HEADER).write(map(_cells, chosen))
        outcome = f"Listed: {len(chosen):,}."
    click.echo(f"The model disagrees with {len(doubted):,} of {len(labels):,} labels. {outcome}", err=True)


def _cells(suspect: Suspect) -> tuple[Any, ...]:
    offer, stored, suggested = suspect
    figures = (round(suggested.probability, 4), round(suspect.doubt, 4))
    return (offer.offer_id, offer.title, offer.price, offer.store, stored.path, suggested.path, *figures)
