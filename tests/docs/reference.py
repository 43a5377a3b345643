"""Writes the reference pages from the code: run `make docs`. Text above a page's marker is kept."""

import inspect
import json
from collections import defaultdict

import click
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from stream_topcat.cli import main
from stream_topcat.settings import Settings
from tests.support import ROOT

MARKER = "<!-- `make docs` writes the rest of this page from the code. -->\n"
_SHARED_BY = 5


def subcommands(group):
    context = click.Context(group)
    return {name: group.get_command(context, name) for name in group.list_commands(context)}


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |\n" for line in lines)


def settings_page():
    sections = defaultdict(list)
    for name, field in Settings.model_fields.items():
        owner = next(c for c in Settings.__mro__ if name in inspect.get_annotations(c))
        sections[owner.__name__.removesuffix("Settings") or "General"] += _setting_rows(name, field)
    return "".join(
        f"\n## {title}\n\n{table(['Setting', 'Default', 'Meaning'], rows)}"
        for title, rows in reversed(sections.items())
    )


def _setting_rows(name, field):
    if inspect.isclass(field.annotation) and issubclass(field.annotation, BaseModel):
        members = field.annotation.model_fields.items()
        return [row for key, member in members for row in _setting_rows(f"{name}.{key}", member)]
    assert field.description, f"the setting {name} has no description"
    default = None if field.default_factory else to_jsonable_python(field.default)
    shown = "" if default in (None, "", [], {}) else f"`{json.dumps(default).strip(chr(34))}`"
    return [[f"`{name}`", shown, field.description]]


def commands_page():
    commands = dict(_leaves(main))
    options = {name: _option_rows(command) for name, command in commands.items()}
    users = defaultdict(list)
    for name, rows in options.items():
        for row in rows:
            users[row].append(name)
    shared = [row for row, names in users.items() if len(names) >= _SHARED_BY]
    summaries = [[f"[`{n}`](#{n.replace(' ', '-')})", c.get_short_help_str(200)] for n, c in commands.items()]
    parts = [
        table(["Command", "Does"], summaries),
        "## Shared options\n",
        table(["Option", "Meaning"], shared),
    ]
    for name, command in commands.items():
        parts += _command_section(name, command, options[name], shared)
    return "\n" + "\n".join(parts)


def _command_section(name, command, rows, shared):
    usage = " ".join(command.collect_usage_pieces(click.Context(command, help_option_names=[])))
    yield f"## {name}\n\n```\nstream-topcat {name} {usage}\n```\n"
    for paragraph in inspect.cleandoc(command.help).split("\n\n"):
        yield f"```\n{paragraph[2:]}\n```\n" if paragraph.startswith("\b") else f"{paragraph}\n"
    if own := [row for row in rows if row not in shared]:
        yield table(["Option", "Meaning"], own)
    if common := [flag.strip("`").split()[0] for flag, meaning in rows if (flag, meaning) in shared]:
        yield f"[Shared options](#shared-options): {', '.join(f'`{flag}`' for flag in common)}.\n"


def _leaves(group, path=()):
    for name, command in subcommands(group).items():
        if isinstance(command, click.Group):
            yield from _leaves(command, (*path, name))
        else:
            yield " ".join((*path, name)), command


def _option_rows(command):
    context = click.Context(command)
    records = (p.get_help_record(context) for p in command.params if isinstance(p, click.Option))
    return [(f"`{flag}`", " ".join(meaning.split())) for flag, meaning in filter(None, records)]


PAGES = {"settings.md": settings_page, "commands.md": commands_page}


def current(name):
    """The page as it should be."""
    return (ROOT / "docs" / name).read_text("utf-8").partition(MARKER)[0] + MARKER + PAGES[name]()


if __name__ == "__main__":
    for page in PAGES:
        (ROOT / "docs" / page).write_text(current(page), "utf-8")
