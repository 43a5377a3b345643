"""The commands that need no Kafka: `train`, `predict` and `explain`."""

import contextlib
import gc
import itertools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from stream_topcat.cli.files import format_option, model_path_option, with_feed
from stream_topcat.cli.options import with_settings
from stream_topcat.errors import TopcatError
from stream_topcat.printable import printable

if TYPE_CHECKING:
    from stream_topcat.categoriser import Model
    from stream_topcat.categoriser.explanation import Explanation
    from stream_topcat.feeds.reader import Feed, Row
    from stream_topcat.settings import Settings

_BATCH = 2_000
_SPLITS_NAMED = 5
_HEADER = (
    "id",
    "title",
    "price",
    "category",
    "confidence",
    "status",
    "store",
    "path",
    "reason",
    "ancestor",
    "verdict",
    "label_id",
)

_split_option = click.option("--split", help="Use only rows with this value in their split column.")


@click.command()
@with_feed
@model_path_option
@_split_option
@click.option(
    "--taxonomy",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A taxonomy file. Rows of any other category are left out.",
)
@with_settings("target_precision", "formula")
def train(feed: Feed, model_path: Path, split: str | None, taxonomy: Path | None, settings: Settings) -> None:
    """Learn a labelled file and save the model. No Kafka is needed."""
    from stream_topcat.categoriser import Model
    from stream_topcat.cli.progress import progress_bar
    from stream_topcat.feeds.taxonomies import admitted, read_taxonomy

    if not model_path.parent.is_dir():
        raise TopcatError(f"cannot save the model: there is no folder {model_path.parent}")
    if model_path.exists() and model_path.samefile(feed.path):
        raise TopcatError("--model names the labelled file itself, which it would replace")
    model = Model(**settings.model_options())
    if taxonomy:
        model.load_taxonomy(read_taxonomy(taxonomy))
    rows = list(admitted(_of_split(feed.labelled(), feed, split), model.taxonomy, feed.reject))
    if not rows:
        raise TopcatError(f"{feed.path.name}: there is no labelled row to learn")
    with progress_bar("Learning", len(rows)) as advance:
        model.learn([row.offer for row in rows], [row.category for row in rows], progress=advance)
    model.save(model_path)
    used = sum(map(bool, model.label_counts().values()))
    click.echo(f"Learned {len(rows):,} labels in {used:,} categories. The model is in {model_path}.")


@click.command()
@with_feed
@model_path_option
@_split_option
@click.option(
    "--output",
    default="-",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    help="The file for the answers.  [default: stdout]",
)
@format_option
@click.option("--jobs", type=click.IntRange(1), help="How many cores to use.  [default: all]")
def predict(
    feed: Feed, model_path: Path, split: str | None, output: Path, output_format: str | None, jobs: int | None
) -> None:
    """Categorise a file of offers with a saved model, and write the answers in the same order."""
    from stream_topcat.cli.parallel import map_in_order
    from stream_topcat.feeds.output import encoded, format_for, write_parts

    if output.exists() and any(path.exists() and output.samefile(path) for path in (feed.path, model_path)):
        raise TopcatError("--output names an input file, which it would replace")
    model, chosen = _loaded(model_path), format_for(output, output_format)
    offers = (row.offer for row in _of_split(feed.offers(), feed, split))
    batches = (tuple(zip(*batch, strict=True)) for batch in itertools.batched(offers, _BATCH, strict=False))
    parts = map_in_order(
        lambda columns: encoded(chosen, _HEADER, _answered(model, columns)),
        batches,
        jobs or os.process_cpu_count() or 1,
    )
    with contextlib.closing(parts):
        write_parts(output, chosen, _HEADER, parts)


@click.command()
@click.argument("title")
@model_path_option
@click.option("--price", type=click.FloatRange(min=0), help="The offer's price.")
@click.option("--store", default="", help="The offer's store.")
@click.option("--brand", default="", help="The offer's brand.")
@click.option("--store-category", default="", help="The store's own category.")
@click.option("--category", help="Weigh the evidence for this id or path.  [default: the best category]")
def explain(model_path: Path, category: str | None, **fields: Any) -> None:
    """Show what each word of TITLE, the price and the store add to a saved model's answer."""
    from stream_topcat.records import Offer, check_offer

    check_offer(offer := Offer(**fields))
    model = _loaded(model_path)
    for line in _explained(model, model.explain(offer, category)):
        click.echo(printable(line))


def _explained(model: Model, explanation: Explanation) -> Iterator[str]:
    from stream_topcat.categoriser.rules.wording import describe

    answer = explanation.answer
    yield f"{answer.confidence:6.1%}  {answer.path or (answer.verdict if answer.label_id else 'no category')}"
    yield from (f"{other.probability:6.1%}  {other.path}" for other in answer.alternatives)
    yield from ("", f"Status: {answer.status}" + (f" ({answer.reason})" if answer.reason else ""))
    yield f"{explanation.why}."
    if explanation.rule:
        rule, path = next(r[:2] for r in model.rules() if r.rule.id == explanation.rule.id)
        yield f"Rule {rule.id}: {describe(rule, path)}."
    if answer.ancestor:
        yield f"Sure of: {answer.ancestor}"
    if explanation.category:
        yield from ("", f"For and against {model.taxonomy.live(explanation.category).path}:")
        for part in sorted(explanation.parts, key=lambda part: -part.weight):
            yield f"{part.weight:+7.2f}  {part.kind:<14}  {part.text}"


def _of_split(rows: Iterator[Row], feed: Feed, split: str | None) -> Iterator[Row]:
    if split is None:
        yield from rows
        return
    seen, wanted = set[str](), split.lower()
    for row in rows:
        if "split" in feed.tally.absent:
            raise TopcatError(f"{feed.path.name}: there is no column for --split")
        if row.split == wanted or len(seen) < _SPLITS_NAMED:
            seen.add(row.split)
        if row.split == wanted:
            yield row
    if seen and wanted not in seen:
        found = ", ".join(map(repr, sorted(seen)))
        raise TopcatError(f"{feed.path.name}: no row has the split {split!r}; it has {found}")


def _loaded(path: Path) -> Model:
    """For a process that only answers."""
    from stream_topcat.categoriser import Model

    model = Model.load(path)
    gc.freeze()  # or every full collection would walk the compiler's objects again
    return model


def _answered(model: Model, fields: Sequence[Sequence[Any]]) -> list[Sequence[Any]]:
    """Columns for `_HEADER`. Offers come as a column for each field, which is quick to send to a worker."""
    from stream_topcat.records import Answer, Offer

    offers = list(map(tuple.__new__, itertools.repeat(Offer), zip(*fields, strict=True), strict=False))
    columns = dict(zip(Offer._fields, fields, strict=True))
    columns.update(zip(Answer._fields, zip(*model.predict(offers), strict=True), strict=True))
    columns |= {"id": columns["offer_id"], "confidence": [round(sure, 6) for sure in columns["confidence"]]}
    return [columns[name] for name in _HEADER]
