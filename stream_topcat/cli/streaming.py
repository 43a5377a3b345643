"""What the commands that work on the topics share."""

import getpass
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import click

from stream_topcat.cli.options import with_settings
from stream_topcat.cli.progress import progress_bar
from stream_topcat.errors import TopcatError
from stream_topcat.printable import printable

if TYPE_CHECKING:
    from stream_topcat.records import Event, Outcome
    from stream_topcat.settings import Settings
    from stream_topcat.stream.admin.findings import Finding
    from stream_topcat.stream.learner import Learner


class Time(click.ParamType):
    """An ISO 8601 date or time, in UTC unless it says otherwise, as milliseconds."""

    name = "time"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        try:
            moment = datetime.fromisoformat(value)
        except ValueError:
            self.fail("write it as 2027-01-31 or 2027-01-31T14:00+01:00", param, ctx)
        return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000)


def _login() -> str:
    try:
        return getpass.getuser()
    except KeyError, OSError:  # a container's user may have no name
        return "operator"


with_cluster = with_settings("bootstrap_servers")
by_option = click.option("--by", default=_login, help="Who makes the change.  [default: your login name]")
dry_run_option = click.option("--dry-run", is_flag=True, help="Show what would happen, and change nothing.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON Lines.")


def iso(milliseconds: int) -> str:
    try:
        return datetime.fromtimestamp(milliseconds / 1000, UTC).isoformat(timespec="milliseconds")
    except OSError, OverflowError, ValueError:
        return str(milliseconds)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def say(line: str, err: bool = False) -> None:
    """Print text that came from a topic, with no power over the terminal."""
    click.echo(printable(line), err=err)


def counted[Item](items: Iterable[Item], advance: Callable[[int], None]) -> Iterator[Item]:
    for count, item in enumerate(items, 1):
        yield item
        if count % 1_000 == 0:
            advance(1_000)


@contextmanager
def caught_up_learner(settings: Settings) -> Iterator[Learner]:
    """The model as of now. It starts from a replica's snapshot if the host has one, and never writes one."""
    from stream_topcat.stream.kafka.topics import ensure_topics

    ensure_topics(settings, [settings.topics.labels])  # before the model's slow import: fail fast
    from stream_topcat.stream.learner import Learner

    with Learner(settings) as learner:
        with progress_bar("Reading the label log", learner.lag) as advance:
            learner.catch_up(advance)
        yield learner


def submit(settings: Settings, learner: Learner, events: Sequence[Event]) -> list[Outcome]:
    """Append events, which have their times, and return what the log made of them. A refusal is an error."""
    from stream_topcat.stream.kafka.publisher import Publisher

    with Publisher(settings) as publisher:
        last = publisher.publish(events).offset
    outcomes: list[Outcome] = []
    while learner.version <= last:
        for folded in learner.fold_next(0.1):
            if len(outcomes) < len(events) and folded.event == events[len(outcomes)]:
                outcomes.append(folded.outcome)
        if reason := learner.stalled or learner.reader.stuck:
            raise TopcatError(f"the change is in the log, but its outcome is unknown: {reason}")
    return accepted(outcomes)


def accepted(outcomes: list[Outcome]) -> list[Outcome]:
    if refusal := next((outcome.refusal for outcome in outcomes if outcome.refusal), None):
        raise TopcatError(refusal)
    return outcomes


def report(findings: Iterable[Finding], as_json: bool) -> None:
    """Print each finding as it comes, and exit with 1 if any is a problem."""
    problems = 0
    for finding in findings:
        problems += finding.level == "problem"
        level, subject, text = finding
        say(json.dumps(finding._asdict()) if as_json else f"{level:<8} {subject:<13} {text}")
    if not as_json:
        click.echo(f"\n{plural(problems, 'problem')} to fix." if problems else "\nAll is well.")
    if problems:
        raise SystemExit(1)
