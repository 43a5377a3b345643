"""What people can ask of a categoriser besides answers: standings, rules, and words that have moved."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from stream_topcat.categoriser.fold import Categoriser
from stream_topcat.categoriser.rules.book import is_veto
from stream_topcat.categoriser.sheet import SHEET
from stream_topcat.categoriser.trust import bars, refutation
from stream_topcat.categoriser.trust.standings import Level, Standing, Standings, Tally
from stream_topcat.columns import TITLE, OfferColumns
from stream_topcat.model import parameters as p
from stream_topcat.model.arithmetic import Record
from stream_topcat.model.features.text import written_words
from stream_topcat.model.splits.likeness import word_keys
from stream_topcat.records import Effect, Rule

_LITTLE = 0.05
"""With less than this share `auto`, people are told why."""
_RAISED = "audits found more mistakes than history did, which raised the bar"


class RuleInForce(NamedTuple):
    rule: Rule
    """With its id, and with its category's present id, or for `never_auto` its branch's present path."""
    path: str
    lapsed: bool
    """Its category has been split or retired, so its offers go to review."""
    tally: Tally
    refuted: bool


class RuleMatches(NamedTuple):
    offers: int = 0
    """That meet its conditions."""
    ruled: int = 0
    """Those for which it prevails. A rule that has offers but rules none is shadowed."""


class MovedWord(NamedTuple):
    word: str
    origin: str
    target: str
    """The ids of the category that offers with the word used to go to, and of the one that they go to now."""
    corrections: int
    example: str


def standings(categoriser: Categoriser) -> Standings:
    categoriser.refresh()
    trust, limits = categoriser.trust, categoriser.routing.category_bars
    overall, of_stores, of_categories = trust.audits_wanted()
    stores = [
        _standing(record, bar["refuted"], bar["trusted"], wanted)
        for record, bar, wanted in zip(trust.stores, trust.store_bars, of_stores.tolist(), strict=True)
    ]
    grown = (limits["labels"] >= p.LEAST_EXAMPLES) & (limits["confidence"] == 0)
    categories = {
        id_: _standing(trust.categories[n], trust.categories["refuted"][n], grown[n], int(of_categories[n]))
        for id_, _, n, *_ in categoriser.taxonomy
    }
    advice, urgent = _advice(categoriser, overall)
    named = dict(zip(categoriser.model.book.store_names(), stores, strict=False))
    urgent += int(of_stores[trust.store_bars["refuted"]].sum() + of_categories.sum())
    return Standings(Tally(*trust.evidence.precision()), named, categories, stores[-1], advice, urgent)


def _standing(record: Record, refuted: bool, trusted: bool, wanted: int) -> Standing:
    level = Level.REFUTED if refuted else Level.TRUSTED if trusted else Level.PROBATION
    return Standing(level, Tally(int(record["audits"]), int(record["right"])), wanted)


def _advice(categoriser: Categoriser, wanted: int) -> tuple[str, int]:
    """And how many audits that asks for."""
    trust, sample = categoriser.trust, categoriser.trust.sample
    target = f"{1 - trust.allowed:.1%}".replace(".0%", "%")
    if not categoriser.switches.auto_enabled:
        return "Automatic answers are switched off. `stream-topcat auto on` allows them again.", 0
    if math.isinf(trust.bars.trusted.lowest):
        more = max(bars.audits_to_a_bar(sample, trust.allowed), p.LEAST_AUDITS_WANTED * trust.falling_short)
        if trust.falling_short:
            return f"Nothing is auto, as {_RAISED}. It takes at least {more:,} more audits.", more
        why = (
            f"only {len(sample):,} answers have been checked"
            if len(sample) < p.FEW_IMPORTS
            else f"not even the surest of {len(sample):,} checked answers are {target} right"
        )
        cure = f"It takes at least {more:,} more audits, or an import of more history."
        return f"Nothing is auto, as {why}. {cure}", more
    if (share := trust.bars.trusted.passes(sample).mean()) < _LITTLE:
        if trust.falling_short:
            return f"About {share:.0%} of offers are auto, as {_RAISED}. Right audits will lower it.", wanted
        why = f"only that share of {len(sample):,} checked answers is sure enough to be {target} right"
        return f"About {share:.0%} of offers are auto, as {why}. More labels will raise it.", wanted
    return "", wanted


def rules_in_force(categoriser: Categoriser) -> list[RuleInForce]:
    """An audit counts for the rule that would now answer its offer, if the rule is older than the audit."""
    categoriser.refresh()
    rules, book, rows = categoriser.rules, categoriser.model.book, categoriser.trust.evidence.rule_audits
    owners = np.full(len(rows), -1)
    if len(rows) and (compiled := rules.compiled(vetoes=False)):
        offers, sheet = book.ledger.texts.take(rows), np.zeros(len(rows), SHEET)
        categoriser.decisions.answer(offers, sheet)
        sheet["own"] = False
        owners = np.append(compiled.effects["rule"], -1)[rules.match(compiled, offers, sheet)]
        owners[rows < np.array([filed.since_row for filed in rules.filed])[owners]] = -1
    limits = np.full(len(rules.filed), p.REFUTING_ODDS["category"])
    records = refutation.records(owners, book.labels["audit_passed"][rows], limits, categoriser.trust.allowed)
    found = []
    for number in rules.standing:
        filed, category, (audits, right, *_, refuted) = (
            rules.filed[number],
            rules.category(number),
            records[number].tolist(),
        )
        branch = rules.branch(filed) if filed.rule.effect is Effect.NEVER_AUTO else ""
        name, path = category[:2] if category else (branch, branch)
        found.append(
            RuleInForce(
                replace(filed.rule, category=name), path, rules.lapsed(number), Tally(audits, right), refuted
            )
        )
    return found


def rule_matches(categoriser: Categoriser, batches: Iterable[OfferColumns]) -> dict[str, RuleMatches]:
    rules = categoriser.rules
    counts = np.zeros((len(rules.filed), 2), np.int64)
    for offers in batches:
        sheet = categoriser.before_vetoes(offers)
        for compiled in filter(None, map(rules.compiled, (False, True))):
            met = np.zeros((len(compiled.effects), 2), np.int64)
            best, numbers = rules.match(compiled, offers, sheet, met), compiled.effects["rule"]
            counts[numbers, 0] += met[:, 0]
            vetoes = is_veto(rules.filed[numbers[0]].rule)  # a veto holds whether or not another does
            counts[numbers, 1] += (
                met[:, 0] if vetoes else np.bincount(best[best >= 0], minlength=len(numbers))
            )
    return {rules.filed[number].rule.id: RuleMatches(*counts[number].tolist()) for number in rules.standing}


def moved_words(categoriser: Categoriser) -> list[MovedWord]:
    categoriser.refresh()
    model, found = categoriser.model, []
    for key, origin, target, _, corrections, row in model.moves.tolist():
        title = model.book.text(row, TITLE)
        words = [word[0] for word in written_words(title)]
        word = next(
            (w for w, keys in zip(words, word_keys(model.trainer, words), strict=True) if key in keys), title
        )
        before, now = (model.taxonomy.categories[n].id for n in (origin, target))
        found.append(MovedWord(word, before, now, corrections, title))
    return sorted(found, key=lambda moved: -moved.corrections)
