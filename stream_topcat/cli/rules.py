"""The `rule` commands."""

import json
import secrets
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from stream_topcat.cli.options import encoding_option
from stream_topcat.cli.stored_offers import (
    DRY_RUN,
    not_a_product_option,
    stored_offers,
    titled,
    with_conditions,
)
from stream_topcat.cli.streaming import (
    by_option,
    caught_up_learner,
    dry_run_option,
    iso,
    json_option,
    plural,
    say,
    submit,
    with_cluster,
)
from stream_topcat.clock import now
from stream_topcat.errors import TopcatError
from stream_topcat.records import Effect, Retraction, Rule, rule_id
from stream_topcat.stream.admin import rule_changes
from stream_topcat.taxonomy_changes import Names

if TYPE_CHECKING:
    from stream_topcat.categoriser import Model
    from stream_topcat.categoriser.rules.review import Preview
    from stream_topcat.settings import Settings

_SHOWN = 20


@click.group()
def rule() -> None:
    """Tell the categoriser what you know for certain."""


@rule.command()
@with_conditions
@click.option("--category", default="", help="File the offers under this id or path.")
@not_a_product_option
@click.option(
    "--never-auto", default="", metavar="CATEGORY", help="No auto answer in this category or branch."
)
@click.option("--always-review", is_flag=True, help="Send the offers to review.")
@by_option
@dry_run_option
@with_cluster
def add(
    settings: Settings,
    category: str,
    not_a_product: bool,
    never_auto: str,
    always_review: bool,
    by: str,
    dry_run: bool,
    **conditions: Any,
) -> None:
    """Add a rule with one effect, for the offers that meet all of its conditions.

    --dry-run shows how many stored offers match, how many would change and from what, a sample, and the
    editors' decisions that disagree.
    """
    given = zip(Effect, (category, not_a_product, never_auto, always_review), strict=True)
    if len(effects := [effect for effect, value in given if value]) != 1:
        raise click.UsageError("give one of --category, --not-a-product, --never-auto and --always-review")
    wanted = Rule(effects[0], category or never_auto, **conditions, editor=by, time=now())
    with caught_up_learner(settings) as learner:
        from stream_topcat.categoriser.rules.review import matches_any, preview

        model = learner.model
        new = rule_changes.checked(model, Names(model.taxonomy), wanted)
        say(f"{_in_words(model, new)}.")
        if dry_run:
            for line in _previewed(preview(model, new, stored_offers(settings, new.store))):
                say(line)
            click.echo(DRY_RUN)
            return
        submit(settings, learner, [new])
    click.echo(f"Added {rule_id(new)}")
    if not matches_any(model, new, stored_offers(settings, new.store)):
        say("It matches no stored offer yet. If that is a typo, `rule remove` takes it back.", err=True)


@rule.command("list")
@json_option
@with_cluster
def list_rules(settings: Settings, as_json: bool) -> None:
    """List the rules in force, oldest first, with their authors, matches and audited precision.

    A rule is marked if it matches nothing, is shadowed by others, has lapsed with its category, or is refuted
    by audits.
    """
    with caught_up_learner(settings) as learner:
        from stream_topcat.categoriser.rules.review import marks
        from stream_topcat.categoriser.rules.wording import describe
        from stream_topcat.categoriser.trust.wording import audited

        rules = learner.model.rules()
    matches = learner.model.rule_matches(stored_offers(settings)) if rules else {}
    for in_force in rules:
        one, path, _, tally, _ = in_force
        found, words = matches[one.id], describe(one, path)
        if as_json:
            figures = {"matches": found.offers, "ruled": found.ruled, "marks": marks(in_force, found)}
            figures |= tally._asdict() | {"precision": tally.precision}
            click.echo(json.dumps(asdict(one) | {"path": path, "description": words} | figures))
            continue
        say(f"{one.id}  {words}" + "".join(f"  [{mark}]" for mark in marks(in_force, found)))
        counts = f"matches {plural(found.offers, 'offer')}, prevails for {found.ruled:,}"
        say(f"    by {one.editor or 'nobody named'} on {iso(one.time)[:10]}; {counts}; {audited(tally)}")
    click.echo(f"Rules: {len(rules):,}.", err=True)


@rule.command()
@click.argument("id_", metavar="ID")
@by_option
@with_cluster
def remove(settings: Settings, id_: str, by: str) -> None:
    """Remove a rule. Its offers get their earlier answers again."""
    with caught_up_learner(settings) as learner:
        from stream_topcat.categoriser.rules.wording import describe

        if not (found := next((r for r in learner.model.rules() if r.rule.id == id_), None)):
            raise TopcatError(f"no rule in force has the id {id_[:200]!r}; `rule list` shows them")
        submit(settings, learner, [Retraction(id_, editor=by, time=now())])
    say(f"Removed {id_}  {describe(found.rule, found.path)}.")


@rule.command("export")
@click.argument("file", type=click.Path(dir_okay=False, allow_dash=True, path_type=Path), default="-")
@with_cluster
def export_rules(settings: Settings, file: Path) -> None:
    """Write the rules in force as CSV, to FILE or stdout. `rule apply` reads it."""
    from stream_topcat.feeds.rule_file import write_rules

    with caught_up_learner(settings) as learner:
        rows = rule_changes.exported(learner.model)
    write_rules(file, rule_changes.EXPORTED_REMARKS, rows)
    click.echo(f"Exported {plural(len(rows), 'rule')}.", err=True)


@rule.command("apply")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--remove-missing", is_flag=True, help="Also remove the rules that the file lacks.")
@encoding_option
@by_option
@dry_run_option
@with_cluster
def apply_rules(
    settings: Settings, file: Path, remove_missing: bool, encoding: str | None, by: str, dry_run: bool
) -> None:
    """Add the rules of a file that are not in force yet. If any row is bad, nothing is written."""
    from stream_topcat.feeds.rule_file import read_rules

    rows = list(read_rules(file, encoding))
    with caught_up_learner(settings) as learner:
        model = learner.model
        new, missing = rule_changes.difference(model, file.name, rows)
        gone = missing if remove_missing else []
        for sign, some in (("+", new), ("-", gone)):
            for one in some[:_SHOWN]:
                say(f"{sign} {_in_words(model, one)}")
        if not dry_run and (actions := list(rule_changes.actions(new, gone, by, secrets.token_hex()))):
            submit(settings, learner, actions)
    others = f"{len(gone):,} removed" if remove_missing else f"{len(missing):,} others stay"
    click.echo(f"Rules: {len(new):,} added, {len(rows) - len(new):,} in force already, {others}.")
    if dry_run:
        click.echo(DRY_RUN)


def _in_words(model: Model, one: Rule) -> str:
    from stream_topcat.categoriser.rules.wording import describe

    category = model.taxonomy.find(one.category) if one.effect is Effect.CATEGORY else None
    return describe(one, category.path if category else "")


def _previewed(found: Preview) -> Iterator[str]:
    from stream_topcat.categoriser.rules.wording import placement

    yield f"It matches {plural(found.matches, 'stored offer')}, and {found.changes:,} would change."
    yield from (f"{count:>9,}  from {origin}" for origin, count in found.origins.most_common(_SHOWN))
    if found.sample:
        yield "For example:"
    for offer, before, after in found.sample:
        yield f"  {titled(offer)}: {placement(before)}  ->  {placement(after)}"
    yield f"Editors' decisions that disagree, and would stay: {found.disagreements:,}."
    yield from (f"  {titled(offer)}: {placement(before)}" for offer, before, _ in found.disagreeing)
