"""Our records as the fields of our schemas, and back."""

import math
from collections.abc import Callable, Iterable
from typing import Any

from stream_topcat.errors import Refused
from stream_topcat.records import (
    Alternative,
    Answer,
    Audited,
    AutoSwitch,
    DeadLetter,
    Entry,
    Event,
    Label,
    Offer,
    Operation,
    Prediction,
    Reason,
    Retraction,
    ReviewTask,
    Source,
    Status,
    TaxonomyChange,
    Verdict,
)
from stream_topcat.stream.wire.schemas import RecordType

type Fields = dict[str, Any]
type Record = Offer | Prediction | ReviewTask | DeadLetter | Event

_NO_LABEL = {"store": "", "offer_id": "", "title": "", "category": ""}


def to_fields(record: Record) -> tuple[RecordType, Fields]:
    """Fields that the schema lacks are left for the writer to skip."""
    match record:
        case Offer():
            return RecordType.OFFER, record._asdict()
        case Prediction(offer, answer):
            own = record._asdict() | answer._asdict() | {"alternatives": _dicts(answer.alternatives)}
            return RecordType.PREDICTION, offer._asdict() | own
        case ReviewTask(offer, _, suggestions, audited):
            nested = {"suggestions": _dicts(suggestions), "audited": audited and audited._asdict()}
            return RecordType.REVIEW_TASK, offer._asdict() | record._asdict() | nested
        case DeadLetter():
            headers = [{"name": name, "value": value} for name, value in record.headers]
            return RecordType.DEAD_LETTER, record._asdict() | {"headers": headers}
    return RecordType.LABEL, _event_fields(record) | {"editor": record.editor, "time": record.time or None}


def _event_fields(event: Event) -> Fields:
    match event:
        case Label(offer, audited=audited):
            return offer._asdict() | event._asdict() | {"audited": audited and audited._asdict()}
        case Retraction(label_id, of_editor, since, until):
            retraction = {"label_id": label_id, "of_editor": of_editor, "since": since, "until": until}
            return _NO_LABEL | {"retraction": retraction}
        case TaxonomyChange(operation, category, target, entries):
            change = {"operation": operation, "category": category, "target": target}
            return _NO_LABEL | {"taxonomy_change": change | {"entries": _dicts(entries)}}
        case AutoSwitch(enabled):
            return _NO_LABEL | {"auto_enabled": enabled}
    raise Refused(f"the label log cannot hold a {type(event).__name__}")


def _dicts(items: Iterable[Alternative | Entry]) -> list[Fields]:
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


def event(fields: Fields, record_time: int = 0) -> Event:
    editor, time = fields["editor"], fields["time"] or record_time
    retraction, change, enabled = fields["retraction"], fields["taxonomy_change"], fields["auto_enabled"]
    if (retraction is not None) + (change is not None) + (enabled is not None) > 1:
        raise Refused("only one of retraction, taxonomy_change and auto_enabled may be set")
    if retraction:
        return Retraction(**retraction, editor=editor, time=time)
    if change:
        operation, entries = Operation(change["operation"]), tuple(Entry(**e) for e in change["entries"])
        return TaxonomyChange(operation, change["category"], change["target"], entries, editor, time)
    if enabled is not None:
        return AutoSwitch(enabled, editor, time)
    return Label(
        offer(fields),
        fields["category"],
        editor,
        Source(fields["source"]),
        time,
        fields["id"],
        Verdict(fields["verdict"]),
        fields["action"],
        _audited(fields["audited"]),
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
        _audited(fields["audited"]),
        fields["model_version"],
        fields["opened_at"],
    )


def dead_letter(fields: Fields) -> DeadLetter:
    return DeadLetter(**fields)._replace(headers=tuple((h["name"], h["value"]) for h in fields["headers"]))


def _alternatives(items: list[Fields]) -> tuple[Alternative, ...]:
    return tuple(Alternative(**item) for item in items)


def _audited(fields: Fields | None) -> Audited | None:
    return Audited(fields["category"], fields["confidence"], Status(fields["status"])) if fields else None


FROM_FIELDS: dict[RecordType, Callable[[Fields], Record]] = {
    RecordType.OFFER: offer,
    RecordType.PREDICTION: prediction,
    RecordType.REVIEW_TASK: review_task,
    RecordType.LABEL: event,
    RecordType.DEAD_LETTER: dead_letter,
}
