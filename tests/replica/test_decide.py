import numpy as np
import pytest

from stream_topcat.records import Reason
from stream_topcat.stream.replica.decide import (
    AUTO,
    DELETED,
    EDITOR,
    OFFER_STATE,
    REASON_CODES,
    REVIEW,
    Evidence,
    decide,
    screen,
)

THRESHOLD = 0.8
UNSURE, SPLIT = REASON_CODES.index(Reason.UNSURE), REASON_CODES.index(Reason.SPLIT)


def state(status, **fields):
    states = np.zeros(1, OFFER_STATE)
    usual = {"time": 10, "content": 1, "title": 1, "category": 1, "reason": UNSURE * (status == REVIEW)}
    for name, value in (usual | {"status": status} | fields).items():
        states[name] = value
    return states


NEVER_SEEN = np.zeros(1, OFFER_STATE)


def decided(stored, proposed, confidence=0.9, stored_probability=None, outdated=False):
    stays_auto = np.float32([THRESHOLD - 0.02 if proposed["reason"] == UNSURE else np.inf])
    kept = confidence if stored_probability is None else stored_probability
    return decide(
        stored,
        proposed,
        Evidence(np.float32([confidence]), np.float32([kept]), stays_auto, np.array([outdated])),
    )


def writes(*arguments):
    return " ".join(
        name for name, rows in decided(*arguments)._asdict().items() if name != "states" and rows[0]
    )


@pytest.mark.parametrize(
    ("stored", "content", "delete", "outcome"),
    [
        (NEVER_SEEN, 1, False, "new"),
        (NEVER_SEEN, 1, True, "deleted"),
        (state(AUTO), 1, False, "unchanged"),
        (state(AUTO), 2, False, "changed"),
        (state(AUTO), 1, True, "deleted"),
        (state(DELETED), 1, False, "new"),
        (state(DELETED), 2, True, "unchanged"),
    ],
)
def test_each_record_has_one_outcome(stored, content, delete, outcome):
    arrivals = screen(stored, np.uint64([content]), np.array([delete]))
    assert [name for name, rows in arrivals._asdict().items() if rows[0]] == [outcome]


@pytest.mark.parametrize(
    ("stored", "proposed", "expected"),
    [
        (NEVER_SEEN, state(AUTO), "prediction"),
        (NEVER_SEEN, state(REVIEW), "prediction task"),
        (NEVER_SEEN, state(AUTO, audit=True), "prediction task"),
        (state(REVIEW), state(REVIEW), ""),
        (state(REVIEW), state(REVIEW, content=2), "prediction task"),
        (state(REVIEW), state(REVIEW, reason=SPLIT), "task"),
        (state(REVIEW), state(AUTO), "prediction close_task"),
        (state(REVIEW), state(EDITOR, label=5), "prediction close_task"),
        (state(REVIEW), state(DELETED), "delist close_task"),
        (state(EDITOR, label=5), state(EDITOR, label=6), "prediction"),
        (state(EDITOR, label=5), state(EDITOR, label=5, category=2), "prediction"),
        (state(AUTO), state(REVIEW, reason=SPLIT), "prediction task"),
    ],
)
def test_only_a_change_is_written(stored, proposed, expected):
    assert writes(stored, proposed) == expected


def test_a_rival_category_needs_a_clear_lead_unless_the_old_one_is_gone():
    stored, proposed = state(REVIEW), state(REVIEW, category=2)
    assert writes(stored, proposed, 0.42, 0.40) == ""
    assert decided(stored, proposed, 0.42, 0.40).states == stored
    assert writes(stored, proposed, 0.50, 0.40) == "prediction task"
    assert writes(stored, proposed, 0.01, -1) == "prediction task"


def test_an_auto_answer_goes_to_review_only_when_clearly_below_the_threshold():
    assert writes(state(AUTO), state(REVIEW), THRESHOLD - 0.01) == ""
    assert writes(state(AUTO), state(REVIEW), THRESHOLD - 0.03) == "prediction task"


def test_an_answer_that_names_a_renamed_category_is_published_again():
    assert writes(state(AUTO), state(AUTO), 0.9, None, True) == "prediction"


def test_a_sweep_can_open_an_audit_and_a_veto_is_published():
    assert writes(state(AUTO), state(AUTO, audit=True)) == "prediction task"
    assert (
        writes(state(REVIEW), state(REVIEW, reason=REASON_CODES.index(Reason.AUTO_OFF))) == "prediction task"
    )


def test_a_sweep_never_closes_an_audit():
    assert writes(state(REVIEW, audit=True), state(AUTO)) == "prediction task"
    assert writes(state(AUTO, audit=True), state(EDITOR, label=5)) == "prediction close_task"


def test_a_task_keeps_its_age_until_the_title_changes():
    stored = state(REVIEW, since=1)
    assert decided(stored, state(REVIEW, since=2, content=2)).states["since"] == 1
    assert decided(stored, state(REVIEW, since=2, content=2, title=2)).states["since"] == 2
