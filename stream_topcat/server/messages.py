"""The JSON of requests and answers. The OpenAPI document is made from these types."""

import re
from typing import Annotated, Any, NotRequired, TypedDict

import msgspec
from msgspec import Meta

from stream_topcat import records
from stream_topcat.errors import Refused
from stream_topcat.frames.values import BadOffer, offer_of
from stream_topcat.records import MAX_FIELD_CHARS, MAX_TITLE_CHARS, Reason, Status, Verdict

MAX_BYTES = 4 * 1024 * 1024
MAX_OFFERS = 10_000
MAX_EXPLAINED = 100

_Text = Annotated[str, Meta(max_length=MAX_FIELD_CHARS)]
_PLACE = re.compile(r"(.*?)(?: - at `\$\.(\w+)`)?", re.DOTALL)


class TooLarge(Refused):
    pass


class Offer(TypedDict):
    """One thing that one store sells. Other fields are ignored."""

    title: Annotated[str, Meta(max_length=MAX_TITLE_CHARS, examples=["Green tea, 100 g"])]
    price: NotRequired[float | str | None]
    store: NotRequired[_Text | int | None]
    offer_id: NotRequired[_Text | int | None]
    id: NotRequired[Annotated[_Text | int | None, Meta(description="Another name for offer_id.")]]
    brand: NotRequired[_Text | None]
    store_category: NotRequired[_Text | int | None]


class Alternative(msgspec.Struct, gc=False):
    category: str
    path: str
    probability: float


class Answer(msgspec.Struct, gc=False):
    """What one offer is. Only an `auto` or `editor` answer is fit to publish unseen."""

    category: str | None
    path: str | None
    confidence: float
    status: Status
    reason: Reason | None
    alternatives: list[Alternative]
    ancestor: str | None
    ancestor_confidence: float | None
    verdict: Verdict
    label_id: str


class Part(msgspec.Struct):
    """A word or a field, and what the category's log-odds lose without it."""

    kind: str
    text: str
    weight: float


class Explanation(msgspec.Struct):
    answer: Answer
    category: str | None
    parts: list[Part]
    why: str
    rule: records.Rule | None


class Fault(msgspec.Struct):
    """`index` and `field` say where a bad offer is."""

    error: str
    index: int | None = None
    field: str | None = None


_split = msgspec.json.Decoder(list[msgspec.Raw]).decode
_decode = msgspec.json.Decoder(Offer).decode


def read_offers(body: bytes | bytearray, most: int) -> list[records.Offer]:
    """Raises `BadOffer` for the first that is bad, and `Refused` if the whole is."""
    try:
        items = _split(body)
    except (msgspec.DecodeError, RecursionError) as error:
        raise Refused(f'send a JSON list of offers, such as [{{"title": "Green tea"}}]: {error}') from None
    if len(items) > most:
        raise TooLarge(f"there are {len(items):,} offers; the limit is {most:,} a request")
    return [_offer(item, index) for index, item in enumerate(items)]


def _offer(item: msgspec.Raw, index: int) -> records.Offer:
    try:
        offer = offer_of(_decode(item), index)
    except (msgspec.DecodeError, UnicodeError) as error:
        reason, field = _PLACE.fullmatch(str(error)).groups()  # type: ignore[union-attr]
        raise BadOffer(index, field or ("title" if "`title`" in reason else None), reason) from None
    if not offer.title.strip():
        raise BadOffer(index, "title", "it is empty")
    return offer


def answer_of(answer: records.Answer) -> Answer:
    others = [Alternative(*other) for other in answer.alternatives]
    return Answer(*answer[:5], others, *answer[6:])


def explanation_of(found: Any) -> Explanation:
    parts = [Part(*part) for part in found.parts]
    return Explanation(answer_of(found.answer), found.category, parts, found.why, found.rule)
