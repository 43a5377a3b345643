"""The cluster's side of `suspects`: the labels that stand in the log, and review tasks that question them."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from stream_topcat.categoriser import Model
from stream_topcat.columns import OfferColumns
from stream_topcat.errors import Refused, TopcatError
from stream_topcat.evaluation.labelled import Labelled
from stream_topcat.evaluation.suspects import Suspect
from stream_topcat.records import Label, Offer, Reason, ReviewTask, Source, label_id, offer_key
from stream_topcat.settings import Settings
from stream_topcat.stream.kafka.publisher import Outgoing, Publisher
from stream_topcat.stream.kafka.reader import read_all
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
    """Leaves out labels that were replaced or retracted, or that lapsed with their category."""
    histories, stored = _histories(settings), Stored(Labelled([], [], []), set(), model.taxonomy)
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


def _histories(settings: Settings) -> list[dict[str, Label]]:
    """For each labelled offer, its labels by id."""
    codec = Codec(settings)
    histories: dict[tuple[str, str, str], dict[str, Label]] = defaultdict(dict)
    for message in read_all(settings, settings.topics.labels):
        with suppress(Refused):  # the learner passes over an unreadable record too
            if isinstance(label := codec.event(message), Label):
                histories[label.offer.store, label.offer.offer_id, label.offer.title][label_id(label)] = label
    return list(histories.values())
