"""The records that replicas write: one kind for each of `predictions`, `review` and `dead-letters`."""

from typing import NamedTuple

from stream_topcat.records import Alternative, Answer, Audited, Offer, Reason, Verdict


class Prediction(NamedTuple):
    offer: Offer
    answer: Answer
    """With status `editor`, this holds the editor's category at confidence 1."""
    audit: bool = False
    model_version: int = 0
    time: int = 0

    @property
    def verdict(self) -> Verdict:
        return self.answer.verdict

    @property
    def label_id(self) -> str:
        return self.answer.label_id


class ReviewTask(NamedTuple):
    offer: Offer
    reason: Reason
    suggestions: tuple[Alternative, ...] = ()
    """Best first, so the model's answer leads."""
    audited: Audited | None = None
    model_version: int = 0
    opened_at: int = 0


class DeadLetter(NamedTuple):
    topic: str
    partition: int
    offset: int
    reason: str
    key: bytes | None = None
    value: bytes | None = None
    headers: tuple[tuple[str, bytes | None], ...] = ()
    truncated: bool = False
    time: int = 0
