"""A store's own categories beside ours. A mapping is a rule on one of them, or on a branch of them."""

from collections import Counter, defaultdict
from dataclasses import replace
from typing import Annotated, NamedTuple

from pydantic import Field

from stream_topcat.categoriser.reports import RuleInForce
from stream_topcat.categoriser.rules.mappings import doubt
from stream_topcat.clock import now
from stream_topcat.desk.live_view import LiveView
from stream_topcat.desk.saving import Choice, Request, Saver, Stale
from stream_topcat.records import Action, Effect, Rule
from stream_topcat.taxonomy import Category, lineage, parent_path, tidy_path

SAMPLE = 3


class StoreCategory(NamedTuple):
    """A category of a store, or a branch of them."""

    store: Annotated[str, Field(min_length=1)]
    name: Annotated[str, Field(min_length=1)]
    is_branch: bool = False

    @property
    def key(self) -> StoreCategory:
        """The same for names that a rule does not tell apart."""
        return self._replace(name=tidy_path(self.name).lower())

    @property
    def conditions(self) -> Rule:
        if self.is_branch:
            return Rule(store=self.store, store_branch=self.name)
        return Rule(store=self.store, store_category=self.name)


class Row(NamedTuple):
    place: StoreCategory
    answers: Counter[tuple[str, str]]
    """Its offers, by the store's category and their present one of ours."""
    suggestion: Category | None
    """The commonest answer."""
    agreement: float
    """The share of its offers that have that answer."""
    doubt: str
    own: RuleInForce | None
    inherited: RuleInForce | None
    """The mapping of the nearest branch above it."""

    @property
    def is_mixed(self) -> bool:
        return self.doubt == "mixed"

    @property
    def offers(self) -> int:
        return self.answers.total()

    @property
    def mapping(self) -> RuleInForce | None:
        return self.own or self.inherited


class Mappings:
    def __init__(self, view: LiveView, saver: Saver) -> None:
        self._view, self._saver = view, saver

    def of(self, store: str, *, branches: bool) -> list[Row]:
        """The store's categories, or its branches, largest first."""
        found = self._view.listings.store_categories(store)
        parents = {branch.lower() for name in found for branch in lineage(parent_path(tidy_path(name)))}
        groups: dict[StoreCategory, tuple[StoreCategory, Counter[tuple[str, str]]]] = {}
        for name, counts in found.items():
            names = [b for b in lineage(tidy_path(name)) if b.lower() in parents] if branches else [name]
            for place in (StoreCategory(store, one, branches) for one in names if tidy_path(one)):
                _, answers = groups.setdefault(place.key, (place, Counter()))
                answers.update({(name, category): offers for category, offers in counts.items()})
        latest = {key: mappings[-1] for key, mappings in self._standing(store).items()}
        sums = self._view.listings.confidence_sums(store)
        rows = (self._row(place, answers, sums, latest) for place, answers in groups.values())
        return sorted(rows, key=lambda row: (-row.offers, row.place.name))

    def sample(self, row: Row) -> list[str]:
        """Titles from the row's commonest answers, so that one that is mixed looks it."""
        commonest = (
            row.answers.most_common(SAMPLE)
            if row.is_mixed or row.place.is_branch
            else row.answers.most_common(1)
        )
        each = [self._view.listings.sample_titles(row.place.store, *key, SAMPLE) for key, _ in commonest]
        in_turn = (titles[n] for n in range(SAMPLE) for titles in each if n < len(titles))
        return list(dict.fromkeys(in_turn))[:SAMPLE]

    def save(self, request: Request, place: StoreCategory, choice: Choice, shown: str) -> None:
        """An earlier mapping stays behind the new one, so that an undo brings it back."""
        if not self._saver.is_saved(request.id):
            self._as_shown(place, shown)
            rule = choice.as_rule(place.conditions, self._view.tree)
            self._saver.save(Action(*request, now(), rules=(rule,)))

    def remove(self, request: Request, place: StoreCategory, shown: str) -> None:
        if not self._saver.is_saved(request.id) and (rules := self._as_shown(place, shown)):
            self._saver.save(Action(*request, now(), retractions=tuple(rule.id for rule in rules)))

    def _as_shown(self, place: StoreCategory, shown: str) -> list[Rule]:
        """The place's own mappings. Raises `Stale` unless the latest has the id that the page showed."""
        rules = [mapping.rule for mapping in self._standing(place.store).get(place.key, [])]
        if (rules[-1].id if rules else "") != shown:
            raise Stale("its mapping has changed meanwhile, and that change stays")
        return rules

    def _standing(self, store: str) -> dict[StoreCategory, list[RuleInForce]]:
        """By key, oldest first. A rule with any further condition is no mapping."""
        with self._view.awaited_model() as model:
            in_force = [one for one in model.rules() if one.rule.store == store]
        found = defaultdict(list)
        for one in in_force:
            rule = one.rule
            place = StoreCategory(store, rule.store_branch or rule.store_category, bool(rule.store_branch))
            conditions = replace(rule, effect=Effect.CATEGORY, category="", id="", editor="", time=0)
            if conditions == place.conditions and rule.effect in (Effect.CATEGORY, Effect.NOT_A_PRODUCT):
                found[place.key].append(one)
        return dict(found)

    def _row(
        self,
        place: StoreCategory,
        answers: Counter[tuple[str, str]],
        confidences: dict[str, float],
        latest: dict[StoreCategory, RuleInForce],
    ) -> Row:
        votes: Counter[Category] = Counter()
        for (_, name), offers in answers.items():
            if name and (category := self._view.tree.live(name)):
                votes[category] += offers
        suggestion = max(votes, key=votes.__getitem__, default=None)
        agreement = votes[suggestion] / answers.total() if suggestion else 0.0
        confidence = sum(confidences.get(name, 0) for name in {name for name, _ in answers})
        above = (latest.get(StoreCategory(place.store, branch, True)) for branch in lineage(place.key.name))
        return Row(
            place,
            answers,
            suggestion,
            agreement,
            doubt(votes.values(), answers.total(), confidence),
            latest.get(place.key),
            next(filter(None, above), None),
        )
