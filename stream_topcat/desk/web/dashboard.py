"""The dashboard's figures."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from datetime import UTC, datetime

from stream_topcat.categoriser.trust.standings import Standings, Tally
from stream_topcat.desk.cache.history import CheckedAnswer
from stream_topcat.desk.cache.listings import HOUR, Shares
from stream_topcat.desk.cache.tasks import Tasks
from stream_topcat.desk.category_tree import CategoryTree
from stream_topcat.stream.admin.findings import Level
from stream_topcat.stream.admin.trust_status import audits_wanted, precision_finding

LATEST_REVIEWS = 5_000
ROWS = 8
PERIODS = 24

AGES = {
    "Over a week": math.inf,
    "1 to 7 days": 7 * 24 * HOUR,
    "6 to 24 hours": 24 * HOUR,
    "1 to 6 hours": 6 * HOUR,
    "Under an hour": HOUR,
}


def finding(tally: Tally, target: float) -> str:
    """What `status` makes of the precision, in a word or two."""
    judged = {Level.NOTE: "unverified", Level.PROBLEM: "below target"}
    sound = "above target" if tally.interval[0] >= target else "in line with target"
    return judged.get(precision_finding(tally, target).level, sound)


def advice(standings: Standings | None) -> str:
    """What `status` notes of `auto` and of audits."""
    if not standings:
        return ""
    return standings.advice or (audits_wanted(standings) if standings.audits_wanted else "")


def confusions(reviews: list[CheckedAnswer], tree: CategoryTree) -> list[tuple[tuple[str, str], int]]:
    """The commonest pairs of the model's path and another that the editor chose."""
    pairs = ((tree.path_of(check.suggested), tree.path_of(check.category)) for check in reviews)
    return Counter(pair for pair in pairs if pair[0] != pair[1]).most_common(ROWS)


def by_period(hours: Mapping[int, Mapping[str, int]], now: int) -> list[tuple[str, Shares]]:
    """Offers by when they got their present answer: hourly while all are from the last day, else daily."""
    hours_each = 1 if now // HOUR - min(hours, default=now // HOUR) < PERIODS else 24
    periods = defaultdict(list)
    for hour, states in hours.items():
        periods[hour // hours_each].append(states)
    last, pattern = now // HOUR // hours_each, "%H:00" if hours_each == 1 else "%d %b"
    return [
        (
            datetime.fromtimestamp(period * hours_each * 3600, UTC).strftime(pattern),
            Shares.of(periods[period]),
        )
        for period in range(last - PERIODS + 1, last + 1)
    ]


def by_store(stores: Mapping[str, Mapping[str, int]]) -> list[tuple[str, Shares]]:
    """The stores with most offers in review, by their review rate."""
    shares = ((store, Shares.of([states])) for store, states in stores.items())
    most = heapq.nlargest(ROWS, shares, key=lambda row: (row[1].review, row[1].total))
    return sorted(most, key=lambda row: -row[1].review / row[1].total)


def by_age(tasks: Tasks, now: int) -> list[tuple[str, int]]:
    """Open tasks, youngest first."""
    counts = tasks.count_between([*(now - age for age in AGES.values()), math.inf])
    return list(zip(AGES, counts, strict=True))[::-1]
