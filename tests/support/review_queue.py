"""A review queue and a simulated editor, with no Kafka, to compare orders of dealing cards."""

import itertools
from collections import defaultdict

import numpy as np

from stream_topcat.categoriser import Model
from stream_topcat.categoriser.sheet import REVIEW
from stream_topcat.columns import OfferColumns
from stream_topcat.desk.cache.tasks import WaitingCard
from stream_topcat.desk.queue.ranking import ModelSummary, Ranking
from stream_topcat.desk.titles import title_id
from stream_topcat.records import Label
from stream_topcat.taxonomy import tidy_path

SWEEP_EVERY = 100


class Queue:
    """The offers that a model sent to review, in the file's order, and what has become of them."""

    def __init__(self, model, rows):
        self.model, self.rows, self.columns = model, rows, OfferColumns.of([row.offer for row in rows])
        self.cards = defaultdict(list)
        for place, row in enumerate(rows):
            self.cards[title_id(row.offer.title)].append(place)
        self.sweep()

    def sweep(self):
        self.sheet = self.model.categoriser.answer(self.columns)
        self.open = self.sheet["status"] == REVIEW

    def open_places(self, card):
        return [place for place in self.cards[card] if self.open[place]]

    def answer(self, place):
        return self.model.taxonomy.categories[self.sheet["categories"][place, 0]].id

    def waiting(self):
        for card in self.cards:
            if places := self.open_places(card):
                offer, confidence = (
                    self.rows[places[0]].offer,
                    float(self.sheet["probabilities"][places[0], 0]),
                )
                yield WaitingCard(
                    card, offer.title, offer.store, len(places), self.answer(places[0]), confidence
                )

    def decide(self, card):
        """As the desk does: one action, with a label for each store and exact title."""
        rows = [self.rows[place] for place in self.open_places(card)]
        offers = {(row.offer.store, row.offer.title): row.offer for row in rows}.values()
        self.model.apply([Label(offer, rows[0].category, "editor-1", action=str(card)) for offer in offers])
        self.open[self.cards[card]] = False


def arriving(queue, places):
    cards = (title_id(queue.rows[place].offer.title) for place in places if queue.open[place])
    return (card for card in cards if queue.open_places(card))


def file_order(queue):
    return arriving(queue, range(len(queue.rows)))


def shuffled_order(queue):
    return arriving(queue, np.random.default_rng(0).permutation(len(queue.rows)))


def desk_order(queue):
    """As on the review topic, a task keeps its confidence until its category changes."""
    ranking, written, sheet = Ranking(), {}, None
    while True:
        if sheet is not queue.sheet:
            sheet, waiting = queue.sheet, {card.card: card for card in queue.waiting()}
            kept = {card for card in waiting.keys() & written if waiting[card][:-1] == written[card][:-1]}
            ranking.drop(written.keys() - kept)
            model_summary = ModelSummary(queue.model.threshold, queue.model.label_counts())
            ranking.add([waiting[card] for card in waiting if card not in kept], model_summary)
            written = waiting
        if (card := ranking.take()) is None:
            return
        yield card


def settled(queue, order, decisions):
    """How many offers end with the right category, and how many with a wrong one."""
    for number, card in enumerate(itertools.islice(order(queue), decisions), 1):
        queue.decide(card)
        if number % SWEEP_EVERY == 0 and number < decisions:
            queue.sweep()
    queue.sweep()
    places = np.flatnonzero(~queue.open)
    right = sum(queue.answer(place) == tidy_path(queue.rows[place].category) for place in places)
    return right, len(places) - right


def import_history(rows, share, model_path):
    """Save the model, and return the other rows that it sends to review."""
    known, model = np.random.default_rng(0).random(len(rows)) < share, Model()
    history, arrivals = list(itertools.compress(rows, known)), list(itertools.compress(rows, ~known))
    model.learn([row.offer for row in history], [row.category for row in history])
    model.save(model_path)
    columns = OfferColumns.of([row.offer for row in arrivals])
    return list(itertools.compress(arrivals, model.categoriser.answer(columns)["status"] == REVIEW))
