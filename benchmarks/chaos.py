"""The chaos run on a broker of its own. The exit status is 1 if the checker finds a breach."""

import shutil
import tempfile
import time
from collections import Counter
from pathlib import Path

import click

from stream_topcat.local.broker import Broker
from stream_topcat.settings import Settings
from tests.support.chaos.storm import SETTINGS, Storm, plan


@click.command(help=__doc__)
@click.option("--seed", default=1, show_default=True, help="Fixes the inputs and the order of faults.")
@click.option("--faults", "count", default=50, type=click.IntRange(5), show_default=True, help="How many.")
@click.option("--rate", default=300, show_default=True, help="Inputs a second.")
@click.option("--transactions/--no-transactions", default=True, help="Without them, the checker should fail.")
def main(seed, count, rate, transactions):
    folder, faults, started = (
        Path(tempfile.mkdtemp(prefix="topcat-chaos-")),
        plan(seed, count),
        time.monotonic(),
    )
    click.echo(f"Logs and topics are in {folder}, and stay there if the run fails.")
    with Broker(folder / "broker") as broker:
        settings = Settings(bootstrap_servers=broker.bootstrap_servers, **SETTINGS)
        storm = Storm(settings, folder, seed, transactions=transactions, broker=broker, say=click.echo)
        history, breaches = storm.run(faults, rate)
    kinds = Counter(fault.split()[0] for fault in faults)
    click.echo(f"\n{count} faults in {time.monotonic() - started:.0f} s: {dict(sorted(kinds.items()))}")
    _describe(history)
    for promise, found in breaches.items():
        click.echo(f"\n{promise}: {len(found):,}", nl=False)
        click.echo("".join(f"\n  {sentence}" for sentence in found[:5]))
    if breaches:
        raise SystemExit(1)
    click.echo("The checker found no breach.")
    shutil.rmtree(folder)


def _describe(history):
    inputs = [version for versions in history.inputs.values() for version in versions]
    answers = [version.record for versions in history.predictions.values() for version in versions]
    statuses = Counter(answer["status"] if answer else "deleted" for answer in answers)
    click.echo(
        f"{len(inputs):,} updates of {len(history.inputs):,} offers "
        f"({sum(not version.record for version in inputs):,} deletes, "
        f"{sum(map(len, history.forwarded.values())):,} forwarded), "
        f"{len(history.labels):,} labels, {len(history.rubbish):,} bad records\n"
        f"{len(answers):,} predictions {dict(statuses)}, "
        f"{sum(map(bool, history.tasks.values())):,} open tasks"
    )


if __name__ == "__main__":
    main()
