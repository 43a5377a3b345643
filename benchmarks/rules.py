"""What do rules, whole feeds and the export of predictions cost?

    python -m benchmarks.rules

One replica on one core serves synthetic offers. Commands are timed whole, start-up included, once each.
"""

import itertools
import random
import time
from contextlib import ExitStack, chdir
from pathlib import Path

import click

from benchmarks.commands import time_command
from benchmarks.stream_rig import Line, broker, say
from stream_topcat import clock
from stream_topcat.local.services import forget_variables
from stream_topcat.local.synthetic import SyntheticOffers
from stream_topcat.records import Action, Effect, Retraction, Rule
from stream_topcat.stream.admin.delisting import await_replicas
from stream_topcat.stream.kafka.publisher import Publisher

HISTORY = 20_000
BATCH = 120_000


def many_rules(labelled, count):
    """Each is made from the words of real titles, so that offers do reach its conditions."""
    chance = random.Random(0)
    for number in range(count):
        (offer, category), (other, _) = chance.sample(labelled, 2)
        word, second = (chance.choice(item.title.split()) for item in (offer, other))
        yield [
            Rule(category=category, words=f"{word} {second}"),
            Rule(category=category, phrase=f"{word} {second}", store=offer.store),
            Rule(category=category, store=offer.store, store_category=f"Shelf {number}"),
            Rule(Effect.ALWAYS_REVIEW, words=f"{word} {second}", min_price=offer.price),
        ][number % 4]


def append(line, *entries):
    """Returns once the replica has swept its stored offers."""
    with Publisher(line.settings) as publisher:
        line.wait_for_model(publisher.publish(entries).offset + 1)


def replica_cost(line, synthetic, start, count):
    """Microseconds of the replica's CPU for each new offer."""
    synthetic.write_csv(Path("batch.csv"), count, start)
    before = line.metric("process_cpu_seconds_total")
    time_command(line.settings, "send batch.csv")
    await_replicas(line.settings)
    return (line.metric("process_cpu_seconds_total") - before) * 1e6 / count


def measure_rules_and_export(line, synthetic, history, rules, batch):
    plain = replica_cost(line, synthetic, HISTORY, batch)
    say("a new offer", f"{plain:.1f} µs CPU")
    export = time_command(line.settings, "export predictions predictions.csv")
    say(f"export predictions, {batch:,}", f"{export}; {export.cpu_seconds * 1e6 / batch / plain:.2f} of that")
    parts = itertools.batched(many_rules(history, rules), 1_000, strict=False)
    append(line, *(Action(f"rules-{n}", "bench", clock.now(), rules=part) for n, part in enumerate(parts)))
    if line.metric("topcat_labels_total") != HISTORY + -(-rules // 1_000):
        raise click.ClickException("the replica has not read every rule")
    ruled = replica_cost(line, synthetic, HISTORY + batch, batch)
    say(f"a new offer with {rules:,} rules", f"{ruled:.1f} µs CPU; {ruled / plain - 1:+.0%}")
    append(line, Retraction(of_editor="bench", time=clock.now()))


def measure_whole_feed(line, synthetic, offers):
    """The whole feed lacks a hundredth of the stored offers."""
    synthetic.write_csv(Path("all.csv"), offers, HISTORY)
    say(f"send, {offers:,}", plain := time_command(line.settings, "send all.csv"))
    await_replicas(line.settings)
    rows = Path("all.csv").read_bytes().splitlines(keepends=True)
    Path("most.csv").write_bytes(b"".join(rows[: len(rows) - offers // 100]))
    full = time_command(line.settings, "send most.csv --full")
    say("send --full", f"{full}; {full.cpu_seconds / plain.cpu_seconds:.2f} times the CPU")
    say("", next(text for text in Path("command.log").read_text().splitlines() if "delisted" in text))
    await_replicas(line.settings)


def measure_new_rule(line, history):
    offer, category = history[0]
    written, started = line.metric("topcat_predictions_total"), time.monotonic()
    cpu = line.metric("process_cpu_seconds_total")
    append(line, Rule(category=category, words=offer.title.split()[0], time=clock.now()))
    seconds, cpu = time.monotonic() - started, line.metric("process_cpu_seconds_total") - cpu
    changed = line.metric("topcat_predictions_total") - written
    say("a new rule reaches them all", f"{seconds:.1f} s, {cpu:.1f} s CPU; {changed:,.0f} new answers")


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--offers", default=1_000_000, help="How many to store.")
@click.option("--rules", default=10_000)
@click.option("--bootstrap-servers", help="A throwaway Kafka to use, in place of a new one.")
def main(offers, rules, bootstrap_servers):
    forget_variables()
    synthetic = SyntheticOffers(300)
    history = list(synthetic.labelled(HISTORY))
    with broker(bootstrap_servers) as servers, ExitStack() as stack:
        line = Line(stack, servers, supply=None)
        stack.enter_context(chdir(line.folder))
        line.import_history(history)
        line.start_replica()
        line.wait_for_model(HISTORY)
        measure_rules_and_export(line, synthetic, history, rules, min(BATCH, offers // 2))
        measure_whole_feed(line, synthetic, offers)
        measure_new_rule(line, history)


if __name__ == "__main__":
    main()
