"""The `fix` command."""

import itertools
import secrets
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import click

from stream_topcat.cli.stored_offers import (
    DRY_RUN,
    not_a_product_option,
    stored_offers,
    titled,
    with_conditions,
    yes_option,
)
from stream_topcat.cli.streaming import (
    by_option,
    caught_up_learner,
    dry_run_option,
    plural,
    say,
    submit,
    with_cluster,
)
from stream_topcat.clock import now
from stream_topcat.errors import TopcatError
from stream_topcat.records import (
    MAX_ACTION_ITEMS,
    Action,
    Answer,
    Effect,
    Expectations,
    Expected,
    Label,
    Offer,
    Rule,
    Status,
    Verdict,
)
from stream_topcat.taxonomy_changes import Names

if TYPE_CHECKING:
    from stream_topcat.categoriser import Model
    from stream_topcat.settings import Settings

type Found = list[tuple[Offer, Answer]]

_BATCH = 50_000
_SHOWN = 10


@click.command()
@with_conditions
@click.option(
    "--from", "origin", default="", metavar="CATEGORY", help="It is now in this category or branch."
)
@click.option("--status", type=click.Choice([status.value for status in Status]), help="It has this status.")
@click.option("--category", default="", help="File the offers under this id or path.")
@not_a_product_option
@yes_option
@by_option
@dry_run_option
@with_cluster
def fix(
    settings: Settings,
    origin: str,
    status: str | None,
    category: str,
    not_a_product: bool,
    yes: bool,
    by: str,
    dry_run: bool,
    **conditions: Any,
) -> None:
    """Decide all the stored offers that match a search, in one action that `retract` takes back.

    It shows the count first. The model learns nothing from it, and offers that come later are not touched:
    those need a rule.
    """
    search = Rule(Effect.ALWAYS_REVIEW, **conditions)
    if bool(category) == not_a_product:
        raise click.UsageError("give either --category or --not-a-product")
    if search == Rule(search.effect) and not (origin or status):
        raise click.UsageError("say which offers to fix, as with --words, --store or --from")
    with caught_up_learner(settings) as learner:
        model = learner.model
        target = Names(model.taxonomy).category(category) if category else ""
        found = _within_cap(_matching(model, stored_offers(settings, search.store), search, origin, status))
        for line in _summary(found):
            say(line)
        if dry_run or not found:
            click.echo(DRY_RUN if dry_run else "Nothing was changed.")
            return
        action = _action(model, [offer for offer, _ in found], target, by)
        if not yes:
            click.confirm("Change them all?", abort=True)
        submit(settings, learner, [action])
    click.echo(f"Fixed {plural(len(found), 'offer')}. To undo it: stream-topcat retract {action.id}")


def _matching(
    model: Model, offers: Iterable[Offer], search: Rule, origin: str, status: str | None
) -> Iterator[tuple[Offer, Answer]]:
    origins = {c.id for c in model.taxonomy.under(Names(model.taxonomy).branch(origin))} if origin else None
    if origins is not None and not origins:
        raise Names(model.taxonomy).unknown(origin)
    for batch in itertools.batched(offers, _BATCH, strict=False):
        met = (
            batch if search == Rule(search.effect) else [batch[i] for i in model.preview_rule(search, batch)]
        )
        for offer, answer in zip(met, model.predict(met), strict=True):
            if status in (None, answer.status) and (origins is None or answer.category in origins):
                yield offer, answer


def _within_cap(matches: Iterator[tuple[Offer, Answer]]) -> Found:
    found = list(itertools.islice(matches, MAX_ACTION_ITEMS))
    if more := sum(1 for _ in matches):
        raise TopcatError(
            f"{len(found) + more:,} offers match, and one fix is limited to {MAX_ACTION_ITEMS:,}. Nothing "
            "was changed. Narrow the search, or make it a rule with `stream-topcat rule add`."
        )
    return found


def _summary(found: Found) -> Iterator[str]:
    from stream_topcat.categoriser.rules.wording import placement

    yield f"The search matches {plural(len(found), 'stored offer')}."
    origins = Counter(placement(answer) for _, answer in found)
    yield from (f"{count:>9,}  from {origin}" for origin, count in origins.most_common(_SHOWN))
    if found:
        yield "For example:"
    yield from (f"  {titled(offer)}" for offer, _ in found[:_SHOWN])


def _action(model: Model, offers: list[Offer], category: str, by: str) -> Action:
    """It is refused if an editor decides one of the offers while the count is on the screen."""
    from stream_topcat.columns import OfferColumns

    verdict = Verdict.CATEGORY if category else Verdict.NOT_A_PRODUCT
    labels = tuple(Label(offer._replace(url=""), category, verdict=verdict) for offer in offers)
    rows = model.decided(OfferColumns.of(offers)).tolist()
    expected = (
        Expected(label.offer, model.decision(row).label_id if row >= 0 else "")
        for label, row in zip(labels, rows, strict=True)
    )
    expects = Expectations(tuple(expected))
    return Action(f"fix-{secrets.token_hex(8)}", by, now(), labels, expects=expects, bulk=True)
