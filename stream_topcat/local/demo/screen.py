"""The demo's output: a story that scrolls, and under it a live panel, or a line now and then in a pipe."""

import textwrap
import time
from collections.abc import Iterable
from typing import Self

from rich import box
from rich.console import Console, Group
from rich.live import Live
from rich.padding import Padding
from rich.spinner import Spinner
from rich.table import Column, Table
from rich.text import Text

from stream_topcat.printable import printable
from stream_topcat.records import Status
from stream_topcat.stream.outputs import Prediction
from stream_topcat.taxonomy import leaf_name

_COLOURS = {Status.AUTO: "green", Status.REVIEW: "yellow", Status.EDITOR: "cyan"}
_PIPE_SECONDS = 2.0
_PANEL_SECONDS = 0.2
_WIDTH = 110
_BAR_WIDTH = 25
_INDENT = (0, 0, 0, 3)


class Screen:
    def __init__(self) -> None:
        self._console = Console(highlight=False)
        self._console.width = min(self._console.width, _WIDTH) if self._console.is_terminal else _WIDTH
        self._live = Live(console=self._console, transient=True, refresh_per_second=8)
        self._spinner = Spinner("dots")
        self._headings = 0
        self._shown = ""
        self._shown_at = 0.0

    def __enter__(self) -> Self:
        if self._console.is_interactive:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def heading(self, title: str) -> None:
        self._headings += 1
        self._live.update("")
        self._console.print()
        self._console.print(_text(f"{self._headings}. {title}", "bold"))

    def say(self, line: str, style: str = "") -> None:
        for part in textwrap.wrap(
            line, self._console.width - 3, break_long_words=False, break_on_hyphens=False
        ):
            self._console.print(_text(f"   {part}", style), soft_wrap=True)
        self._shown_at = 0.0 if self._live.is_started else time.monotonic()

    def samples(self, predictions: Iterable[Prediction]) -> None:
        self._console.print(Padding(_table(predictions), _INDENT))

    def accuracy(self, moment: str, share: float, note: str = "") -> None:
        filled = round(share * _BAR_WIDTH)
        full, empty = "#." if self._console.options.ascii_only else "█·"
        self.say(f"{moment:<18} {full * filled}{empty * (_BAR_WIDTH - filled)} {share:.3f}  {note}".rstrip())

    def progress(self, line: str, predictions: Iterable[Prediction] = ()) -> None:
        """What is happening now. Cheap enough to call on every turn of a loop."""
        now, live = time.monotonic(), self._live.is_started
        if now < self._shown_at + (_PANEL_SECONDS if live else _PIPE_SECONDS):
            return
        if live:
            self._spinner.text = _text(line)
            table = _table(predictions)
            self._live.update(Padding(Group(self._spinner, table if table.rows else ""), _INDENT))
        elif line and line != self._shown:
            self.say(f"... {line}")
        self._shown, self._shown_at = line, now


def _table(predictions: Iterable[Prediction]) -> Table:
    table = Table(
        Column("Offer", no_wrap=True, ratio=2),
        Column("Category", no_wrap=True, ratio=1),
        Column("Sure", justify="right", min_width=4),
        Column("Status", min_width=6),
        box=box.SIMPLE_HEAD,
        expand=True,
        show_edge=False,
        pad_edge=False,
    )
    for offer, answer, *_ in predictions:
        status = Text(answer.status, _COLOURS[answer.status])
        table.add_row(
            _text(offer.title), _text(leaf_name(answer.path or "none")), f"{answer.confidence:.2f}", status
        )
    return table


def _text(words: str, style: str = "") -> Text:
    """A title is never markup, and its control characters never reach the terminal."""
    return Text(printable(words), style)
