"""How far `auto` can be trusted, as `status` says it. Every figure comes from `Model.standings`."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from stream_topcat.categoriser.trust import standings as trust
from stream_topcat.categoriser.trust.wording import audited, by_path, worst_first
from stream_topcat.stream.admin.findings import Finding, Level

if TYPE_CHECKING:
    from stream_topcat.categoriser import Model

FEWEST_AUDITS = 30
_REFUTED_SHOWN = 5


def trust_status(model: Model, every_standing: bool = False) -> Iterator[Finding]:
    standings = model.standings()
    if standings.advice:
        yield Finding(Level.NOTE, "auto", standings.advice)
    else:
        yield Finding(Level.OK, "auto", f"from a confidence of {model.threshold:.3f} in a trusted store")
    yield precision_finding(standings.overall, model.options["target_precision"])
    if standings.audits_wanted and not standings.advice:
        yield Finding(Level.NOTE, "audits", audits_wanted(standings))
    categories = by_path(standings, model.taxonomy)
    yield Finding(
        Level.OK, "stores", f"{_counted(standings.stores)} of those with labels; `store list` has all"
    )
    yield from _named("store", standings.stores, every_standing)
    yield Finding(Level.OK, "categories", _counted(categories))
    yield from _named("category", categories, every_standing)
    if paused := model.paused_stores:
        yield Finding(Level.NOTE, "stores", f"paused: {', '.join(paused)}")


def audits_wanted(standings: trust.Standings) -> str:
    """Why editors are dealt so many audits, and why so few of them show in the figures."""
    everyone = (*standings.stores.values(), *standings.categories.values())
    refuted = sum(one.audits_wanted for one in everyone if one.level is trust.Level.REFUTED)
    needs = {
        "to test the bar for auto": standings.audits_wanted - refuted,
        "to clear what is refuted": refuted,
    }
    listed = ", and ".join(f"{count:,} {why}" for why, count in needs.items() if count > 0)
    return f"Audits wanted: {listed}. One counts if the model was sure of its answer."


def precision_finding(tally: trust.Tally, target: float) -> Finding:
    """A problem only when chance is no excuse."""
    if tally.audits < FEWEST_AUDITS:
        return Finding(Level.NOTE, "precision", f"unverified: {audited(tally)} so far")
    level = Level.PROBLEM if tally.interval[1] < target else Level.OK
    return Finding(level, "precision", f"{audited(tally)}; the target is {target:g}")


def _counted(standings: Mapping[str, trust.Standing]) -> str:
    counts = Counter(standing.level for standing in standings.values())
    trusted, probation, refuted = (counts[level] for level in trust.Level)
    return f"{trusted:,} trusted, {probation:,} on probation, {refuted:,} refuted"


def _named(subject: str, standings: Mapping[str, trust.Standing], every: bool) -> Iterator[Finding]:
    for name, (level, tally, wanted) in worst_first(standings)[: None if every else _REFUTED_SHOWN]:
        text = f"{name or '(no name)'}: {level}, {audited(tally)}"
        if level is trust.Level.REFUTED:
            yield Finding(Level.PROBLEM, subject, f"{text}; in review until {wanted:,} more audits are right")
        elif every:
            yield Finding(Level.OK, subject, f"{text}; trusted after {wanted:,} more" if wanted else text)
