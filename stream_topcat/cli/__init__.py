"""The `stream-topcat` command. Commands import what they need when they run, so that `--help` is quick."""

import atexit
import gc
import importlib
import os
from typing import Any

import click

from stream_topcat.errors import TopcatError

_OBJECTS_BEFORE_COLLECTING = 100_000
"""More than a batch makes. Those are freed with it, so the collector need not walk them."""
_MODULES = {
    "demo": "demo",
    "broker": "broker",
    "run": "run",
    "desk": "desk",
    "serve": "serve",
    "import": "publish",
    "send": "publish",
    "train": "offline",
    "predict": "offline",
    "explain": "offline",
    "inspect": "inspection",
    "taxonomy": "taxonomy",
    "rule": "rules",
    "fix": "fix",
    "store": "stores",
    "retract": "labels",
    "auto": "labels",
    "export": "export",
    "restore": "export",
    "dead-letters": "dead_letters",
    "check": "check",
    "status": "status",
    "adopt": "repair",
    "repartition": "repair",
    "evaluate": "evaluate",
    "replay": "replay",
    "suspects": "suspects",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in _MODULES:
            return None
        members = vars(importlib.import_module(f"{__name__}.{_MODULES[name]}")).values()
        return next(m for m in members if isinstance(m, click.Command) and m.name == name)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly, as `| head` expects
        except (TopcatError, OSError) as error:
            raise click.ClickException(str(error)) from None


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="stream-topcat")
def main() -> None:
    """Categorise product offers on Kafka, and learn from editors' labels while running."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads would spin, one on each core
    gc.set_threshold(_OBJECTS_BEFORE_COLLECTING)
    atexit.register(gc.freeze)  # or the last collection would walk every library's objects
