"""The argument and options of commands that read a file of offers or a saved model."""

import contextlib
import functools
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from stream_topcat.cli.options import Command, encoding_option, pairs
from stream_topcat.errors import TopcatError
from stream_topcat.printable import printable

if TYPE_CHECKING:
    from stream_topcat.feeds.reader import Feed

model_path_option = click.option(
    "--model",
    "model_path",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The file that holds the model.",
)
format_option = click.option(
    "--format",
    "output_format",
    type=click.Choice(["csv", "jsonl", "parquet"]),
    help="The output's format.  [default: by the file's extension, else csv]",
)

FILE = click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path)
_FEED_OPTIONS = (
    click.option(
        "--column",
        "columns",
        multiple=True,
        metavar="FIELD=NAME",
        callback=pairs,
        help="The column that holds a field, as in title=Titel.",
    ),
    click.option("--store", default="", help="The store of rows that name none."),
    encoding_option,
    click.option("--sheet", help="The sheet of a workbook."),
    click.option("--member", help="The file to read in a zip archive that holds several."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark of prices."),
)
_FEED_ARGUMENTS = ("columns", "store", "encoding", "sheet", "member", "decimal")
_ANNOUNCING = ("import", "send", "train")
"""These commands keep what they read, so they first say how they read it."""


def with_feed(command: Command) -> Command:
    return click.argument("file", type=FILE)(with_feed_options(command))


def with_optional_feed(command: Command) -> Command:
    return click.argument("file", type=FILE, required=False)(with_feed_options(command))


def with_feed_options(command: Command) -> Command:
    """Turn the parameter `file` into `feed`, or None. Bad rows go to stderr; no good row is an error."""

    @functools.wraps(command)
    def run(*, file: Path | None, **arguments: Any) -> Any:
        from stream_topcat.feeds.reader import Feed

        options = {name: arguments.pop(name) for name in _FEED_ARGUMENTS}
        if file is None:
            return command(feed=None, **arguments)

        def report(line: int, reason: str) -> None:
            click.echo(printable(f"{file.name}, line {line}: {reason}"), err=True)

        with _on_disk(file) as path:
            feed = Feed(path, **options, on_reject=report)
            if click.get_current_context().command.name in _ANNOUNCING:
                feed.on_open = lambda: click.echo(printable(_announcement(feed)), err=True)
            result = command(feed=feed, **arguments)
        for note in doubts(feed):
            click.echo(note, err=True)
        if feed.tally.rejected and not feed.tally.read:
            raise TopcatError(f"{file.name}: no row could be read")
        return result

    decorated: Command = run
    for option in reversed(_FEED_OPTIONS):
        decorated = option(decorated)
    return decorated


@contextlib.contextmanager
def _on_disk(file: Path) -> Iterator[Path]:
    """A pipe is copied, because a feed is opened more than once."""
    if file.is_file():
        yield file
        return
    import shutil
    import tempfile

    with tempfile.TemporaryDirectory(prefix="topcat-") as folder:
        copy = Path(folder, "input")
        with click.open_file(str(file), "rb") as pipe, copy.open("wb") as target:
            shutil.copyfileobj(pipe, target)
        yield copy


def format_name(feed: Feed) -> str:
    return " in ".join([feed.input_file.format, *feed.input_file.archives])


def _announcement(feed: Feed) -> str:
    platform = f" from {feed.tally.platform}" if feed.tally.platform else ""
    columns = ", ".join(f"{field}={names[:80]}" for field, names in feed.tally.columns.items())
    return f"Reading {feed.path.name} as {format_name(feed)}{platform}: {columns}."


def doubts(feed: Feed) -> Iterator[str]:
    """What a person should know about the latest reading."""
    tally = feed.tally
    if feed.input_file.doubt:
        yield feed.input_file.doubt
    found = {name.removeprefix("sale_") for name in tally.columns}
    if absent := [name for name in ("id", "price") if name in tally.absent and name not in found]:
        yield f"No column for the {' or the '.join(absent)}; --column {absent[0]}=NAME chooses one."
    if tally.first_unreadable:
        line, text = tally.first_unreadable
        hint = " If it is a price, give --decimal." if "." in text or "," in text else ""
        yield (
            f"Prices that could not be read, and were left out: {tally.unreadable_prices:,}. "
            f"The first is {text!r} on line {line}.{hint}"
        )
    if tally.clashes.rows:
        lines = ", ".join(f"{line} (as {earlier})" for line, earlier in tally.clashes.first)
        more = " and more" if tally.clashes.rows > len(tally.clashes.first) else ""
        yield (
            f"Rows whose id clashes with an earlier row's: {tally.clashes.rows:,}, on line {lines}{more}. "
            "One id is one offer, and its last row counts; --column id=NAME chooses another id."
        )
    if feed.input_file.cut_short:
        yield "The last row is short and has no line end, so the file may be cut short."
    if tally.rejected:
        yield f"Rows left out: {tally.rejected:,}."
