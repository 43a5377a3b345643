import pytest

from tests.support.chaos.checker import check
from tests.support.chaos.history import History, Version

KEY = b"shop-a/1"
MUG = {"store": "shop-a", "offer_id": "1", "title": "Mug", "price": 5.0}
CHEAP = MUG | {"price": 4.0}
LABEL = MUG | {"id": "label-1", "category": "Cups", "offset": 7}
AUTO = {
    "category": "Mugs",
    "path": "Mugs",
    "status": "auto",
    "reason": None,
    "label_id": "",
    "audit": False,
    "model_version": 0,
}
REVIEW = AUTO | {"status": "review"}
EDITOR = AUTO | {"category": "Cups", "status": "editor", "label_id": "label-1", "model_version": 8}
TASK = MUG | {"suggestions": [{"category": "Mugs"}]}

CASES = {
    "all is well": (None, {"answers": [(1, MUG | REVIEW), (1, MUG | EDITOR)], "labels": [LABEL]}),
    "no answer": ("lost", {"answers": []}),
    "an update is missed": ("lost", {"inputs": [(1, MUG), (2, CHEAP)]}),
    "a delete is missed": ("lost", {"inputs": [(1, MUG), (2, None)]}),
    "a stray is dropped": ("lost", {"inputs": [(0, CHEAP, 3), (1, MUG)]}),
    "no dead letter": ("lost", {"rubbish": [(0, 5)]}),
    "two dead letters": ("applied_twice", {"rubbish": [(0, 5)], "dead_letters": [(0, 5)] * 2}),
    "two copies": ("applied_twice", {"forwarded": {KEY: [Version(1, MUG)] * 2}}),
    "an input that came twice": (None, {"inputs": [(1, MUG)] * 2, "forwarded": {KEY: [Version(1, MUG)] * 2}}),
    "a repeat": ("applied_twice", {"answers": [(1, MUG | AUTO)] * 2}),
    "a replay": ("applied_twice", {"answers": [(1, MUG | AUTO), (0, CHEAP | AUTO), (1, MUG | AUTO)]}),
    "a label never shows": ("overwritten", {"labels": [LABEL]}),
    "a decision lapses for a while": (
        "overwritten",
        {"answers": [(1, MUG | EDITOR), (1, MUG | AUTO), (1, MUG | EDITOR)], "labels": [LABEL]},
    ),
    "a decision outlives its title": (
        "overwritten",
        {"answers": [(1, MUG | EDITOR)], "labels": [LABEL | {"title": "Cup"}]},
    ),
    "a late update undoes a delete": (
        "revived",
        {"inputs": [(1, MUG), (2, None)], "answers": [(2, None), (1, MUG | AUTO), (2, None)]},
    ),
    "a task is missing": ("wrong_tasks", {"answers": [(1, MUG | REVIEW)]}),
    "a task stays open": ("wrong_tasks", {"tasks": {KEY: TASK}}),
    "a task is stale": ("wrong_tasks", {"answers": [(1, MUG | REVIEW)], "tasks": {KEY: TASK | CHEAP}}),
}


def history_of(inputs=((1, MUG),), answers=((1, MUG | AUTO),), **others):
    history = History()
    vars(history).update(others)
    for version in inputs:
        history.inputs[KEY].append(Version(*version))
    for version in answers:
        history.predictions[KEY].append(Version(*version))
    return history


@pytest.mark.parametrize("case", CASES)
def test_the_checker_names_the_promise_that_is_broken(case):
    promise, parts = CASES[case]
    assert list(check(history_of(**parts))) == ([promise] if promise else [])
