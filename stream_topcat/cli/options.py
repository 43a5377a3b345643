"""Options that several commands share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

type Command = Callable[..., Any]

encoding_option = click.option("--encoding", help="The text encoding, such as cp1250.  [default: detected]")


def pairs(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    """Reads a repeated `NAME=VALUE` option."""
    if any("=" not in value for value in values):
        raise click.BadParameter("write it as NAME=VALUE")
    return {name.strip(): value for name, _, value in (value.partition("=") for value in values)}


def with_settings(*flags: str) -> Callable[[Command], Command]:
    """Pass the command `settings`, read from flags, the environment and the file, and set up logs.

    Each of `flags` is a setting that gets a flag of its own; `--set` reaches all the others.
    """

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(*, config: Path | None, overrides: dict[str, str], **arguments: Any) -> Any:
            from stream_topcat.logs import configure_logs
            from stream_topcat.settings import load_settings

            values: dict[str, Any] = {}
            for name, value in overrides.items():
                table, dot, key = name.partition(".")
                values[table] = values.get(table, {}) | {key: value} if dot else value
            values |= {name: value for name in flags if (value := arguments.pop(name)) is not None}
            settings = load_settings(config, **values)
            configure_logs(settings.log_level)
            return command(settings=settings, **arguments)

        options = [
            click.option(f"--{name.replace('_', '-')}", name, help=f"Overrides TOPCAT_{name.upper()}.")
            for name in flags
        ] + [
            click.option(
                "--config",
                type=click.Path(dir_okay=False, path_type=Path),
                envvar="TOPCAT_CONFIG",
                help="A TOML file of settings.",
            ),
            click.option(
                "--set", "overrides", multiple=True, metavar="NAME=VALUE", callback=pairs, help="Any setting."
            ),
        ]
        decorated: Command = run
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate
