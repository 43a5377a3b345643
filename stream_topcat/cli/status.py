"""The `status` command."""

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from stream_topcat.cli.streaming import caught_up_learner, json_option, report, with_cluster
from stream_topcat.clock import now

if TYPE_CHECKING:
    from stream_topcat.settings import Settings
    from stream_topcat.stream.admin.findings import Finding


@click.command()
@click.option(
    "--no-model", is_flag=True, help="Leave out the model, which a host with no replica must learn."
)
@click.option("--standings", is_flag=True, help="List every store and category, not only the refuted.")
@json_option
@with_cluster
def status(settings: Settings, no_model: bool, standings: bool, as_json: bool) -> None:
    """Say in one screen whether all is well. The exit code is 1 if it is not."""
    from stream_topcat.stream.admin.findings import guarded
    from stream_topcat.stream.admin.status import model_status, stream_status

    def model() -> Iterator[Finding]:
        with caught_up_learner(settings.model_copy(update={"create_topics": False})) as learner:
            from stream_topcat.stream.admin.trust_status import trust_status

            yield from model_status(learner)
            yield from trust_status(learner.model, standings)

    findings = stream_status(settings, now())
    report(findings if no_model else itertools.chain(findings, guarded("model", model())), as_json)
