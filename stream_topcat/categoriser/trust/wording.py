"""Standings as people are shown them."""

from collections.abc import Mapping

from stream_topcat.categoriser.trust.standings import Level, Standing, Standings, Tally
from stream_topcat.taxonomy import Taxonomy


def audited(tally: Tally) -> str:
    """
    >>> audited(Tally(100, 93))
    '0.930 (0.863 to 0.966) over 100 audits'
    """
    if tally.precision is None:
        return "no audits"
    low, high = tally.interval
    audits = f"{tally.audits:,} audit{'' if tally.audits == 1 else 's'}"
    return f"{tally.precision:.3f} ({low:.3f} to {high:.3f}) over {audits}"


def by_path(standings: Standings, taxonomy: Taxonomy) -> dict[str, Standing]:
    return {category.path: standings.categories[category.id] for category in taxonomy}


def worst_first(standings: Mapping[str, Standing]) -> list[tuple[str, Standing]]:
    """The refuted, then those with most audits."""
    return sorted(
        standings.items(), key=lambda s: (s[1].level is not Level.REFUTED, -s[1].tally.audits, s[0])
    )
