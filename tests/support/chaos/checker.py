"""The promises, checked against a `History`. Each function yields one sentence for each breach."""

import itertools
import math
from collections import Counter, defaultdict

_CONTENT = ("store", "offer_id", "title", "price")
_ANSWER = ("category", "path", "status", "reason", "audit", "label_id")


def lost(history):
    """Each offer's answer is for its newest input, and each bad record has a dead letter."""
    for key in history.inputs.keys() | history.predictions.keys():
        newest = max(history.inputs.get(key, ()), key=lambda version: version.time, default=None)
        wanted, found = _fields(newest and newest.record, _CONTENT), _fields(_current(history, key), _CONTENT)
        if wanted != found:
            yield f"{key}: the newest input is {wanted}, but the answer is for {found}"
    for key, answers in history.predictions.items():
        copied = {version.time for version in history.forwarded.get(key, ())}
        for version in history.inputs.get(key, ()):
            if version.partition != answers[0].partition and version.time not in copied:
                yield f"{key}: the input of {version.time} was never forwarded to its owner"
    for place in set(history.rubbish) - set(history.dead_letters):
        yield f"the bad record at {place} has no dead letter"


def applied_twice(history):
    """No copy or dead letter is repeated, and an offer's answers come from one writer, forwards in time."""
    for place in Counter(history.dead_letters) - Counter(history.rubbish):
        yield f"the record at {place} has a dead letter too many"
    for key, copies in history.forwarded.items():
        sent = Counter(version.time for version in history.inputs.get(key, ()))
        for when, count in Counter(version.time for version in copies).items():
            if count > sent[when]:  # after a crash of the broker, the sender may have repeated itself
                yield f"{key}: the input of {when} was sent {sent[when]} and forwarded {count} times"
    for key, before, after in _steps(history):
        if before.partition != after.partition:
            yield f"{key}: answers are in partitions {before.partition} and {after.partition}"
        elif _fields(before.record, _CONTENT + _ANSWER) == _fields(after.record, _CONTENT + _ANSWER):
            yield f"{key}: the answer for the input of {after.time} is repeated"
        elif before.record and after.time < before.time:
            yield f"{key}: the input of {after.time} was applied after that of {before.time}"


def overwritten(history):
    """Each answer follows the labels that its model had seen, and in the end all of them. None goes back."""
    by_title = defaultdict(list)
    for label in history.labels:
        by_title[label["store"], label["title"]].append(label)

    def standing(answer, version):
        seen = [label for label in by_title[answer["store"], answer["title"]] if label["offset"] < version]
        own = [label for label in seen if label["offer_id"] == answer["offer_id"]]
        return (own or seen or [None])[-1]

    for key, versions in history.predictions.items():
        claims = [(v.record, v.record["model_version"]) for v in versions if v.record]
        for answer, version in [*claims, (versions[-1].record, math.inf)]:
            if answer and not _obeys(answer, label := standing(answer, version)):
                wanted = label and (label["id"], label["category"])
                yield f"{key}: at model version {version}, {wanted} stands, not {_fields(answer, _ANSWER)}"
    offsets = {label["id"]: label["offset"] for label in history.labels}
    for key, before, after in _steps(history):
        if before.record and after.record and before.record["title"] == after.record["title"]:
            earlier, later = before.record["label_id"], after.record["label_id"]
            if offsets.get(later, -1) < offsets.get(earlier, -1):
                yield f"{key}: the decision {earlier} gave way to {later or 'the model'}"


def revived(history):
    """Only an input that is newer than the delete lists an offer again."""
    for key, before, after in _steps(history):
        if not before.record and after.record and after.time < before.time:
            yield f"{key}: deleted at {before.time}, and revived by the input of {after.time}"


def wrong_tasks(history):
    """A task is open exactly for each answer in review or under audit, with the same offer and best guess."""
    for key in history.tasks.keys() | history.predictions.keys():
        answer, task = _current(history, key), history.tasks.get(key)
        waiting = answer and (answer["status"] == "review" or answer["audit"])
        wanted = (*_fields(answer, _CONTENT), answer["category"]) if waiting else None
        found = task and (*_fields(task, _CONTENT), next((s["category"] for s in task["suggestions"]), None))
        if wanted != found:
            yield f"{key}: the open task is {found}, but the answer calls for {wanted}"


def check(history):
    """The breaches of each promise that is broken."""
    checks = (lost, applied_twice, overwritten, revived, wrong_tasks)
    return {promise.__name__: found for promise in checks if (found := list(promise(history)))}


def _current(history, key):
    return history.predictions[key][-1].record if key in history.predictions else None


def _steps(history):
    return ((key, *pair) for key, all_ in history.predictions.items() for pair in itertools.pairwise(all_))


def _fields(record, names):
    return record and tuple(record[name] for name in names)


def _obeys(answer, label):
    if label is None:
        return answer["status"] != "editor"
    return (answer["status"], answer["label_id"], answer["category"]) == (
        "editor",
        label["id"],
        label["category"],
    )
