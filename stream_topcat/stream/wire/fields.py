"""Our records as the fields of our schemas, and back. `entries` does the same for the label log."""

import math
from collections.abc import Iterable
from typing import Any

from stream_topcat.records import Alternative, Answer, Audited, Offer, Reason, Status, Verdict
from stream_topcat.stream.outputs import DeadLetter, Prediction, ReviewTask
from stream_topcat.stream.wire.schemas import RecordType

type Fields = dict[str, Any]
type Record = Offer | Prediction | ReviewTask | DeadLetter


def to_fields(record: Record) -> tuple[RecordType, Fields]:
    """Fields that the schema lacks are left for the writer to skip."""
    match record:
        case Offer():
            return RecordType.OFFER, record._asdict()
        case Prediction(offer, answer):
            own = record._asdict() | answer._asdict() | {"alternatives": _dicts(answer.alternatives)}
            return RecordType.PREDICTION, offer._asdict() | own
        case ReviewTask(offer, _, suggestions, checked):
            nested = {"suggestions": _dicts(suggestions), "audited": checked and checked._asdict()}
            return RecordType.REVIEW_TASK, offer._asdict() | record._asdict() | nested
        case DeadLetter():
            headers = [{"name": name, "value": value} for name, value in record.headers]
            return RecordType.DEAD_LETTER, record._asdict() | {"headers": headers}


def _dicts(items: Iterable[Alternative]) -> list[Fields]:
    return [item._asdict() for item in items]


def offer(fields: Fields) -> Offer:
    price = fields["price"]
    return Offer(
        fields["title"],
        price if price is not None and math.isfinite(price) else None,
        fields["store"],
        fields["offer_id"],
        fields["brand"],
        fields["store_category"],
        fields["currency"],
        fields["url"],
        fields.get("deleted", False),
        fields["updated_at"],
    )


def prediction(fields: Fields) -> Prediction:
    answer = Answer(
        fields["category"],
        fields["path"],
        fields["confidence"],
        Status(fields["status"]),
        fields["reason"] and Reason(fields["reason"]),
        _alternatives(fields["alternatives"]),
        fields["ancestor"],
        fields["ancestor_confidence"],
        Verdict(fields["verdict"]),
        fields["label_id"],
    )
    return Prediction(offer(fields), answer, fields["audit"], fields["model_version"], fields["time"])


def review_task(fields: Fields) -> ReviewTask:
    return ReviewTask(
        offer(fields),
        Reason(fields["reason"]),
        _alternatives(fields["suggestions"]),
        audited(fields["audited"]),
        fields["model_version"],
        fields["opened_at"],
    )


def dead_letter(fields: Fields) -> DeadLetter:
    return DeadLetter(**fields)._replace(headers=tuple((h["name"], h["value"]) for h in fields["headers"]))


def _alternatives(items: list[Fields]) -> tuple[Alternative, ...]:
    return tuple(Alternative(**item) for item in items)


def audited(fields: Fields | None) -> Audited | None:
    return Audited(fields["category"], fields["confidence"], Status(fields["status"])) if fields else None
