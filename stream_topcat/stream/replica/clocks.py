"""Which of two updates of an offer is the later. Pure, and one row for each record.

An update has two clocks: the `updated_at` that its producer may state, and the time that it was sent. Stated
times are compared if both updates have one, and the times of sending if not.
"""

import functools
import struct
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_topcat.jit import kernel
from stream_topcat.stream.wire.envelope import HeaderList, Stated, clocks_header

Times = NDArray[np.int64]
Clocks = NDArray[np.void]

CLOCKS = np.dtype(
    [
        ("sent", "<i8"),  # 0 if its clock cannot be believed: it then counts as sent when it arrives
        ("updated", "<i8"),  # 0 if none; a delete that states none keeps that of the last live version
        ("stated", "u1"),  # an `envelope.Stated`: whether `updated` is the update's own, and how exact
    ]
)

_SECONDS = int(Stated.SECONDS)
_LEAST_MILLISECONDS = 10**11
"""As milliseconds this is in 1973, and as seconds in the year 5138."""


def believed(updated_at: Times, sent: Times, now: int) -> Clocks:
    """The clocks of input records. No time from the future is kept, as it would block all later updates."""
    clocks = np.zeros(len(sent), CLOCKS)
    in_seconds = updated_at < _LEAST_MILLISECONDS
    updated = np.where(in_seconds, updated_at.clip(0) * 1000, updated_at)
    timely = (sent > 0) & (sent <= now)
    clocks["sent"] = sent * timely
    clocks["updated"] = np.where(timely, np.minimum(updated, sent), updated * (updated <= now))
    clocks["stated"] = np.where(in_seconds, Stated.SECONDS, Stated.MILLISECONDS) * (clocks["updated"] > 0)
    return clocks


def source_times(clocks: Clocks, now: int) -> Times:
    """The one time that a record of ours shows as `updated_at`."""
    return np.where(clocks["stated"], clocks["updated"], np.where(clocks["sent"] > 0, clocks["sent"], now))


def clock_headers(clocks: Clocks) -> list[HeaderList]:
    """What carries the clocks in our records, since the schemas have room for one time only."""
    return list(map(_headers, np.ascontiguousarray(clocks).view(f"V{CLOCKS.itemsize}").tolist()))


@functools.lru_cache(maxsize=256)  # a feed's offers are sent within a few milliseconds of each other
def _headers(packed: bytes) -> HeaderList:
    return [clocks_header(*struct.unpack("<qqB", packed))]


class Ordered(NamedTuple):
    latest: NDArray[np.int64]
    """For each offer, the row of the update that stands, or -1 if the stored one does."""
    clocks: Clocks
    """For each offer, its clocks after all of the updates."""
    outdated: NDArray[np.bool_]
    """For each update, whether a later one had arrived before it."""


def in_order(
    stored: Clocks, offer_of: NDArray[np.int64], updates: Clocks, deletes: NDArray[np.bool_]
) -> Ordered:
    """Applies updates one by one, so it does not matter how they were cut into batches.

    Update `i` is of the offer whose clocks are `stored[offer_of[i]]`. An offer never seen has zeros.
    """
    ordered = Ordered(np.full(len(stored), -1), stored.copy(), np.zeros(len(updates), bool))
    _apply_all(offer_of, updates.copy(), deletes.copy(), *ordered)
    return ordered


@kernel
def _apply_all(
    offer_of: NDArray[np.int64],
    updates: Any,
    deletes: NDArray[np.bool_],
    latest: NDArray[np.int64],
    clocks: Any,
    outdated: NDArray[np.bool_],
) -> None:
    for row in range(len(updates)):
        new, old = updates[row], clocks[offer_of[row]]
        # A time in whole seconds cannot be told from any other in that second.
        unit = 1000 if _SECONDS in (new.stated, old.stated) else 1
        lead = new.updated // unit - old.updated // unit if new.stated else 0
        sent_before = 0 < new.sent < old.sent
        outdated[row] = lead < 0 or (sent_before and not (old.stated > 0 and lead > 0))
        if not outdated[row]:
            latest[offer_of[row]] = row
            old.sent, old.stated = max(old.sent, new.sent), new.stated
            if new.stated or not deletes[row]:
                old.updated = new.updated
