"""The `taxonomy` commands. A category is named by its id or its path."""

import functools
import json
import tempfile
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from stream_topcat.cli.options import Command, encoding_option
from stream_topcat.cli.streaming import (
    by_option,
    caught_up_learner,
    dry_run_option,
    json_option,
    plural,
    say,
    submit,
    with_cluster,
)
from stream_topcat.clock import now
from stream_topcat.records import Entry, Label, Operation, TaxonomyChange
from stream_topcat.stream.admin import rule_changes
from stream_topcat.taxonomy import State, Taxonomy
from stream_topcat.taxonomy_changes import (
    Difference,
    Effect,
    Names,
    apply_with_effects,
    difference,
    unambiguous,
)

if TYPE_CHECKING:
    from stream_topcat.settings import Settings
    from stream_topcat.stream.learner import Learner

_EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_DRY_RUN = "Dry run: nothing was changed."


@click.group()
def taxonomy() -> None:
    """Show and change the categories. Name a category by its id or its path."""


def _change(describe: Command) -> click.Command:
    """Make a command of a function that describes one change."""

    @functools.wraps(describe)
    def run(settings: Settings, by: str, dry_run: bool, **arguments: Any) -> None:
        with caught_up_learner(settings) as learner:
            change = unambiguous(learner.model.taxonomy, describe(**arguments))
            effects = apply_with_effects(learner.model.taxonomy.copy(), change)
            counts = learner.model.label_counts()
            lines = [_worded(effect, counts) for effect in effects]
            lines += _lapsing(learner, (effect.after.id for effect in effects if effect.ends))
            if not dry_run:
                _submit(settings, learner, [change], by)
        for line in lines:
            say(line)
        click.echo(_DRY_RUN if dry_run else "Done.")

    return taxonomy.command()(by_option(dry_run_option(with_cluster(run))))


@taxonomy.command()
@click.argument("under", default="")
@json_option
@with_cluster
def show(settings: Settings, under: str, as_json: bool) -> None:
    """List the live categories, or those UNDER one, with their ids and label counts."""
    with caught_up_learner(settings) as learner:
        tree, counts = learner.model.taxonomy, learner.model.label_counts()
    listed = tree.under(Names(tree).branch(under)) if under else tree
    categories = sorted(listed, key=lambda category: category.path.casefold())
    if under and not categories:
        raise Names(tree).unknown(under)
    for id_, path, *_ in categories:
        if as_json:
            click.echo(json.dumps({"id": id_, "path": path, "labels": counts.get(id_, 0)}))
        else:
            say(f"{counts.get(id_, 0):>9,}  {path}" + ("" if id_ == path else f"  [{id_}]"))
    rule = "labels for others are refused" if tree.loaded else "a label for a new path creates it"
    click.echo(f"Categories: {len(categories):,}; {rule}.", err=True)


@_change
@click.argument("path")
@click.option("--id", "id_", default="", help="An id that never changes.  [default: the path]")
def add(path: str, id_: str) -> TaxonomyChange:
    """Add a category, such as "Audio > MP3 Players"."""
    return TaxonomyChange(Operation.ADD, entries=(Entry(path, id_),))


@_change
@click.argument("category")
@click.argument("name")
def rename(category: str, name: str) -> TaxonomyChange:
    """Give a category or a branch a new NAME. Ids and labels stay."""
    return TaxonomyChange(Operation.RENAME, category, name)


@_change
@click.argument("category")
@click.argument("parent")
def move(category: str, parent: str) -> TaxonomyChange:
    """Move a category, with all below it, under PARENT. "" is the top level."""
    return TaxonomyChange(Operation.MOVE, category, parent)


@_change
@click.argument("category")
@click.argument("into")
def merge(category: str, into: str) -> TaxonomyChange:
    """Merge a category INTO another. Its labels follow, late ones too."""
    return TaxonomyChange(Operation.MERGE, category, into)


@_change
@click.argument("category")
@click.argument("heirs", nargs=-1, required=True)
def split(category: str, heirs: tuple[str, ...]) -> TaxonomyChange:
    """Split a category into HEIRS: full paths, new or not. List it among them to keep it."""
    return TaxonomyChange(Operation.SPLIT, category, entries=tuple(map(Entry, heirs)))


@_change
@click.argument("category")
def retire(category: str) -> TaxonomyChange:
    """Retire a category. Its offers are classified again."""
    return TaxonomyChange(Operation.RETIRE, category)


@taxonomy.command()
@click.argument("file", type=_EXISTING_FILE)
@click.option("--retire-missing", is_flag=True, help="Retire the categories that the file does not list.")
@click.option("--revive", is_flag=True, help="Bring back the file's categories that were split or retired.")
@click.option(
    "--propose",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Change nothing, and write a CSV file with a successor for each category that FILE lacks.",
)
@click.option("--matches", type=_EXISTING_FILE, help="Apply such a file too. Labels and decisions follow.")
@encoding_option
@by_option
@dry_run_option
@with_cluster
def apply(
    settings: Settings,
    file: Path,
    retire_missing: bool,
    revive: bool,
    propose: Path | None,
    matches: Path | None,
    encoding: str | None,
    by: str,
    dry_run: bool,
) -> None:
    """Load Google's or Shopify's taxonomy file, or a list of paths, or move to a new release of one.

    From then on, a label for an unknown category is refused.
    """
    from stream_topcat import taxonomy_release as release
    from stream_topcat.feeds.matches import read_matches
    from stream_topcat.feeds.taxonomies import read_taxonomy

    if propose and matches:
        raise click.UsageError("give --propose first, and --matches when you have checked its file")
    if propose and propose.exists():
        raise click.ClickException(f"{propose} exists already and may have been edited; name another file")
    entries = read_taxonomy(file, encoding)
    with caught_up_learner(settings) as learner:
        tree = learner.model.taxonomy
        differences = difference(tree, entries, revive)
        if propose:
            _propose(settings, learner, differences, propose)
            return
        chosen = read_matches(matches, tree, differences) if matches else []
        changes = release.changes(tree, differences, chosen, retire_missing)
        after = _after(tree, changes)  # a refusal comes before anything is written
        lines, left = release.described(differences, chosen), len(differences.missing) - len(chosen)
        lapsing = _lapsing(learner, (c.id for c in tree if after.with_id(c.id).state is State.RETIRED))
        if not dry_run:
            _submit(settings, learner, changes, by)
    for line in [*lines, *lapsing] if dry_run else lapsing:
        say(line)
    click.echo(f"{differences.summary()}.")
    if matches:
        matched, retired = sum(bool(m.new) for m in chosen), sum(m.retire for m in chosen)
        click.echo(f"Of those not in the file, {matched:,} go to their matches and {retired:,} are retired.")
    if left and retire_missing:
        click.echo(f"{'The others' if matches else 'Those not in the file'} are retired.")
    elif left:
        click.echo(
            f"{'The others' if matches else 'Those not in the file'} stay. "
            "--propose matches.csv finds their successors, and --retire-missing retires them."
        )
    click.echo(f"Live categories afterwards: {len(after):,}.")
    click.echo(_DRY_RUN if dry_run else "Done.")


def _propose(settings: Settings, learner: Learner, differences: Difference, file: Path) -> None:
    from stream_topcat import taxonomy_release as release
    from stream_topcat.feeds.matches import write_matches
    from stream_topcat.stream.admin.archive import logged_events

    tree, counts = learner.model.taxonomy, learner.model.label_counts()
    labels = (event for event in logged_events(settings, lambda *_: None) if isinstance(event, Label))
    titles = release.sample_titles(tree, labels if differences.missing else ())
    proposed = release.propose(
        tree, differences, {id_: some for id_, some in titles.items() if counts.get(id_)}
    )
    write_matches(file, proposed, counts)
    click.echo(f"{differences.summary()}.")
    for why, count in Counter(match.why for match in proposed).most_common():
        click.echo(f"{count:>9,}  {why}")
    say(f"Nothing was changed. Check {file}, then apply the taxonomy with --matches {file}.")


@taxonomy.command()
@with_cluster
def refused(settings: Settings) -> None:
    """List every record of the label log that was refused, and why. It reads the whole log."""
    from stream_topcat.stream.kafka.cluster import Cluster

    Cluster(settings).topic(settings.topics.labels)
    from stream_topcat.stream.learner import Learner

    with tempfile.TemporaryDirectory() as empty, Learner(settings, Path(empty, "snapshot")) as learner:
        while not learner.caught_up and not learner.stalled:
            for offset, event, outcome in learner.fold_next(0.1):
                if outcome.refusal:
                    title = f" on {event.offer.title[:80]!r}" if isinstance(event, Label) else ""
                    say(f"offset {offset}{f', {event.editor}' if event else ''}{title}: {outcome.refusal}")
    if learner.stalled:
        raise click.ClickException(learner.stalled)
    click.echo(f"{plural(learner.refused, 'record')} refused.", err=True)


def _after(before: Taxonomy, changes: Sequence[TaxonomyChange]) -> Taxonomy:
    after = before.copy()
    for change in changes:
        after.apply(change)
    return after


def _submit(settings: Settings, learner: Learner, changes: Sequence[TaxonomyChange], by: str) -> None:
    submit(settings, learner, [replace(change, editor=by, time=now()) for change in changes])


def _lapsing(learner: Learner, ended: Iterable[str]) -> list[str]:
    from stream_topcat.categoriser.rules.wording import describe

    return [
        f"! {one.rule.id} lapses, so its offers go to review: {describe(one.rule, one.path)}"
        for one in rule_changes.lapsing(learner.model, ended)
    ]


def _worded(effect: Effect, counts: dict[str, int]) -> str:
    before, after, heirs = effect
    if before is None:
        return f"+ {after.path}"
    labels = plural(counts.get(before.id, 0), "label")
    if effect.fate == "renamed":
        return f"~ {before.path}  ->  {after.path} ({labels})"
    return f"- {before.path} ({labels}) is {effect.fate}" + (f" into {'; '.join(heirs)}" if heirs else "")
