"""What an editor sees of a lease."""

import random
from typing import NamedTuple

from stream_topcat.categoriser import Model
from stream_topcat.columns import OfferColumns
from stream_topcat.desk.cache.tasks import TaskKind, kind_of
from stream_topcat.desk.category_tree import CategoryTree
from stream_topcat.desk.queue.leases import Lease
from stream_topcat.records import Alternative, Answer, Offer, Reason, Status

SUGGESTIONS = 5
CLUES = 4
FAINT = 0.15
"""A clue is left out below this share of the strongest one's weight."""

WHY = {
    Reason.UNSURE: "The model is not sure enough",
    Reason.NO_EVIDENCE: "The model has too few checked labels to answer alone",
    Reason.UNKNOWN_WORDS: "The model has not seen these words",
    Reason.FEW_EXAMPLES: "The likeliest category has few examples",
    Reason.FITS_NO_CATEGORY: "It seems to fit no category",
    Reason.SPLIT: "Its category was split",
    Reason.AUTO_OFF: "Automatic answers are switched off",
    Reason.AUDIT: "Audit: a random offer, with its suggestions shuffled",
    Reason.SUSPECT: "Its label may be wrong",
}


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


class Explained(NamedTuple):
    answer: Answer
    why: str
    suggestions: tuple[Suggestion, ...]


def explain(offer: Offer, tree: CategoryTree, model: Model) -> Explained:
    [answer] = model.predict([offer])
    if answer.status is Status.EDITOR:
        [row] = model.decided(OfferColumns.of([offer])).tolist()
        by_label = row >= 0 and model.decision(row).label_id == answer.label_id
        return Explained(
            answer, f"A {'label for this store and title' if by_label else 'rule'} decides it", ()
        )
    why = WHY[answer.reason] if answer.reason else "The model is sure enough to answer alone"
    return Explained(answer, why, _suggestions(_ranked(answer), offer, tree, model))


def brief_card(lease: Lease) -> Card:
    """Without suggestions, as a batch shows it."""
    stores = list(dict.fromkeys(group.task.offer.store for group in lease.groups))
    return Card(lease.card, lease.ticket, lease.groups[0].task.offer, lease.offers, stores)


def full_card(lease: Lease, tree: CategoryTree, model: Model | None) -> Card:
    """The suggestions are the model's present ones, since it has learned more after the task was opened."""
    task, card = lease.groups[0].task, brief_card(lease)
    if kind_of(task) is TaskKind.AUDIT:
        shuffled = [Suggestion(s.category, s.path) for s in _live(task.suggestions, tree)]
        random.shuffle(shuffled)
        return card._replace(why=WHY[Reason.AUDIT], suggestions=tuple(shuffled), blind=True)
    card = card._replace(why=WHY[task.reason])
    if model is None:
        return card._replace(suggestions=tuple(Suggestion(*s) for s in _live(task.suggestions, tree)))
    alternatives = task.suggestions
    if kind_of(task) is TaskKind.SUSPECT:  # this model has learned the doubted label; the task's had not
        [row] = model.decided(OfferColumns.of([task.offer])).tolist()
        card = card._replace(labelled_as=model.decision(row).path if row >= 0 else None)
    else:
        alternatives = _ranked(model.predict([task.offer])[0]) or alternatives
    return card._replace(suggestions=_suggestions(alternatives, task.offer, tree, model))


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
