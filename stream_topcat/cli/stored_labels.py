"""The cluster's side of `suspects`: the labels that stand in the log, and review tasks that question them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from stream_topcat.categoriser import Model
from stream_topcat.columns import OfferColumns
from stream_topcat.errors import Refused, TopcatError
from stream_topcat.evaluation.labelled import Labelled
from stream_topcat.evaluation.suspects import Suspect
from stream_topcat.records import Action, Label, Offer, Reason, Source, label_id, labels_of, offer_key
from stream_topcat.settings import Settings
from stream_topcat.stream.kafka.publisher import Outgoing, Publisher
from stream_topcat.stream.kafka.reader import read_all
from stream_topcat.stream.outputs import ReviewTask
from stream_topcat.stream.wire.codec import Codec
from stream_topcat.taxonomy import Taxonomy

KEY_PREFIX = b"%suspect/"
"""No offer's key starts so, and so no replica owns or closes these tasks."""


class Stored(NamedTuple):
    labels: Labelled
    confirmed: set[Offer]
    """An editor has repeated an earlier label's category, so asking again would teach nothing."""
    taxonomy: Taxonomy


def read_stored(settings: Settings, model: Model) -> Stored:
    """Leaves out labels that were replaced or retracted, that lapsed with their category, or came in bulk."""
    histories, stored = _histories(settings, model), Stored(Labelled([], [], []), set(), model.taxonomy)
    rows = model.decided(OfferColumns.of([next(iter(labels.values())).offer for labels in histories]))
    for labels, row in zip(histories, rows.tolist(), strict=True):
        decision = model.decision(row) if row >= 0 else None
        if decision and decision.path and (label := labels.pop(decision.label_id, None)):
            stored.labels.offers.append(label.offer)
            stored.labels.categories.append(decision.path)
            stored.labels.splits.append("")
            others = {found.id for other in labels.values() if (found := model.taxonomy.find(other.category))}
            if label.source is not Source.IMPORT and decision.category in others:
                stored.confirmed.add(label.offer)
    if not stored.labels:
        raise TopcatError(f"{settings.topics.labels} holds no label; import some, or name a labelled file")
    return stored


def send(settings: Settings, suspects: Iterable[Suspect], taxonomy: Taxonomy, now: int) -> int:
    """Open a task for each, suggesting the judge's category and then the stored one. Returns how many."""
    with Publisher(settings) as publisher:
        records = {}
        for offer, stored, suggested in suspects:
            choices = tuple(
                choice._replace(category=known.id) if (known := taxonomy.find(choice.path)) else choice
                for choice in (suggested, stored)
            )
            key = KEY_PREFIX + offer_key(offer.store, offer.offer_id or offer.title)
            task = publisher.codec.encode(ReviewTask(offer, Reason.SUSPECT, choices, opened_at=now))
            records[key] = Outgoing(settings.topics.review, key, task)
        publisher.write(records.values())
    return len(records)


def _histories(settings: Settings, model: Model) -> list[dict[str, Label]]:
    """For each labelled offer, by id, those of its labels that the model has applied and still has."""
    given, book = dict(_given(settings)), model.categoriser.model.book
    histories: dict[tuple[str, str, str], dict[str, Label]] = defaultdict(dict)
    retracted = book.labels["retracted"].tolist()
    for (id_, label), row in zip(given.items(), book.find(given).tolist(), strict=True):
        if row >= 0 and not retracted[row]:
            histories[label.offer.store, label.offer.offer_id, label.offer.title][id_] = label
    return list(histories.values())


def _given(settings: Settings) -> Iterator[tuple[str, Label]]:
    """The log's labels with their ids, less bulk ones. The model's copies lack the link that a card shows."""
    codec = Codec(settings)
    for message in read_all(settings, settings.topics.labels):
        with suppress(Refused):  # the learner passes over an unreadable record too
            event = codec.event(message)
            for label in labels_of(event) if isinstance(event, Action) else [event]:
                if isinstance(label, Label) and label.source is not Source.BULK:
                    yield label_id(label), label
