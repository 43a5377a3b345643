"""A replica's cost and memory as its catalog grows, and while it imports labels. All offers are generated."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import click

from benchmarks.stream_rig import Line, Supply, broker, describe, median_cost, say
from stream_topcat.local.synthetic import SyntheticOffers

SIZES = [(1_000_000, 2_131, 170_000), (10_000_000, 10_000, 800_000)]
"""Offers, categories and labels."""
STAGES = 10
ROUNDS = 3


def import_while_serving(line, history):
    """Times one small batch of offers after another until the replica has learned every label."""
    rebalances, started, waits = line.metric("topcat_rebalances_total"), time.monotonic(), []
    with ThreadPoolExecutor(1) as pool:
        importing = pool.submit(line.import_history, history)
        while not importing.done() or line.metric("topcat_model_version") < len(history):
            waits.append(line.cost(line.fresh(10)).wall * 10 / 1e6)
            time.sleep(0.2)
        importing.result()
    rebalances = line.metric("topcat_rebalances_total") - rebalances
    spent = f"{time.monotonic() - started:6.0f} s, {rebalances:.0f} rebalances"
    say("import while serving", f"{spent}, offers waited at most {max(waits):.1f} s")
    line.wait_for_model(len(history))


def measure(servers, offers, categories, labels):
    """The median costs of new and re-sent offers once the catalog is full."""
    print(f"{offers:,} offers, {categories:,} categories, {labels:,} labels", flush=True)
    synthetic, sample = SyntheticOffers(categories), min(offers // STAGES, 100_000)
    supply = Supply([offer for offer, _ in synthetic.labelled(min(offers, 300_000), start=labels)])
    with ExitStack() as stack:
        line = Line(stack, servers, supply)
        line.start_replica()
        import_while_serving(line, list(synthetic.labelled(labels)))
        for _ in range(STAGES):
            cost = line.cost(line.fresh(offers // STAGES))
            say(f"filling to {line.sent:,}", f"{cost.cpu:6.1f} µs CPU, {line.memory_mb():,.0f} MB")
        new = [line.cost(line.fresh(sample)) for _ in range(ROUNDS)]
        resent = [line.cost(range(first, offers, offers // sample)) for first in range(ROUNDS)]
        say("new offers", describe(new))
        say("unchanged re-sends", describe(resent))
        line.stop()
        stored = sum(path.stat().st_size for path in line.folder.glob("replica-*/catalog-*/*"))
        say("catalog on disk", f"{stored / line.sent:6.0f} bytes an offer")
    return median_cost(new).cpu, median_cost(resent).cpu


@click.command(help=__doc__)
@click.option("--share", default=1.0, help="Scales the numbers of offers and labels, for a quick run.")
@click.option("--bootstrap-servers", help="A broker to use in place of a fresh local one.")
def main(share, bootstrap_servers):
    with broker(bootstrap_servers) as servers:
        small, large = (
            measure(servers, int(n * share), kinds, int(labels * share)) for n, kinds, labels in SIZES
        )
    new, resent = (cost / baseline for cost, baseline in zip(large, small, strict=True))
    print(f"Large against small: {new:.2f}× the CPU for new offers, {resent:.2f}× for re-sends")


if __name__ == "__main__":
    main()
