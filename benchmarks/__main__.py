"""Runs the benchmarks in turn, each in its own process: all of them, or those named.

Run it on an idle machine. `python -m benchmarks.NAME --help` gives one benchmark's own options.
"""

import os
import platform
import re
import subprocess
import sys
import time
from pathlib import Path

import click

HERE = Path(__file__).parent


def find_benchmarks():
    """The source of each module here that can be run, by name."""
    paths = {path.stem: path for path in HERE.glob("[!_]*.py")}
    sources = {name: path.read_text("utf-8") for name, path in sorted(paths.items())}
    return {name: source for name, source in sources.items() if '__name__ == "__main__"' in source}


BENCHMARKS = find_benchmarks()


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(BENCHMARKS)))
@click.option(
    "--data",
    type=click.Path(exists=True, file_okay=False, resolve_path=True),
    help="The folder of labelled sets (docs/data.md). Without it, benchmarks that need them fail.",
)
def main(names, data):
    click.echo(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    failed = []
    for name in names or BENCHMARKS:
        options = ["--data", data] if data and re.search('"--data"|@with_sets', BENCHMARKS[name]) else []
        click.secho(f"\n== {' '.join([name, *options])}", bold=True)
        started = time.monotonic()
        if subprocess.call([sys.executable, "-m", f"benchmarks.{name}", *options], cwd=HERE.parent):
            failed.append(name)
        click.echo(f"== {name} took {time.monotonic() - started:.0f} s")
    if failed:
        raise click.ClickException(f"these failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
