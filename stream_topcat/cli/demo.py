"""The `demo` command."""

from typing import TYPE_CHECKING

import click

from stream_topcat.cli.files import FILE, with_feed_options

if TYPE_CHECKING:
    from stream_topcat.feeds.reader import Feed


@click.command()
@click.option("--catalog", "file", type=FILE, help="Your labelled offers.  [default: synthetic offers]")
@click.option("--offers", type=click.IntRange(1), metavar="N", help="Stream at most so many offers.")
@click.option("--keep-running", is_flag=True, help="Stay up afterwards and serve the desk, until Ctrl-C.")
@with_feed_options
def demo(feed: Feed | None, offers: int | None, keep_running: bool) -> None:
    """Show the whole loop on a throwaway local Kafka.

    It imports history, streams held-out offers and prints their accuracy. It then splits a category, and a
    simulated editor answers review tasks until accuracy recovers. Last, a shop of another trade sends its
    offers. Of your file, the rows whose `split` is `test` are held out, else a fifth of the titles. Your
    settings are ignored, and nothing is left behind.
    """
    from stream_topcat.local.demo import scenario, story
    from stream_topcat.local.process import interrupt_on_signals
    from stream_topcat.logs import configure_logs

    configure_logs("error")
    interrupt_on_signals()
    story.play(scenario.from_feed(feed, offers) if feed else scenario.synthetic(offers), keep_running)
