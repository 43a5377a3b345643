"""The `retract` and `auto` commands."""

from typing import TYPE_CHECKING

import click

from stream_topcat.cli import streaming
from stream_topcat.cli.streaming import Time, by_option, dry_run_option, plural, say, with_cluster
from stream_topcat.clock import now

if TYPE_CHECKING:
    from stream_topcat.settings import Settings

_SHOWN = 20


@click.command()
@click.argument("label_id", default="")
@click.option("--editor", default="", help="Take back this editor's labels, in place of one label.")
@click.option("--since", type=Time(), help="Only the editor's labels from this time on (ISO 8601; UTC).")
@click.option("--until", type=Time(), help="Only the editor's labels before this time.")
@by_option
@dry_run_option
@with_cluster
def retract(
    settings: Settings,
    label_id: str,
    editor: str,
    since: int | None,
    until: int | None,
    by: str,
    dry_run: bool,
) -> None:
    """Take back one label, action or rule, or one editor's labels and rules in a time range.

    The model unlearns them, and their offers go back to an earlier label or to the model. A prediction's
    label_id names the label or rule that decided it.
    """
    from stream_topcat.records import Retraction, Rule

    if bool(label_id) == bool(editor) or (label_id and (since, until) != (None, None)):
        raise click.UsageError("give either LABEL_ID, or --editor with --since and --until as needed")
    retraction = Retraction(label_id, editor, since, until, by, now())
    with streaming.caught_up_learner(settings) as learner:
        from stream_topcat.categoriser.rules.wording import describe

        in_force = {found.rule.id: found[:2] for found in learner.model.rules()}
        if dry_run:
            [outcome] = streaming.accepted(learner.model.apply([retraction]))
        else:
            [outcome] = streaming.submit(settings, learner, [retraction])
    if not (outcome.retracted or outcome.removed):
        raise click.ClickException("no standing label or rule matches, so nothing was taken back")
    rules = [item for item in outcome.removed if isinstance(item, Rule)]
    for label in outcome.retracted[:_SHOWN]:
        say(f"- {label.offer.title[:80]}  ->  {label.category or label.verdict}")
    for rule in rules[:_SHOWN]:
        say(f"- {describe(*in_force.get(rule.id, (rule, '')))}")
    counts = {
        "label": len(outcome.retracted),
        "rule": len(rules),
        "exclusion": len(outcome.removed) - len(rules),
    }
    taken = " and ".join(plural(count, noun) for noun, count in counts.items() if count)
    click.echo(f"{'Would retract' if dry_run else 'Retracted'} {taken}.")


@click.command()
@click.argument("state", type=click.Choice(["on", "off"]))
@by_option
@with_cluster
def auto(settings: Settings, state: str, by: str) -> None:
    """Stop all automatic answers at once, or allow them again.

    While it is off, every offer without an editor's decision goes to review. `status` shows the switch.
    """
    from stream_topcat.records import AutoSwitch
    from stream_topcat.stream.kafka.cluster import Cluster
    from stream_topcat.stream.kafka.publisher import Publisher

    Cluster(settings).topic(settings.topics.labels)  # a mistyped prefix must not look like success
    with Publisher(settings) as publisher:
        publisher.publish([AutoSwitch(state == "on", by, now())])
    click.echo(f"Automatic answers are {state}. Stored offers follow as the replicas sweep them.")
