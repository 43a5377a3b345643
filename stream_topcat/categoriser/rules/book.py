"""The rules in force, and the two stages that apply them: those that decide, and those that veto."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from typing import Any, NamedTuple

import numpy as np

from stream_topcat.categoriser.holds import Hold
from stream_topcat.categoriser.rules.conditions import Conditions, build_index
from stream_topcat.categoriser.rules.matching import Reader, RuleIndex, match
from stream_topcat.categoriser.sheet import Sheet, hold, settle
from stream_topcat.categoriser.stage import APPLIED, REPEAT, Stage, taken_back
from stream_topcat.columns import OfferColumns
from stream_topcat.errors import Refused
from stream_topcat.jit import kernel
from stream_topcat.model.arithmetic import Integers, Records, i64
from stream_topcat.model.labels.layout import VERDICTS
from stream_topcat.model.topcat import TopCat
from stream_topcat.records import Effect, Outcome, Retraction, Rule, Verdict, rule_id
from stream_topcat.taxonomy import Category, State, tidy_path
from stream_topcat.taxonomy_changes import common_path

MAX_RULES = 100_000
_EFFECT = np.dtype([("rule", "i4"), ("category", "i4"), ("verdict", "u1"), ("lapsed", "?")])
_NOT_COUNTING = np.zeros((0, 2), np.int64)


class Filed(NamedTuple):
    """A rule as it was applied."""

    rule: Rule
    """With its id. A `never_auto` rule's category is a path."""
    action: str
    categories: list[str]
    """The id of its category, or for `never_auto` those of the branch."""
    endings: int
    """How often its category had been split or retired."""
    since_row: int
    """The first ledger row after it."""


class Compiled(NamedTuple):
    lookup: RuleIndex
    effects: Records
    """For each place in the index."""


class Rules(Stage):
    """As a stage it applies the rules that decide. `RuleVetoes` applies the others."""

    kinds = (Rule,)

    def __init__(self, model: TopCat) -> None:
        self._model, self._taxonomy = model, model.taxonomy
        self._reader = Reader.of(model.trainer.extractor.folding, model.book.ledger.cases)
        self.filed: list[Filed] = []
        """Every rule ever applied, by number."""
        self.numbers: dict[str, int] = {}
        self._standing: dict[int, Conditions] = {}
        self._compiled: dict[bool, Compiled | None] = {}
        self._revision = -1

    @property
    def standing(self) -> list[int]:
        """The numbers of the rules in force, oldest first."""
        return list(self._standing)

    def check(self, entry: Rule) -> None:
        if len(self._standing) >= MAX_RULES:
            raise Refused(f"there can be at most {MAX_RULES:,} rules")
        Conditions.of(entry, self._reader)
        self._categories(entry)

    def apply(self, entry: Rule, action: str) -> Outcome:
        if rule_id(entry) in self.numbers:
            return REPEAT
        self._file(filed := self._filed(entry, action), True)
        for id_ in filed.categories:
            self._taxonomy.keep(self._taxonomy.with_id(id_))
        return APPLIED

    def knows(self, id_: str) -> bool:
        return id_ in self.numbers

    def retract(self, retraction: Retraction) -> Outcome | None:
        named = [
            number
            for number, (rule, action, *_) in enumerate(self.filed)
            if taken_back(retraction, (rule.id, action), rule.editor, rule.time)
        ]
        removed = tuple(self.filed[number].rule for number in named if self._standing.pop(number, None))
        if removed:
            self._compiled = {}
        return Outcome(bool(removed), removed=removed) if named else None

    def answer(self, offers: OfferColumns, sheet: Sheet) -> None:
        if compiled := self.compiled(vetoes=False):
            best = self.match(compiled, offers, sheet)
            if _apply_effects(compiled.effects, best, sheet):
                sheet["hold"][(best >= 0) & compiled.effects["lapsed"][best]] = Hold.RULE_LAPSED.code

    def match(
        self, compiled: Compiled, offers: OfferColumns, sheet: Sheet, met: Integers = _NOT_COUNTING
    ) -> Integers:
        best = np.empty(len(sheet), np.int32)
        match(compiled.lookup, self._reader, offers, sheet, best, met)
        return best

    def compiled(self, vetoes: bool) -> Compiled | None:
        """The rules that veto or those that decide, as the taxonomy now stands. None if there are none."""
        if not self._standing:
            return None
        if self._revision != self._taxonomy.revision:
            self._compiled, self._revision = {}, self._taxonomy.revision
        if vetoes not in self._compiled:
            numbers = [n for n in self._standing if is_veto(self.filed[n].rule) == vetoes]
            self._compiled[vetoes] = self._compile(numbers) if numbers else None
        return self._compiled[vetoes]

    def _compile(self, numbers: list[int]) -> Compiled:
        numbers = sorted(numbers, key=lambda number: self._standing[number].rank)  # equals stay oldest first
        index = build_index(
            [(self._standing[number], self._vetoed(self.filed[number])) for number in numbers]
        )
        return Compiled(index, np.array(list(map(self._effect, numbers)), _EFFECT))

    def category(self, number: int) -> Category | None:
        """The category that a rule files under, after any merges."""
        filed = self.filed[number]
        return self._by_id(filed.categories[0]) if filed.rule.effect is Effect.CATEGORY else None

    def lapsed(self, number: int) -> bool:
        filed = self.filed[number]
        own = self._taxonomy.with_id(filed.categories[0]) if filed.rule.effect is Effect.CATEGORY else None
        return own is not None and self._endings(own) != filed.endings

    def branch(self, filed: Filed) -> str:
        """The present path of a `never_auto` rule's branch, which may have been renamed or moved."""
        if self._taxonomy.under(filed.rule.category):
            return filed.rule.category
        return common_path([self._by_id(id_).path for id_ in filed.categories]) or filed.rule.category

    def dump(self) -> Any:
        return [(asdict(rule), *rest, n in self._standing) for n, (rule, *rest) in enumerate(self.filed)]

    def restore(self, data: Any) -> None:
        for fields, *rest, stands in data:
            self._file(Filed(Rule(**fields | {"effect": Effect(fields["effect"])}), *rest), stands)

    @contextmanager
    def trying(self, rule: Rule) -> Iterator[Compiled]:
        """Put a rule in force for a while, and leave no trace. Gives the index of that rule alone."""
        self.check(rule)
        number, numbers, compiled = len(self.filed), dict(self.numbers), self._compiled
        self._file(self._filed(rule, ""), True)
        try:
            yield self._compile([number])
        finally:
            del self.filed[number], self._standing[number]
            self.numbers, self._compiled, self._revision = numbers, compiled, -1

    def _filed(self, rule: Rule, action: str) -> Filed:
        categories = self._categories(rule)
        name = self._branch(rule.category) if rule.effect is Effect.NEVER_AUTO else rule.category
        ids, endings = (
            [category.id for category in categories],
            self._endings(categories[0]) if categories else 0,
        )
        return Filed(
            replace(rule, id=rule_id(rule), category=name), action, ids, endings, self._model.book.rows
        )

    def _file(self, filed: Filed, stands: bool) -> None:
        if stands:
            self._standing[len(self.filed)] = Conditions.of(filed.rule, self._reader)
        self.numbers[filed.rule.id], self._compiled = len(self.filed), {}
        self.filed.append(filed)

    def _categories(self, rule: Rule) -> list[Category]:
        if rule.effect not in (Effect.CATEGORY, Effect.NEVER_AUTO):
            if rule.category:
                raise Refused(f"a rule with the effect {rule.effect} takes no category")
            return []
        if not rule.category.strip():
            raise Refused("the rule needs a category")
        branch = self._taxonomy.under(self._branch(rule.category)) if rule.effect is Effect.NEVER_AUTO else []
        return branch or [self._taxonomy.live(rule.category)]

    def _branch(self, name: str) -> str:
        return tidy_path(name) if self._taxonomy.under(tidy_path(name)) else self._taxonomy.root(name)

    def _by_id(self, id_: str) -> Category:
        return self._taxonomy.categories[self._model.tree.successors[self._taxonomy.with_id(id_).number]]

    def _endings(self, category: Category) -> int:
        return int(self._model.book.ledger.categories["endings"][category.number])

    def _effect(self, number: int) -> tuple[int, int, int, bool]:
        category, is_product = (
            self.category(number),
            self.filed[number].rule.effect is not Effect.NOT_A_PRODUCT,
        )
        verdict = VERDICTS.index(Verdict.CATEGORY if is_product else Verdict.NOT_A_PRODUCT)
        return number, category.number if category else -1, verdict, self.lapsed(number)

    def _vetoed(self, filed: Filed) -> Sequence[int]:
        """The categories of a `never_auto` rule: all that are in its branch, or have come from those that
        were.
        """
        if filed.rule.effect is not Effect.NEVER_AUTO:
            return ()
        found = self._with_heirs(map(self._by_id, filed.categories))
        return sorted(found | {category.number for category in self._taxonomy.under(self.branch(filed))})

    def _with_heirs(self, categories: Iterable[Category]) -> set[int]:
        found, left = set(), list(categories)
        while left:
            if (category := left.pop()).number not in found:
                found.add(category.number)
                left += map(self._by_id, category.successors if category.state is State.SPLIT else ())
        return found


class RuleVetoes(Stage):
    def __init__(self, rules: Rules) -> None:
        self._rules = rules

    def answer(self, offers: OfferColumns, sheet: Sheet) -> None:
        if compiled := self._rules.compiled(vetoes=True):
            best = self._rules.match(compiled, offers, sheet)
            hold(sheet, vetoed := best >= 0, Hold.RULE_VETO)
            sheet["rule"][vetoed] = compiled.effects["rule"][best[vetoed]]


def is_veto(rule: Rule) -> bool:
    return rule.effect in (Effect.NEVER_AUTO, Effect.ALWAYS_REVIEW)


@kernel
def _apply_effects(effects: Records, best: Integers, sheet: Sheet) -> bool:
    """A lapsed rule opens its offers again, for the model's suggestions. Returns whether any did."""
    any_lapsed = False
    for offer in range(len(sheet)):
        if best[offer] >= 0:
            row, effect = sheet[offer], effects[best[offer]]
            settle(row, i64(effect.category), i64(effect.verdict), i64(-1), i64(effect.rule))
            if effect.lapsed:
                any_lapsed, row.status, row.categories[0], row.probabilities[0] = True, 0, -1, 0
    return any_lapsed
