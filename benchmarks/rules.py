"""What do rules, whole feeds and the export of predictions cost?

    python -m benchmarks.rules --data FOLDER

A replica on one core learns a set's training rows, and is sent its test rows over and over under new ids.
Commands are timed whole, start-up included, once each.
"""

import csv
import itertools
import random
import time
from collections import Counter
from contextlib import ExitStack, chdir
from pathlib import Path

import click

from benchmarks.commands import time_command
from benchmarks.sets import train_and_test, with_sets
from benchmarks.stream_rig import Line, Supply, broker, median_cost, say
from stream_topcat import Model, clock
from stream_topcat.local.services import forget_variables
from stream_topcat.records import Action, Effect, Rule
from stream_topcat.stream.admin.delisting import await_replicas
from stream_topcat.stream.kafka.publisher import Publisher

ROUNDS, ROUND_OFFERS = 3, 40_000


def many_rules(history, count):
    """Words come from the titles, so offers do reach the rules' other conditions."""
    chance = random.Random(0)
    for number, (offer, category) in enumerate(chance.choices(history, k=count)):
        words = [word for word in offer.title.split() if any(map(str.isalpha, word))] or ["word"]
        some = " ".join(chance.sample(words, min(len(words), 3)))
        yield [
            Rule(category=category, words=some),
            Rule(category=category, phrase=some, store=offer.store),
            Rule(category=category, store=offer.store, store_category=f"Shelf {number}"),
            Rule(Effect.ALWAYS_REVIEW, words=some, min_price=offer.price),
        ][number % 4]


def ready_line(stack, servers, supply, history, rules=()):
    line = Line(stack, servers, supply)
    line.import_history(history)
    parts = enumerate(itertools.batched(rules, 1_000, strict=False))
    with Publisher(line.settings) as publisher:
        actions = publisher.publish(Action(f"rules-{n}", time=clock.now(), rules=part) for n, part in parts)
    line.start_replica()
    line.wait_for_model(len(history) + actions.count)
    return line


def measure_rules_and_export(plain, ruled, rules):
    rounds = [[line.cost(line.fresh(ROUND_OFFERS)) for line in (plain, ruled)] for _ in range(ROUNDS)]
    without, with_rules = (median_cost(costs).cpu for costs in zip(*rounds, strict=True))
    say("a new offer", f"{without:.1f} µs CPU")
    say(f"with {rules:,} rules", f"{with_rules:.1f} µs CPU; {with_rules / without - 1:+.0%}")
    export = time_command(plain.settings, "export predictions predictions.csv")
    share = export.cpu_seconds * 1e6 / plain.sent / without
    say(f"export predictions, {plain.sent:,}", f"{export}; {share:.2f} of a new offer's CPU")


def write_feed(offers, count):
    with Path("feed.csv").open("w", encoding="utf-8", newline="") as file:
        rows = zip(range(count), itertools.cycle(offers))
        csv.writer(file).writerow(["id", "title", "price", "store"])
        csv.writer(file).writerows((number, offer.title, offer.price, "whole") for number, offer in rows)


def measure_whole_feed(line, count):
    """The whole feed lacks a hundredth of the stored offers."""
    write_feed(line.supply.offers, count)
    say(f"send, {count:,}", plain := time_command(line.settings, "send feed.csv"))
    await_replicas(line.settings)
    write_feed(line.supply.offers, count - count // 100)
    full = time_command(line.settings, "send feed.csv --full")
    say("send --full", f"{full}; {full.cpu_seconds / plain.cpu_seconds:.2f} times the CPU")
    say("", next(text for text in Path("command.log").read_text().splitlines() if "delisted" in text))
    await_replicas(line.settings)


def measure_new_rule(line, count):
    """Until every offer that matches has its new answer. The word is the commonest that starts a title."""
    offers = line.supply.offers
    [(word, _)] = Counter(offer.title.split()[0] for offer in offers).most_common(1)
    rule = Rule(Effect.NOT_A_PRODUCT, words=word, time=clock.now())
    places = Model().preview_rule(rule, offers)
    matches = sum(len(range(place, sent, len(offers))) for place in places for sent in (count, line.sent))
    written, cpu = line.metric("topcat_predictions_total"), line.metric("process_cpu_seconds_total")
    started = time.monotonic()
    with Publisher(line.settings) as publisher:
        publisher.publish([rule])
    line.wait(lambda: line.metric("topcat_predictions_total") >= written + matches, 0.2)
    seconds, cpu = time.monotonic() - started, line.metric("process_cpu_seconds_total") - cpu
    say(f"a new rule, {count + line.sent:,} stored", f"{seconds:.1f} s, {cpu:.1f} s CPU; {matches:,} match")


@click.command(help=__doc__, context_settings={"show_default": True})
@with_sets("bigbasket")
@click.option("--offers", default=1_000_000, help="The size of the whole feed.")
@click.option("--rules", default=10_000)
@click.option("--bootstrap-servers", help="A throwaway Kafka to use, in place of a new one.")
def main(data, names, offers, rules, bootstrap_servers):
    forget_variables()
    with broker(bootstrap_servers) as servers:
        for name in names:
            train, test = train_and_test(data, name)
            history, supply = list(zip(train.offers, train.categories, strict=True)), Supply(test.offers)
            click.echo(name)
            with ExitStack() as stack:
                plain = ready_line(stack, servers, supply, history)
                ruled = ready_line(stack, servers, supply, history, many_rules(history, rules))
                stack.enter_context(chdir(plain.folder))
                measure_rules_and_export(plain, ruled, rules)
                ruled.stop()
                measure_whole_feed(plain, offers)
                measure_new_rule(plain, offers - offers // 100)


if __name__ == "__main__":
    main()
