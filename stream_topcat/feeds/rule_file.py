"""Rules as a table that a person can edit in a spreadsheet."""

import io
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from stream_topcat.errors import Refused, TopcatError
from stream_topcat.feeds.formats import read_records
from stream_topcat.feeds.input_file import InputFile
from stream_topcat.feeds.layout import Columns
from stream_topcat.feeds.output import CsvWriter, replacing, unquoted
from stream_topcat.feeds.values import text_of
from stream_topcat.records import Effect, Rule

_TEXTS = (
    "category", "words", "phrase", "without_words", "without_phrase",
    "store", "store_category", "store_branch", "brand",
)  # fmt: skip
_PRICES = ("min_price", "max_price")
FIELDS = ("effect", *_TEXTS, *_PRICES)
REMARKS = ("id", "editor", "offers", "agreement", "samples")
"""Columns that are written for the reader, and passed over when the file is applied."""


def write_rules(path: Path, remarks: Sequence[str], rows: Iterable[tuple[Rule, Sequence[Any]]]) -> None:
    """Each rule comes with the values of its `remarks`."""
    text = io.StringIO()
    cells = ([*(getattr(rule, name) for name in FIELDS), *values] for rule, values in rows)
    CsvWriter(text, [*FIELDS, *remarks]).write(cells)
    with replacing(path) as file:  # the mark tells Excel the encoding
        file.write(text.getvalue().encode("utf-8" if str(path) == "-" else "utf-8-sig"))


def read_rules(path: Path, encoding: str | None = None) -> Iterator[tuple[int, Rule]]:
    """Each rule with its line. Any fault is an error: a condition that was passed over would widen a rule."""

    def refuse(line: int, reason: str) -> None:
        raise TopcatError(f"line {line}: {reason}")

    try:
        for line, header, cells in read_records(
            InputFile(path, encoding), Columns({"title": "effect"}, False), refuse
        ):
            names = [name.strip().lower().replace(" ", "_").replace("-", "_") for name in header]
            texts = [unquoted(text_of(cell)) for cell in cells]
            try:
                if any(texts):
                    yield line, rule_from_cells(names, texts)
            except Refused as error:
                refuse(line, str(error))
    except TopcatError as error:
        raise TopcatError(f"{path.name}: {error}") from error


def rule_from_cells(names: list[str], texts: list[str]) -> Rule:
    row = {name: text for name, text in zip(names, texts, strict=False) if text}
    if unknown := [name for name in row if name not in (*FIELDS, *REMARKS)]:
        raise Refused(f"unknown column {unknown[0][:100]!r}; a rule has {', '.join(FIELDS)}")
    if len(row) < sum(map(bool, texts)):
        raise Refused("a cell has no column of its own")
    if (effect := row.get("effect", Effect.CATEGORY)) not in Effect:
        raise Refused(f"unknown effect {effect[:100]!r}; write {', '.join(Effect)}")
    fields: dict[str, Any] = {name: row.get(name, "") for name in _TEXTS}
    for name in row.keys() & _PRICES:
        try:
            fields[name] = float(row[name])
        except ValueError:
            raise Refused(f"{name} is {row[name][:100]!r}; write a number such as 12.5") from None
    return Rule(Effect(effect), **fields)
