"""What an editor sees of a lease."""

import random
from typing import NamedTuple

from stream_topcat.categoriser import Model
from stream_topcat.categoriser.holds import Hold
from stream_topcat.columns import OfferColumns
from stream_topcat.desk.cache.tasks import TaskKind, kind_of
from stream_topcat.desk.category_tree import CategoryTree
from stream_topcat.desk.queue.leases import Lease
from stream_topcat.records import Alternative, Answer, Offer, Reason, Rule, Status
from stream_topcat.stream.outputs import ReviewTask

SUGGESTIONS = 5
CLUES = 4
RULE_WORDS = 2
RULE_TITLE_CHARS = 200
FAINT = 0.15
"""A clue is left out below this share of the strongest one's weight."""

WHY = {hold.reason: hold.sentence for hold in reversed(Hold)} | {
    Reason.NO_EVIDENCE: "The model has too few checked labels to answer alone",
    Reason.AUTO_OFF: "A rule, a store's pause or the switch for automatic answers holds it",
    Reason.AUDIT: "Audit: a random offer, with its suggestions shuffled",
    Reason.SUSPECT: "Its label may be wrong",
}
"""For a task's coarse reason, where the desk's model cannot give the exact one."""


class Suggestion(NamedTuple):
    category: str
    path: str
    probability: float | None = None
    clues: tuple[tuple[str, str], ...] = ()
    """The kind and text of what led to it, strongest first."""


class Card(NamedTuple):
    id: int
    ticket: str
    offer: Offer
    offers: int
    stores: list[str]
    why: str = ""
    suggestions: tuple[Suggestion, ...] = ()
    blind: bool = False
    """Nothing on the card tells which suggestion was the model's answer."""
    labelled_as: str | None = None
    rule: Rule | None = None
    """The one that holds it for review."""

    @property
    def as_rule(self) -> dict[str, str]:
        """A start for the form of a rule: the words that did most for the first suggestion."""
        first = Suggestion("", "") if self.blind or not self.suggestions else self.suggestions[0]
        words = [text for kind, text in first.clues if kind == "word"][:RULE_WORDS]
        title = self.offer.title[:RULE_TITLE_CHARS]
        words.sort(key=self.offer.title.find)
        return {"title": title, "words": " ".join(words) or title, "category": first.path}


class Explained(NamedTuple):
    answer: Answer
    why: str
    suggestions: tuple[Suggestion, ...]
    rule: Rule | None


def explain(offer: Offer, tree: CategoryTree, model: Model) -> Explained:
    found = model.explain(offer)
    ranked = () if found.answer.status is Status.EDITOR else _ranked(found.answer)
    return Explained(found.answer, found.why, _suggestions(ranked, offer, tree, model), found.rule)


def brief_card(lease: Lease, model: Model | None) -> Card:
    """Without suggestions, as a batch shows it."""
    task, stores = lease.groups[0].task, list(dict.fromkeys(group.task.offer.store for group in lease.groups))
    card = Card(lease.card, lease.ticket, task.offer, lease.offers, stores, WHY[task.reason])
    if model and kind_of(task) is TaskKind.REVIEW:
        found = model.explain(task.offer)
        if found.answer.status is Status.REVIEW:  # or its replica is about to close the task
            return card._replace(why=found.why, rule=found.rule)
    return card


def full_card(lease: Lease, tree: CategoryTree, model: Model | None) -> Card:
    """The suggestions are the model's present ones, since it has learned more after the task was opened."""
    task, card = lease.groups[0].task, brief_card(lease, model)
    if kind_of(task) is TaskKind.AUDIT:
        shuffled = [Suggestion(s.category, s.path) for s in _live(_audit_choices(task, model), tree)]
        random.shuffle(shuffled)
        return card._replace(why=WHY[Reason.AUDIT], suggestions=tuple(shuffled), blind=True)
    if model is None:
        return card._replace(suggestions=tuple(Suggestion(*s) for s in _live(task.suggestions, tree)))
    alternatives = task.suggestions
    if kind_of(task) is TaskKind.SUSPECT:  # this model has learned the doubted label; the task's had not
        [row] = model.decided(OfferColumns.of([task.offer])).tolist()
        card = card._replace(labelled_as=model.decision(row).path if row >= 0 else None)
    else:
        alternatives = _ranked(model.predict([task.offer])[0]) or alternatives
    return card._replace(suggestions=_suggestions(alternatives, task.offer, tree, model))


def audits_a_rule(task: ReviewTask) -> bool:
    return task.audited is not None and task.audited.status is Status.EDITOR


def _audit_choices(task: ReviewTask, model: Model | None) -> tuple[Alternative, ...]:
    """A rule's answer has no runners-up, so the model's guesses hide it. Alone, it would give itself away."""
    if not audits_a_rule(task):
        return task.suggestions
    return (*task.suggestions, *_ranked(model.guess([task.offer])[0])) if model else ()


def _ranked(answer: Answer) -> tuple[Alternative, ...]:
    if not (answer.category and answer.path):
        return ()
    return (Alternative(answer.category, answer.path, answer.confidence), *answer.alternatives)


def _suggestions(
    alternatives: tuple[Alternative, ...], offer: Offer, tree: CategoryTree, model: Model
) -> tuple[Suggestion, ...]:
    return tuple(Suggestion(*s, _clues(model, offer, s.category)) for s in _live(alternatives, tree))


def _live(alternatives: tuple[Alternative, ...], tree: CategoryTree) -> list[Alternative]:
    """Under today's ids and paths, without those that can no longer be chosen."""
    found: dict[str, Alternative] = {}
    for name, _, probability in alternatives:
        if category := tree.live(name):
            found.setdefault(category.id, Alternative(category.id, category.path, probability))
    return list(found.values())[:SUGGESTIONS]


def _clues(model: Model, offer: Offer, category: str) -> tuple[tuple[str, str], ...]:
    parts = sorted(model.explain(offer, category).parts, key=lambda part: -part.weight)[:CLUES]
    return tuple((str(p.kind), p.text) for p in parts if p.weight > max(0.0, FAINT * parts[0].weight))
