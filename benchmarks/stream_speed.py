"""End-to-end speed on the real broker: a replica with default settings, a hand-tuned loop and Quix Streams.

They take turns on one core and the same offers, whose titles no model has seen.
"""

import subprocess
import sys
import time
from collections import deque
from contextlib import ExitStack
from pathlib import Path

import click
import numpy as np
from confluent_kafka import TopicPartition

from benchmarks.peers import fast_text
from benchmarks.sets import ALL, print_summary
from benchmarks.stream_rig import CACHE, Line, Supply, broker, describe, median_cost, say
from stream_topcat.feeds.reader import Feed
from stream_topcat.local.process import Child
from stream_topcat.local.synthetic import SyntheticOffers
from stream_topcat.records import Label
from stream_topcat.stream.kafka import clients
from stream_topcat.stream.kafka.cluster import Cluster
from stream_topcat.stream.wire.codec import Codec
from stream_topcat.stream.wire.envelope import split_key

ROOT = Path(__file__).parents[1]
QUIX_PACKAGES = ["quixstreams==3.28.1", "fasttext-community==0.11.9", "fastavro==1.16.0"]
LABELS_A_SECOND = 20
MOST_TITLES = 50_000
PEER_SECONDS = 5
"""A slow peer's round is cut to about this long."""


def read_set(data, name):
    """The training rows, and the test offers with titles that are not among them."""
    if data is None:
        synthetic = SyntheticOffers(600)
        history, tests = list(synthetic.labelled(22_000)), [o for o, _ in synthetic.labelled(20_000, 22_000)]
    else:
        rows = list(Feed(data / f"{name}.csv.gz").labelled())
        history = [(row.offer, row.category) for row in rows if row.split != "test"]
        tests = [row.offer for row in rows if row.split == "test"]
    seen = {offer.title for offer, _ in history}
    unseen = [offer for offer in tests if offer.title not in seen]
    return history, [unseen[row] for row in np.random.default_rng(0).permutation(len(unseen))]


def quix_python():
    folder = CACHE / "-".join(QUIX_PACKAGES)
    if not (folder / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/python", "-m", "pip", "install", "-q", *QUIX_PACKAGES], check=True)
        (folder / "installed").touch()
    return folder / "bin/python"


def start_peer(line, python, module, model):
    settings = line.settings
    names = settings.bootstrap_servers, settings.group, settings.topics.offers, settings.topics.predictions
    line.launch(lambda log: Child([python, "-m", f"benchmarks.peers.{module}", *names, model], log, cwd=ROOT))
    return line


def a_day(line, sent, day):
    """The same offers again: a tenth at a new price, and a twentieth replaced by new ones."""
    numbers = np.array(sent)
    numbers[::20] = line.fresh(len(numbers[::20]))
    line.supply.repriced = dict.fromkeys(numbers[1::10].tolist(), 1.0 + day)
    cost = line.cost(numbers.tolist())
    line.supply.repriced = {}
    return cost


def throughput(ours, peers, offers, rounds):
    """Prints each contender's cost. Returns ours for new offers, and our speed over each peer's."""
    ours.cost(ours.fresh(offers // 5))
    sizes, ratios, cases = {}, {}, ("new offers", "unchanged re-sends", "a day's traffic")
    for name, line in peers.items():
        line.cost(line.fresh(2_000))
        sizes[name] = min(offers, int(PEER_SECONDS * 1e6 / line.cost(line.fresh(10_000)).cpu))
    costs = {name: [] for name in (*cases, *peers)}
    for day in range(rounds):
        numbers = ours.fresh(offers)
        costs["new offers"].append(ours.cost(numbers))
        for name, line in peers.items():
            costs[name].append(line.cost(numbers[: sizes[name]]))
        costs["unchanged re-sends"].append(ours.cost(numbers))
        costs["a day's traffic"].append(a_day(ours, numbers, day))
    for name, measured in costs.items():
        say(name, describe(measured))
    for case in cases:
        for name in peers:
            cpu, wall = np.divide(median_cost(costs[name]), median_cost(costs[case]))
            say(f"{case} against {name}", f"{cpu:6.2f}× as fast by CPU, {wall:.2f}× by rate")
            ratios[f"{case} against {name}"] = cpu
    return median_cost(costs["new offers"]), ratios


def latency(line, rate, seconds, categories=()):
    """Seconds until a committed reader sees each offer's prediction or, given categories, each label's.

    For offers it reads one partition, as it shares a core with the sender and the broker.
    """
    settings, codec = line.settings, Codec(line.settings)
    consumer = clients.consumer(settings, {"group.id": f"{settings.group}-observer"})
    ends = list(Cluster(settings).end_offsets(settings.topics.predictions).items())
    watched = ends if categories else ends[:1]
    consumer.assign([TopicPartition(settings.topics.predictions, *end) for end in watched])
    consumer.poll(1)
    records = list(map(line.supply.record, line.fresh(int(rate * seconds))))
    to_label = deque(range(int(LABELS_A_SECOND * seconds)) if categories else ())
    sent_at, waits, sent = {}, [], 0
    started = heard = time.monotonic()
    while (elapsed := time.monotonic() - started) < seconds or time.monotonic() - heard < 2:
        due = records[sent : int(elapsed * rate)]
        if not categories:
            sent_at.update(dict.fromkeys((key for key, _ in due), time.monotonic()))
        elif to_label and to_label[0] <= elapsed * LABELS_A_SECOND:
            number = to_label.popleft()
            key = line.supply.record(number)[0]
            offer = line.supply.offers[number]._replace(offer_id=split_key(key)[1])
            sent_at[key] = time.monotonic()
            label = Label(offer, categories[number % len(categories)], "editor-1")
            line.producer.produce(settings.topics.labels, codec.encode(label))
        line.send(due)
        sent += len(due)
        messages, now = consumer.consume(10_000, 0.005), time.monotonic()
        seen = [message for message in messages if message.key() in sent_at]
        if categories:
            seen = [message for message in seen if codec.prediction(message).label_id]
        waits += [now - sent_at.pop(key) for key in {message.key() for message in seen}]
        heard = now if seen else heard
    consumer.close()
    median, worst = np.percentile(waits, [50, 99]) * 1000
    return f"{median:6.0f} ms median, {worst:.0f} ms at the 99th percentile of {len(waits):,}"


def two_against_one(new_line, ours, offers, rounds):
    """On fresh topics, so that neither has a catalog to sweep. Both replicas share the one core."""
    medians = []
    for replicas in (1, 2):
        line = new_line(labels_topic=ours.settings.topics.labels, state_dir=ours.folder)
        for _ in range(replicas):
            line.start_replica()
        share = line.settings.partitions // replicas
        line.wait(lambda line=line, share=share: line.metric("topcat_partitions", -1) == share, 0.2)
        line.cost(line.fresh(offers // 5))
        medians.append(median_cost([line.cost(line.fresh(offers)) for _ in range(rounds)]).cpu)
        line.stop()
    return f"{medians[1] / medians[0]:6.2f}× the CPU ({medians[1]:.1f} against {medians[0]:.1f} µs)"


def measure(servers, history, unseen, offers, rounds, seconds, thorough):
    model, _ = fast_text.train(history, CACHE)
    supply = Supply(unseen[:MOST_TITLES])
    with ExitStack() as stack:

        def new_line(**changes):
            return Line(stack, servers, supply, **changes)

        ours = new_line()
        ours.start_replica()
        ours.import_history(history)
        ours.wait_for_model(len(history))
        ours.stop()
        say("ready again from the snapshot", f"{ours.start_replica():6.1f} s")
        peers = {"hand-tuned loop": start_peer(new_line(), sys.executable, "loop", model)}
        if thorough:
            peers["Quix Streams"] = start_peer(new_line(), quix_python(), "quix", model)
        cost, ratios = throughput(ours, peers, offers, rounds)
        for peer in peers.values():
            peer.stop()
        half_rate = 0.5e6 / cost.wall
        say(f"offer latency at {half_rate:,.0f}/s", latency(ours, half_rate, seconds))
        say("memory", f"{ours.memory_mb():6.0f} MB")
        if thorough:
            categories = sorted({category for _, category in history})
            say("label latency under that load", latency(ours, half_rate, seconds, categories))
            ours.stop()
            say("two replicas against one", two_against_one(new_line, ours, offers, min(rounds, 3)))
        return ratios


@click.command(help=__doc__)
@click.option(
    "--data", type=click.Path(exists=True, path_type=Path), help="Without it, offers are generated."
)
@click.option("--set", "names", multiple=True, default=ALL, help="NAME.csv.gz in --data.")
@click.option("--offers", default=100_000, help="Offers in each round.")
@click.option("--rounds", default=3)
@click.option("--seconds", default=10.0, help="The length of each latency run.")
@click.option("--thorough", is_flag=True, help="Also Quix Streams, labels' latency and two replicas.")
@click.option("--bootstrap-servers", help="A broker to use in place of a fresh local one.")
def main(data, names, offers, rounds, seconds, thorough, bootstrap_servers):
    ratios = {}
    with broker(bootstrap_servers) as servers:
        for name in names if data else ["generated"]:
            history, unseen = read_set(data, name)
            print(f"{name}: {len(history):,} labels, {rounds} rounds of {offers:,} offers", flush=True)
            ratios[name] = measure(servers, history, unseen, offers, rounds, seconds, thorough)
    print_summary(ratios)


if __name__ == "__main__":
    main()
