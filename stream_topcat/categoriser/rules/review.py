"""What an editor is shown of a rule: what it would do before it is saved, and what is amiss afterwards."""

import itertools
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from stream_topcat.categoriser.library import Model
from stream_topcat.categoriser.reports import RuleInForce, RuleMatches
from stream_topcat.categoriser.rules.book import is_veto
from stream_topcat.categoriser.rules.wording import placement
from stream_topcat.records import Answer, Effect, Offer, Rule, Status, Verdict

SAMPLE_SIZE = 10
_BATCH = 50_000
"""Large, as the rules are indexed again for each batch."""


class Mark(StrEnum):
    """What is amiss with a rule in force."""

    MATCHES_NOTHING = "matches nothing"
    SHADOWED = "shadowed"
    """Other rules or editors' decisions prevail for every offer that it matches."""
    LAPSED = "lapsed"
    """Its category has been split or retired."""
    REFUTED = "refuted"


def marks(rule: RuleInForce, matches: RuleMatches) -> list[Mark]:
    found = {
        Mark.MATCHES_NOTHING: not matches.offers,
        Mark.SHADOWED: matches.offers and not matches.ruled,
        Mark.LAPSED: rule.lapsed,
        Mark.REFUTED: rule.refuted,
    }
    return [mark for mark, holds in found.items() if holds]


class Change(NamedTuple):
    offer: Offer
    before: Answer
    after: Answer


@dataclass
class Preview:
    matches: int = 0
    changes: int = 0
    """The matches that would get another category, verdict or status."""
    origins: Counter[str] = field(default_factory=Counter)
    """How many of those come from each `placement`."""
    sample: list[Change] = field(default_factory=list)
    """The first of them."""
    disagreements: int = 0
    """The matches that an editor has decided otherwise. Those decisions stay."""
    disagreeing: list[Change] = field(default_factory=list)
    """The first of them."""


def preview(model: Model, rule: Rule, offers: Iterable[Offer]) -> Preview:
    """What the rule would do to these offers, in bounded memory. Raises `Refused` if it is a bad rule."""
    model.preview_rule(rule, [])
    category = model.taxonomy.live(rule.category).id if rule.effect is Effect.CATEGORY else None
    verdict = Verdict.NOT_A_PRODUCT if rule.effect is Effect.NOT_A_PRODUCT else Verdict.CATEGORY
    other_rules, found = {other.rule.id for other in model.rules()}, Preview()
    for batch in itertools.batched(offers, _BATCH, strict=False):
        answers = model.preview_rule(rule, batch)
        matching = [batch[place] for place in answers]
        found.matches += len(matching)
        for change in map(Change, matching, model.predict(matching), answers.values(), strict=True):
            _, before, after = change
            if (before.category, before.verdict, before.status) != (
                after.category,
                after.verdict,
                after.status,
            ):
                found.changes += 1
                found.origins[placement(before)] += 1
                _keep(found.sample, change)
            elif (
                not is_veto(rule)
                and after.status is Status.EDITOR
                and after.label_id not in other_rules
                and (after.category, after.verdict) != (category, verdict)
            ):
                found.disagreements += 1
                _keep(found.disagreeing, change)
    return found


def matches_any(model: Model, rule: Rule, offers: Iterable[Offer]) -> bool:
    """Stops at the first batch with a match."""
    return any(model.preview_rule(rule, batch) for batch in itertools.batched(offers, _BATCH, strict=False))


def _keep(sample: list[Change], change: Change) -> None:
    if len(sample) < SAMPLE_SIZE:
        sample.append(change)
