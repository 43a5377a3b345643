"""Offers' states in memory, in front of the offer cache's database. Most re-sends get no further."""

import weakref
from typing import ClassVar

import numpy as np

from stream_topcat.jit import kernel, prefetch
from stream_topcat.model.arithmetic import MAX_LOAD, Keys, Mask, Records, find, hash_table, home
from stream_topcat.stream.replica.columnar.offers import Offers
from stream_topcat.stream.replica.decide import ABSENT, OFFER_STATE, OfferStates

MOST_OFFERS = 1_500_000
"""For all partitions of a replica together. Each takes 130 to 200 bytes."""

_PACKED = np.dtype([("bytes", "u1", (OFFER_STATE.itemsize,))])
_SLOT = np.dtype([("key", "u8"), ("state", _PACKED)])
_AHEAD, _GROWTH = 8, 1.4


class HeldStates:
    """A hash table that only grows, as a state here may be newer than the database's."""

    _all: ClassVar[weakref.WeakSet[HeldStates]] = weakref.WeakSet()

    def __init__(self, dumped: bytes = b"") -> None:
        slots = np.frombuffer(bytearray(dumped), _SLOT)
        self._table, self._used = hash_table(slots, len(slots)), len(slots)
        self._forgotten = 0
        self._all.add(self)

    def dump(self) -> bytes:
        return self._table[self._known()].tobytes()

    def get(self, offers: Offers) -> tuple[OfferStates, Mask]:
        """Their states, and which of them are held."""
        states, held = np.zeros(offers.size, OFFER_STATE), np.zeros(offers.size, np.bool_)
        _get(self._table, offers.facts["identity"].copy(), states.view(_PACKED), held)
        return states, held

    def put(self, offers: Offers, states: OfferStates) -> Mask:
        """Returns which are held. New ones are taken only while there is room."""
        held, welcome = np.zeros(offers.size, np.bool_), self._make_room(offers.size)
        packed = np.ascontiguousarray(states).view(_PACKED)
        self._used += _put(self._table, offers.facts["identity"].copy(), packed, welcome, held)
        self._forgotten += int((held & (states["status"] == ABSENT)).sum())
        return held

    def _known(self) -> Mask:
        return self._table["state"].copy().view(OFFER_STATE)["status"] != ABSENT

    def _make_room(self, more: int) -> bool:
        if self._used + more < MAX_LOAD * len(self._table):
            return True
        if self._forgotten > self._used // 4:
            self._table["key"][~self._known()] = 0
            self._used, self._forgotten = int(np.count_nonzero(self._table["key"])), 0
        elif more + sum(other._used for other in self._all) > MOST_OFFERS:
            return False
        self._table = hash_table(self._table, int(_GROWTH * (self._used + more)))
        return True


@kernel
def _get(table: Records, keys: Keys, states: Records, held: Mask) -> None:
    for i, key in enumerate(keys):
        prefetch(table, home(table, keys[min(i + _AHEAD, len(keys) - 1)]))
        slot = find(table, key)
        if slot.key:
            states[i], held[i] = slot.state, True


@kernel
def _put(table: Records, keys: Keys, states: Records, welcome: bool, held: Mask) -> int:
    """Returns how many are new."""
    new = 0
    for i, key in enumerate(keys):
        slot = find(table, key)
        if slot.key or welcome:
            new += slot.key == 0
            slot.key, slot.state, held[i] = key, states[i], True
    return new
