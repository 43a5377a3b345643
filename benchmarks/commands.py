"""How long does each command take, as a whole process, on a small and on a large input?

    python -m benchmarks.commands

The input is synthetic. Each command runs once, on the state that the earlier ones left. A
service is timed until it is ready. The first-run compile is timed with an empty cache of kernels.
"""

import os
import shlex
import sys
import tempfile
import time
import uuid
from contextlib import ExitStack, chdir, contextmanager
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import click
import psutil

from stream_topcat.local.broker import Broker
from stream_topcat.local.kernels import compile_kernels
from stream_topcat.local.process import free_port
from stream_topcat.local.services import fetch, forget_variables, read_metrics, start_command
from stream_topcat.local.synthetic import SyntheticOffers
from stream_topcat.settings import Settings

OFFLINE = [
    "--help",
    "train history.csv --model model",
    "predict offers.csv --model model",
    "explain 'wireless headphones' --model model",
    "evaluate history.csv",
    "suspects history.csv",
    "replay history.csv --no-peer",
]
LOADING = ["import history.csv", "send offers.csv"]
SERVING = [
    "status",
    "check",
    "taxonomy show",
    "taxonomy add 'New > Things'",
    "taxonomy split Electronics>Audio>Radios Radios Tuners",
    "taxonomy merge Tuners Radios",
    "taxonomy apply taxonomy.txt --dry-run",
    "retract --editor import:history.csv --dry-run",
    "auto on",
    "dead-letters list",
    "export predictions predictions.csv",
    "export labels labels.avro",
    "restore labels.avro --set topic_prefix=PREFIXcopy.",
]


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.cpu_seconds:.2f} s CPU, {self.megabytes:,.0f} MB"


def time_command(settings, line):
    arguments = shlex.split(line.replace("PREFIX", settings.topic_prefix))
    started = time.monotonic()
    child = start_command(settings, Path("command.log"), *arguments)
    _, status, usage = os.wait4(child.pid, 0)
    seconds = time.monotonic() - started
    child.stop()
    if status:
        raise click.ClickException(f"{line} failed:\n{child.last_words()}")
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return Cost(seconds, usage.ru_utime + usage.ru_stime, megabytes)


@contextmanager
def service(settings, line, ready):
    """Yields the cost of starting it, until `ready(child)`."""
    started = time.monotonic()
    child = start_command(settings, Path(f"{line.split()[0]}.log"), *shlex.split(line))
    try:
        while not ready(child):
            if child.poll() is not None:
                raise click.ClickException(f"{line} failed:\n{child.last_words()}")
            time.sleep(0.05)
        root = psutil.Process(child.pid)
        family = [root, *root.children(recursive=True)]
        cpu_seconds = sum(sum(process.cpu_times()[:4]) for process in family)
        yield Cost(time.monotonic() - started, cpu_seconds, sum(p.memory_info().rss for p in family) / 1e6)
    finally:
        child.stop()


def new_settings(bootstrap_servers):
    name = f"commands-{uuid.uuid4().hex[:8]}"
    return Settings(
        bootstrap_servers=bootstrap_servers,
        topic_prefix=f"{name}.",
        state_dir=Path(name).resolve(),
        http_port=free_port(),
        desk_port=free_port(),
    )


def time_all(settings, rows, categories):
    synthetic = SyntheticOffers(categories)
    synthetic.write_csv(Path("history.csv"), rows)
    synthetic.write_csv(Path("offers.csv"), rows, start=rows)
    Path("taxonomy.txt").write_text("\n".join(synthetic.paths), "utf-8")

    def answered(_):
        return read_metrics(settings.http_port).get("topcat_offers_total", 0) >= rows

    for line in OFFLINE + LOADING:
        yield line, time_command(settings, line)
    with service(settings, "run", answered) as cost:
        yield "run, until it has learned and answered everything", cost
    with service(settings, "run", lambda _: fetch(settings.http_port, "/readyz")) as cost:
        yield "run again, until ready", cost
        for line in SERVING:
            yield line, time_command(settings, line)
    with service(settings, "desk", lambda _: fetch(settings.desk_port, "/readyz")) as cost:
        yield "desk, until ready", cost


def time_starts(settings):
    """What has no input, or does not depend on its size."""
    with service(settings, "broker --port 0 --data-dir broker", lambda c: "ready" in c.output()) as cost:
        yield "broker, until ready", cost
    with service(settings, "demo", lambda child: "Held-out" in child.output()) as cost:
        yield "demo, until every offer has its prediction", cost
    yield "demo", time_command(settings, "demo")
    SyntheticOffers().write_csv(Path("history.csv"), 100)
    with mock.patch.dict(os.environ, NUMBA_CACHE_DIR=str(Path("no-kernels").resolve())):
        yield "first train, compiling", time_command(settings, OFFLINE[1])
        with service(settings, "run", lambda _: fetch(settings.http_port, "/readyz")) as cost:
            yield "first run after that, compiling", cost


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--rows", multiple=True, type=int, default=(100, 200_000), help="The sizes to time.")
@click.option("--categories", default=2_000, help="At most one for every ten rows.")
@click.option("--starts/--no-starts", default=True, help="Also time the broker, the demo and the compile.")
@click.option("--bootstrap-servers", help="A throwaway Kafka to use, in place of a new one.")
def main(rows, categories, starts, bootstrap_servers):
    forget_variables()
    compile_kernels()
    with ExitStack() as running:
        folder = Path(running.enter_context(tempfile.TemporaryDirectory(prefix="topcat-commands-")))
        running.enter_context(chdir(folder))
        servers = bootstrap_servers or running.enter_context(Broker(folder / "kafka")).bootstrap_servers
        for count in rows:
            kinds = min(categories, max(count // 10, 4))
            show(f"{count:,} rows, {kinds:,} categories", time_all(new_settings(servers), count, kinds))
        if starts:
            show("Any input", time_starts(new_settings(servers)))


def show(heading, costs):
    click.echo(f"\n{heading}")
    for name, cost in costs:
        click.echo(f"  {name.partition(' --set')[0]:<56}{cost}")


if __name__ == "__main__":
    main()
