"""What to write for an offer, given what is stored and what is true now. Pure, and one row for each offer."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_topcat.records import Reason, Status
from stream_topcat.stream.replica.clocks import CLOCKS

Mask = NDArray[np.bool_]
OfferStates = NDArray[np.void]

ABSENT, DELETED, EDITOR, AUTO, REVIEW = range(5)
STATUSES = {EDITOR: Status.EDITOR, AUTO: Status.AUTO, REVIEW: Status.REVIEW}
"""The statuses of a live offer, in the order of the schema's enum."""
REASON_CODES = (None, *Reason)

OFFER_STATE = np.dtype(
    [
        ("time", "<i8"),  # when the source last updated the offer, as its prediction shows
        ("clocks", CLOCKS),  # what orders its updates
        ("since", "<i8"),  # when the task was opened, or the offer deleted
        ("content", "<u8"),  # hash of all of the offer's fields
        ("title", "<u8"),  # hash of its store and title
        ("category", "<u8"),  # hash of the published id and path
        ("label", "<u8"),  # hash of the id of the label or rule that decided it
        ("alternatives", "<u4", (4,)),  # the low bits of their hashes, or 0
        ("status", "u1"),
        ("reason", "u1"),  # index into REASON_CODES
        ("audit", "?"),
    ]
)
"""What is known of an offer. All zeros is an offer never seen."""

CATEGORY_MARGIN = 0.05
"""How far a rival's probability must lead the published category's before it takes over."""
_TOLD_AT_ONCE = [REASON_CODES.index(reason) for reason in (Reason.AUTO_OFF, Reason.NO_EVIDENCE)]
"""A change to or from these reasons is published. Among the others it only changes the task."""


class Arrivals(NamedTuple):
    """What each offer's latest input record is to the stored offer. Exactly one mask holds for a row."""

    new: Mask
    changed: Mask
    unchanged: Mask
    deleted: Mask


class Evidence(NamedTuple):
    """How strongly the model now holds its answers."""

    confidence: NDArray[np.float32]
    stored_probability: NDArray[np.float32]
    """What it gives to the published category, or -1 if that is no longer a candidate."""
    stays_auto: NDArray[np.float32]
    """The probability from which a published `auto` answer may stay so, which is a little under the bar."""
    outdated: Mask
    """Whether the published answer names a category that has been renamed, merged or ended."""


class Writes(NamedTuple):
    states: OfferStates
    prediction: Mask
    delist: Mask
    task: Mask
    close_task: Mask


def is_live(states: OfferStates) -> Mask:
    return states["status"] >= EDITOR


def is_waiting(states: OfferStates) -> Mask:
    """Whether the offer has an open review task."""
    return (states["status"] == REVIEW) | states["audit"]


def screen(stored: OfferStates, content: NDArray[np.uint64], delete: Mask) -> Arrivals:
    """Sort input records before the model runs, so that a daily re-send costs it nothing."""
    live = is_live(stored)
    same = np.where(delete, stored["status"] == DELETED, live & (content == stored["content"]))
    upsert = ~(same | delete)
    return Arrivals(upsert & ~live, upsert & live, same, delete & ~same)


def decide(stored: OfferStates, proposed: OfferStates, evidence: Evidence) -> Writes:
    """The writes that take each offer from its stored state towards the proposed one.

    It serves input records, labels and sweeps alike: for the last two, the offer is the stored one.
    """
    live = is_live(proposed)
    same_title = is_live(stored) & live & (stored["title"] == proposed["title"])
    proposed = proposed.copy()
    # Only a label, a rule or a new title ends an audit.
    proposed["audit"] |= stored["audit"] & same_title & (stored["label"] == proposed["label"])
    still_waiting = same_title & is_waiting(stored)
    proposed["since"][still_waiting] = stored["since"][still_waiting]

    edited = stored["content"] != proposed["content"]
    prediction = live & (edited | _answer_changed(stored, proposed, evidence))
    delist = ~live & (stored["status"] != DELETED)
    new_reason = (
        (stored["status"] == REVIEW)
        & (stored["category"] == proposed["category"])
        & (stored["reason"] != proposed["reason"])
        & ~proposed["audit"]
    )
    task = is_waiting(proposed) & (prediction | new_reason)
    states = np.where(prediction | delist | task, proposed, stored)
    states["alternatives"][~prediction] = stored["alternatives"][~prediction]
    return Writes(states, prediction, delist, task, is_waiting(stored) & ~is_waiting(states))


def _answer_changed(stored: OfferStates, proposed: OfferStates, evidence: Evidence) -> Mask:
    """Whether the label, category, path or status differs by more than the margins against flapping."""
    outranked = evidence.confidence - evidence.stored_probability > CATEGORY_MARGIN
    moved = (stored["category"] != proposed["category"]) & (outranked | (proposed["status"] == EDITOR))
    barely_unsure = (stored["status"] == AUTO) & (evidence.stored_probability >= evidence.stays_auto)
    new_status = (stored["status"] != proposed["status"]) & ~barely_unsure
    told = np.isin(stored["reason"], _TOLD_AT_ONCE) | np.isin(proposed["reason"], _TOLD_AT_ONCE)
    new_reason = told & (stored["reason"] != proposed["reason"]) & ~barely_unsure
    others = (
        (stored["label"] != proposed["label"]) | (stored["audit"] != proposed["audit"]) | evidence.outdated
    )
    return moved | new_status | new_reason | others
