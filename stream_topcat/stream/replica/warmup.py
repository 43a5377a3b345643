"""Compiles, or loads from the cache, every kernel that a replica uses."""

import numpy as np

from stream_topcat.categoriser import Model
from stream_topcat.records import Offer
from stream_topcat.stream.replica.classifier import Classifier
from stream_topcat.stream.replica.clocks import CLOCKS, in_order
from stream_topcat.stream.replica.columnar.encoding import encode
from stream_topcat.stream.replica.columnar.offers import parse
from stream_topcat.stream.replica.columnar.published import read_states
from stream_topcat.stream.replica.decide import OFFER_STATE
from stream_topcat.stream.replica.held_states import HeldStates
from stream_topcat.stream.wire.schemas import RecordType, own


def warm_up() -> None:
    """Needs no broker. Done before joining the group, it keeps the compiler from stalling a batch."""
    Model().learn([Offer("a title")], ["a category"])
    warm_up_answers()


def warm_up_answers() -> None:
    model, offer, prefix = Model(), Offer("a title", store="shop", offer_id="1"), b"\0"
    offers = parse([prefix + own(RecordType.OFFER).write(offer._asdict())], [prefix])
    states, _, answers = Classifier(model.categoriser, 0).propose(offers, np.zeros(1, OFFER_STATE), 0, 0)
    (held := HeldStates()).put(offers, held.get(offers)[0])
    in_order(np.zeros(1, CLOCKS), np.zeros(1, np.int64), np.zeros(1, CLOCKS), np.zeros(1, bool))
    read_states(
        parse(encode(RecordType.PREDICTION, prefix, offers, np.ones(1, bool), states, answers), [prefix])
    )
