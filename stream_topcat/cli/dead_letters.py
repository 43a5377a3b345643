"""The `dead-letters` commands."""

import base64
import json
from collections import Counter, deque
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from stream_topcat.cli.options import Command
from stream_topcat.cli.streaming import Time, dry_run_option, iso, json_option, plural, say, with_cluster
from stream_topcat.errors import Refused
from stream_topcat.records import offer_key

if TYPE_CHECKING:
    from stream_topcat.settings import Settings
    from stream_topcat.stream.outputs import DeadLetter
    from stream_topcat.stream.wire.codec import Codec

_REASONS_SHOWN = 10


@click.group("dead-letters")
def dead_letters() -> None:
    """List and replay the records that could not be read as offers."""


def _filters(command: Command) -> Command:
    since = click.option(
        "--since", type=Time(), help="Only those rejected from this time on (ISO 8601; UTC)."
    )
    reason = click.option(
        "--reason", default="", metavar="TEXT", help="Only those whose reason has this text."
    )
    topic = click.option("--topic", default="", help="Only those that came from this topic.")
    return since(reason(topic(command)))


@dead_letters.command("list")
@_filters
@click.option("--last", type=click.IntRange(0), default=20, show_default=True, help="How many; 0 for all.")
@json_option
@with_cluster
def list_letters(settings: Settings, last: int, as_json: bool, **filters: Any) -> None:
    """Show the latest dead letters, and count the reasons. JSON has their bytes in base64."""
    from stream_topcat.stream.wire.codec import Codec

    reasons = Counter[str]()
    latest: deque[DeadLetter] = deque(maxlen=last)
    for letter in _letters(settings, Codec(settings), **filters):
        reasons[letter.reason] += 1
        latest.append(letter) if last else _show(letter, as_json)
    for letter in latest:
        _show(letter, as_json)
    _summarise(plural(reasons.total(), "dead letter"), reasons)


@dead_letters.command()
@_filters
@dry_run_option
@with_cluster
def replay(settings: Settings, dry_run: bool, **filters: Any) -> None:
    """Send on the dead letters that the present settings can read.

    They go to our offers topic with their original time, so they replace nothing newer.
    """
    from stream_topcat.stream.kafka.cluster import Cluster
    from stream_topcat.stream.kafka.publisher import Outgoing, Publisher
    from stream_topcat.stream.wire.codec import Codec

    Cluster(settings).topic(settings.topics.offers)  # fail with one message, before a producer complains
    codec, still_bad = Codec(settings), Counter[str]()

    def offers() -> Iterator[Outgoing]:
        for letter in _letters(settings, codec, **filters):
            try:
                offer, clocks = codec.revived(letter)
                key = offer_key(offer.store, offer.offer_id)
                yield Outgoing(settings.topics.offers, key, codec.encode(offer), (clocks,))
            except Refused as error:
                still_bad[str(error)] += 1

    if dry_run:
        click.echo(f"Would replay {plural(sum(1 for _ in offers()), 'dead letter')}.")
    else:
        with Publisher(settings, codec) as publisher:
            click.echo(f"Replayed {plural(publisher.write(offers()).count, 'dead letter')}.")
    if still_bad:
        _summarise(f"{still_bad.total():,} still unreadable", still_bad)


def _letters(
    settings: Settings, codec: Codec, since: int | None, reason: str, topic: str
) -> Iterator[DeadLetter]:
    from stream_topcat.stream.kafka.reader import read_all
    from stream_topcat.stream.wire.envelope import record_time

    for message in read_all(settings, settings.topics.dead_letters):
        if record_time(message) < (since or 0):
            continue
        try:
            letter = codec.dead_letter(message)
        except Refused as error:
            say(f"Offset {message.offset()} is no dead letter: {error}", err=True)
            continue
        if reason.lower() in letter.reason.lower() and topic in ("", letter.topic):
            yield letter


def _show(letter: DeadLetter, as_json: bool) -> None:
    if as_json:
        fields = letter._asdict() | {"time": iso(letter.time)}
        click.echo(json.dumps(fields, default=lambda data: base64.b64encode(data).decode()))
    else:
        key = letter.key[:80].decode(errors="backslashreplace") if letter.key else "(no key)"
        say(f"{iso(letter.time)}  {letter.topic}[{letter.partition}]@{letter.offset}  {key}  {letter.reason}")


def _summarise(heading: str, reasons: Counter[str]) -> None:
    click.echo(heading + (":" if reasons else "."), err=True)
    for reason, count in reasons.most_common(_REASONS_SHOWN):
        say(f"{count:>9,}  {reason}", err=True)
