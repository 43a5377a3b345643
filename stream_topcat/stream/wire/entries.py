"""Entries of the label log as the fields of label.avsc, and back."""

from dataclasses import asdict, replace

from stream_topcat.errors import Refused
from stream_topcat.records import (
    MAX_ACTION_ITEMS,
    Action,
    AutoSwitch,
    Effect,
    Entry,
    Event,
    Expectations,
    Expected,
    Label,
    NotThisCategory,
    Operation,
    Retraction,
    Rule,
    Source,
    StorePause,
    TaxonomyChange,
    Verdict,
)
from stream_topcat.stream.wire.fields import Fields, audited, offer

_KINDS = ("retraction", "taxonomy_change", "auto_enabled", "store_pause", "rule", "whole_action")
"""The fields of which an entry that is not a label sets one. Format 1 has the first three."""
_NO_LABEL = {"store": "", "offer_id": "", "title": "", "category": ""}


def format_of(entry: Event) -> int:
    """The oldest format whose readers understand the entry."""
    literal = isinstance(entry, TaxonomyChange) and entry.literal
    return 2 if literal or isinstance(entry, Action | Rule | StorePause) else 1


def to_fields(entry: Event) -> Fields:
    """Fields that the schema lacks are left for the writer to skip."""
    return _NO_LABEL | _own_fields(entry) | {"editor": entry.editor, "time": entry.time or None}


def _own_fields(entry: Event) -> Fields:
    match entry:
        case Label():
            return entry.offer._asdict() | _label_fields(entry)
        case Retraction():
            return {"retraction": asdict(entry)}
        case TaxonomyChange():
            return {"taxonomy_change": _change_fields(entry)}
        case AutoSwitch():
            return {"auto_enabled": entry.enabled}
        case StorePause():
            return {"store_pause": asdict(entry)}
        case Rule():
            return {"rule": asdict(entry)}
        case Action():
            return {"whole_action": _action_fields(_capped(entry))}
    raise Refused(f"the label log cannot hold a {type(entry).__name__}")


def _label_fields(label: Label) -> Fields:
    if label.source == Source.BULK:
        raise Refused("only the labels of a bulk action have the source bulk")
    return _part_fields(label) | {"audited": label.audited and label.audited._asdict()}


def _part_fields(part: Label | NotThisCategory | Expected) -> Fields:
    return part._asdict() | {"offer": part.offer._asdict()}


def _change_fields(change: TaxonomyChange) -> Fields:
    return {
        "operation": change.operation,
        "category": change.category,
        "target": change.target,
        "entries": [entry._asdict() for entry in change.entries],
        "literal": change.literal,
    }


def _action_fields(action: Action) -> Fields:
    labels = (label._replace(source=Source.EDITOR) if action.bulk else label for label in action.labels)
    return {
        "id": action.id,
        "labels": [_label_fields(label) for label in labels],
        "retractions": list(action.retractions),
        "change": action.change and _change_fields(action.change),
        "vetoes": [_part_fields(veto) for veto in action.vetoes],
        "expected_decisions": [_part_fields(expected) for expected in action.expects.decisions],
        "expected_taxonomy_revision": action.expects.taxonomy_revision,
        "bulk": action.bulk,
        "rules": [asdict(rule) for rule in action.rules],
    }


def _capped(action: Action) -> Action:
    items = len(action.labels) + len(action.retractions) + len(action.vetoes) + len(action.rules)
    for count, name in (items, "items"), (len(action.expects.decisions), "expected decisions"):
        if count > MAX_ACTION_ITEMS:
            raise Refused(f"the action has {count:,} {name}; the limit is {MAX_ACTION_ITEMS:,}")
    return action


def event(fields: Fields, record_time: int = 0) -> Event:
    """The entry in the fields of any format."""
    editor, time = fields["editor"], fields["time"] or record_time
    match [(kind, fields[kind]) for kind in _KINDS if fields.get(kind) is not None]:
        case []:
            return _label(fields, fields, editor, time)
        case [("retraction", retraction)]:
            return Retraction(**retraction, editor=editor, time=time)
        case [("taxonomy_change", change)]:
            return _change(change, editor, time)
        case [("auto_enabled", enabled)]:
            return AutoSwitch(enabled, editor, time)
        case [("store_pause", pause)]:
            return StorePause(**pause, editor=editor, time=time)
        case [("rule", rule)]:
            return _rule(rule, editor, time)
        case [("whole_action", action)]:
            return _capped(_action(action, editor, time))
        case several:
            raise Refused(f"only one of {' and '.join(kind for kind, _ in several)} may be set")


def _label(fields: Fields, offer_fields: Fields, editor: str = "", time: int = 0) -> Label:
    return Label(
        offer(offer_fields),
        fields["category"],
        editor,
        Source(fields["source"]),
        time,
        fields["id"],
        Verdict(fields["verdict"]),
        fields.get("action", ""),
        audited(fields["audited"]),
    )


def _change(fields: Fields, editor: str = "", time: int = 0) -> TaxonomyChange:
    operation, entries = Operation(fields["operation"]), tuple(Entry(**e) for e in fields["entries"])
    literal = fields.get("literal", False)
    return TaxonomyChange(operation, fields["category"], fields["target"], entries, editor, time, literal)


def _rule(fields: Fields, editor: str = "", time: int = 0) -> Rule:
    return replace(Rule(**fields), effect=Effect(fields["effect"]), editor=editor, time=time)


def _action(fields: Fields, editor: str, time: int) -> Action:
    decisions = tuple(Expected(offer(e["offer"]), e["label_id"]) for e in fields["expected_decisions"])
    return Action(
        fields["id"],
        editor,
        time,
        labels=tuple(_label(label, label["offer"]) for label in fields["labels"]),
        retractions=tuple(fields["retractions"]),
        change=_change(fields["change"]) if fields["change"] else None,
        vetoes=tuple(NotThisCategory(offer(veto["offer"]), veto["category"]) for veto in fields["vetoes"]),
        expects=Expectations(decisions, fields["expected_taxonomy_revision"]),
        bulk=fields["bulk"],
        rules=tuple(map(_rule, fields["rules"])),
    )
