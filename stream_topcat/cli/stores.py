"""The `store` commands."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from stream_topcat.cli.progress import progress_bar
from stream_topcat.cli.stored_offers import DRY_RUN, stored_columns, stored_offers, yes_option
from stream_topcat.cli.streaming import (
    by_option,
    caught_up_learner,
    dry_run_option,
    iso,
    json_option,
    plural,
    say,
    with_cluster,
)
from stream_topcat.clock import now
from stream_topcat.errors import TopcatError
from stream_topcat.records import Rule, StorePause

if TYPE_CHECKING:
    from stream_topcat.categoriser.rules.mappings import StoreCategory
    from stream_topcat.settings import Settings

_COLUMNS = "{:<24} {:>10} {:>5}  {:<16}  {:>12}  {}"


@click.group()
def store() -> None:
    """Show, pause and delist stores, and map their own categories."""


@store.command("list")
@json_option
@with_cluster
def list_stores(settings: Settings, as_json: bool) -> None:
    """List the stores, largest first: live offers, share auto, last change, dead letters and standing."""
    from stream_topcat.stream.admin.stores import StoreFacts, store_facts

    with progress_bar("Reading predictions") as advance:
        stores = store_facts(settings, advance)
    with caught_up_learner(settings) as learner:
        from stream_topcat.categoriser.trust.wording import audited

        standings, paused = learner.model.standings(), learner.model.paused_stores
    stores = {name: StoreFacts() for name in paused} | stores
    if not as_json:
        click.echo(_COLUMNS.format("Store", "Offers", "Auto", "Last change, UTC", "Dead letters", "Standing"))
    for name, facts in sorted(stores.items(), key=lambda item: (-item[1].statuses.total(), item[0])):
        level, tally, wanted = standings.stores.get(name, standings.new_store)
        offers, changed = facts.statuses.total(), iso(facts.last_change) if facts.last_change else None
        auto = facts.statuses["auto"] / max(offers, 1)
        if as_json:
            row: dict[str, Any] = {
                "store": name,
                "offers": offers,
                "auto_share": auto,
                "last_change": changed,
            }
            row |= {"dead_letters": facts.dead_letters, "paused": name in paused, "standing": level}
            click.echo(
                json.dumps(row | tally._asdict() | {"interval": tally.interval, "audits_wanted": wanted})
            )
        else:
            standing = f"{'paused; ' * (name in paused)}{level}, {audited(tally)}"
            figures = f"{offers:,}", f"{auto:.0%}", (changed or "")[:16], f"{facts.dead_letters:,}"
            say(_COLUMNS.format(name or "(no name)", *figures, standing))


@store.command()
@click.argument("name")
@by_option
@with_cluster
def pause(settings: Settings, name: str, by: str) -> None:
    """Send a store's offers to review, except those that an editor has decided."""
    _switch(settings, StorePause(name, True, by, now()))
    say(f"{name} is paused. Its offers go to review as the replicas sweep them.")
    if not any(stored_columns(settings, ["store"], name)):
        say("It has no live offer yet. If the name is mistyped, `store list` shows the others.", err=True)


@store.command()
@click.argument("name")
@by_option
@with_cluster
def resume(settings: Settings, name: str, by: str) -> None:
    """End a store's pause."""
    with caught_up_learner(settings) as learner:
        paused = learner.model.paused_stores
    if name not in paused:
        raise TopcatError(f"{name!r} is not paused; `store list` shows those that are")
    _switch(settings, StorePause(name, False, by, now()))
    say(f"{name} is no longer paused.")


@store.command()
@click.argument("name")
@yes_option
@dry_run_option
@with_cluster
def purge(settings: Settings, name: str, yes: bool, dry_run: bool) -> None:
    """Delist all of a store's offers. Its labels and rules stay, and a feed lists its offers again."""
    from stream_topcat.stream.admin.delisting import WholeFeed
    from stream_topcat.stream.kafka.cluster import Cluster
    from stream_topcat.stream.kafka.publisher import Publisher

    Cluster(settings).topic(settings.topics.predictions)  # a mistyped prefix must not look like success
    with Publisher(settings) as publisher, WholeFeed(settings, publisher.codec, now()) as nothing:
        nothing.stores.add(name)
        with progress_bar("Reading predictions") as advance:
            count = nothing.compare(advance).absent
        say(f"{name} has {plural(count, 'live offer')}.")
        if dry_run or not count:
            click.echo(DRY_RUN if dry_run else "Nothing was delisted.")
        elif yes or click.confirm("Delist them all?", abort=True):
            click.echo(f"Delisted {plural(publisher.write(nothing.deletes()).count, 'offer')}.")


@store.command()
@click.argument("name")
@click.option(
    "--propose",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write a mapping for each category whose offers agree, to edit and give to `rule apply`.",
)
@json_option
@with_cluster
def categories(settings: Settings, name: str, propose: Path | None, as_json: bool) -> None:
    """List a store's own categories, largest first, with samples, the model's suggestion and agreement.

    A mapping is a rule: `rule add --store NAME --store-category THEIRS --category OURS`.
    """
    if propose and propose.exists():
        raise TopcatError(f"{propose} exists already, and may hold your edits")
    with caught_up_learner(settings) as learner:
        from stream_topcat.categoriser.rules.mappings import store_categories

        offers = (offer for offer in stored_offers(settings, name) if offer.store == name)
        found = store_categories(learner.model, offers)
    if not found:
        raise TopcatError(f"{name!r} has no live offer with a category of its own")
    if propose:  # first, as `| head` ends the command
        _propose(propose, name, found)
    for category in found:
        for line in [json.dumps(_fields(category))] if as_json else _lines(category):
            say(line)
    mapped = sum(category.mapping is not None for category in found)
    click.echo(f"Categories: {len(found):,}, of which {mapped:,} are mapped.", err=True)


def _switch(settings: Settings, entry: StorePause) -> None:
    from stream_topcat.records import Offer, check_offer
    from stream_topcat.stream.kafka.cluster import Cluster
    from stream_topcat.stream.kafka.publisher import Publisher

    check_offer(Offer("", store=entry.store, deleted=True))
    Cluster(settings).topic(settings.topics.labels)  # a mistyped prefix must not look like success
    with Publisher(settings) as publisher:
        publisher.publish([entry])


def _fields(category: StoreCategory) -> dict[str, Any]:
    names = ("offers", "suggestion", "agreement", "doubt", "samples")
    rule = category.mapping and category.mapping.rule.id
    return {
        "store_category": category.name,
        **{name: getattr(category, name) for name in names},
        "rule": rule,
    }


def _lines(category: StoreCategory) -> list[str]:
    from stream_topcat.categoriser.rules.wording import effect

    if mapping := category.mapping:
        verdict = f"mapped by {mapping.rule.id}: {effect(mapping.rule, mapping.path)}"
    elif category.suggestion:
        doubt = category.doubt and f"; {category.doubt}"
        verdict = f"suggested: {category.suggestion} ({category.agreement:.0%} agree{doubt})"
    else:
        verdict = "no suggestion"
    samples = (f"{'':>13}{title[:80]}" for title in category.samples)
    return [f"{category.offers:>9,}  {category.name}  ->  {verdict}", *samples]


def _propose(file: Path, name: str, found: list[StoreCategory]) -> None:
    from stream_topcat.feeds.rule_file import write_rules

    rows = [
        (
            Rule(category=category.suggestion, store=name, store_category=category.name),
            (category.offers, round(category.agreement, 2), " | ".join(category.samples)),
        )
        for category in found
        if not (category.mapping or category.doubt)
    ]
    write_rules(file, ("offers", "agreement", "samples"), rows)
    say(
        f"Wrote {plural(len(rows), 'mapping')}. Check them, then run `stream-topcat rule apply {file}`.",
        err=True,
    )
