"""The offer cache, with room in memory for all offers, some or none, against a plain dictionary."""

import random

import numpy as np
import pytest

from stream_topcat.records import Offer
from stream_topcat.stream.replica import held_states
from stream_topcat.stream.replica.columnar.offers import parse
from stream_topcat.stream.replica.decide import AUTO
from stream_topcat.stream.replica.offer_cache import Bookmark, OfferCache
from stream_topcat.stream.wire.schemas import RecordType, own

RECORDS = [Offer("a title", store="shop", offer_id=str(n))._asdict() for n in range(60)]
OFFERS = parse([b"\0" + own(RecordType.OFFER).write(record) for record in RECORDS], [b"\0"])


@pytest.mark.parametrize("room", [0, 25, 1_000])
def test_it_holds_what_was_committed_through_aborts_and_restarts(tmp_path, monkeypatch, room):
    monkeypatch.setattr(held_states, "MOST_OFFERS", room)
    chance, cache, keys = random.Random(room), OfferCache(tmp_path), OFFERS.keys.tolist()
    committed, staged = {}, {}
    for time in range(1, 400):
        some = OFFERS.take(np.array(chance.sample(range(OFFERS.size), 4)))
        match chance.choices(["stage", "resend", "forget", "commit", "abort", "restart"], [8, 8, 3, 6, 3, 1])[
            0
        ]:
            case "stage" | "resend" as step:
                some = some.take(np.array([step == "stage" or key in staged for key in some.keys]))
                after = (before := cache.states(some)).copy()
                after["status"], after["time"] = AUTO, time
                (cache.stage if step == "stage" else cache.note_resent)(some, before, after)
                staged |= dict.fromkeys(some.keys, time)
            case "forget":
                cache.forget(some, cache.states(some))
                staged = {key: at for key, at in staged.items() if key not in some.keys.tolist()}
            case "commit":
                cache.commit(Bookmark())
                committed = dict(staged)
            case "abort":
                cache.discard()
                staged = dict(committed)
            case "restart":
                cache.close()
                cache, staged = OfferCache(tmp_path), dict(committed)
        assert cache.states(OFFERS)["time"].tolist() == [staged.get(key, 0) for key in keys]
        offers, states = cache.load(keys)
        assert dict(zip(offers.keys, states["time"].tolist(), strict=True)) == staged
    cache.close()
