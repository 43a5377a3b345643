"""The records that code, topics, docs and the desk share. Times are milliseconds since 1970, UTC."""

import hashlib
import math
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from stream_topcat.errors import Refused

MAX_TITLE_CHARS = 2_000
MAX_FIELD_CHARS = 1_000
"""The longest store, id, brand, category path or editor."""


class Status(StrEnum):
    EDITOR = "editor"
    AUTO = "auto"
    REVIEW = "review"


class Reason(StrEnum):
    """Why an editor is asked."""

    UNSURE = "unsure"
    NO_EVIDENCE = "no_evidence"
    UNKNOWN_WORDS = "unknown_words"
    FEW_EXAMPLES = "few_examples"
    FITS_NO_CATEGORY = "fits_no_category"
    SPLIT = "split"
    AUTO_OFF = "auto_off"
    AUDIT = "audit"
    SUSPECT = "suspect"


class Source(StrEnum):
    EDITOR = "editor"
    AUDIT = "audit"
    IMPORT = "import"


class Verdict(StrEnum):
    CATEGORY = "category"
    NOT_A_PRODUCT = "not_a_product"
    CATEGORY_MISSING = "category_missing"


class Offer(NamedTuple):
    title: str
    price: float | None = None
    store: str = ""
    offer_id: str = ""
    brand: str = ""
    store_category: str = ""
    currency: str = ""
    url: str = ""
    deleted: bool = False
    updated_at: int | None = None


def offer_key(store: str, offer_id: str) -> bytes:
    """The offer's key in every topic. The first `/` always ends the store."""
    return f"{store.replace('%', '%25').replace('/', '%2F')}/{offer_id}".encode()


def check_offer(offer: Offer) -> None:
    """Raise `Refused` if the offer has no title or is past a limit."""
    if not offer.deleted and not offer.title.strip():
        raise Refused("the title is empty")
    if len(offer.title) > MAX_TITLE_CHARS:
        raise Refused(f"the title has {len(offer.title):,} characters; the limit is {MAX_TITLE_CHARS:,}")
    for name in ("store", "offer_id", "brand", "store_category", "currency"):
        if len(getattr(offer, name)) > MAX_FIELD_CHARS:
            raise Refused(f"{name} is longer than {MAX_FIELD_CHARS:,} characters")


class Alternative(NamedTuple):
    category: str
    path: str
    probability: float


class Answer(NamedTuple):
    """What the model says of one offer. `category` is None only while it knows no category."""

    category: str | None
    path: str | None
    confidence: float
    status: Status
    reason: Reason | None = None
    alternatives: tuple[Alternative, ...] = ()
    """The runners-up, best first."""
    ancestor: str | None = None
    """The path of the deepest ancestor that is sure when the leaf is not."""
    ancestor_confidence: float | None = None


class Decision(NamedTuple):
    """The label that stands for an offer. `category` is None unless the verdict is a category."""

    label_id: str
    category: str | None
    path: str | None
    verdict: Verdict
    source: Source


class Audited(NamedTuple):
    """The answer that an audit checked."""

    category: str | None
    confidence: float
    status: Status


class Label(NamedTuple):
    offer: Offer
    category: str
    """An id or a path. Empty unless the verdict is a category."""
    editor: str = ""
    source: Source = Source.EDITOR
    time: int = 0
    id: str = ""
    """Empty means the default that `label_id` computes."""
    verdict: Verdict = Verdict.CATEGORY
    action: str = ""
    """Shared by the labels of one bulk action."""
    audited: Audited | None = None


def label_id(label: Label) -> str:
    """The label's own id, else a hash of its content and, unless it is an import, its editor and time."""
    if label.id:
        return label.id
    offer = label.offer
    price = "" if offer.price is None or math.isnan(offer.price) else repr(float(offer.price))
    parts = [offer.store, offer.offer_id, offer.title, price, label.category, label.verdict, label.source]
    if label.source != Source.IMPORT:
        parts += [label.editor, str(label.time)]
    return hashlib.blake2b("\x1f".join(parts).encode(errors="replace"), digest_size=16).hexdigest()


@dataclass(frozen=True, slots=True)
class Retraction:
    """Takes back one label by id, or all of one editor's labels with `since <= time < until`."""

    label_id: str = ""
    of_editor: str = ""
    since: int | None = None
    until: int | None = None
    editor: str = ""
    time: int = 0


class Operation(StrEnum):
    ADD = "add"
    RENAME = "rename"
    MOVE = "move"
    MERGE = "merge"
    SPLIT = "split"
    RETIRE = "retire"
    LOAD = "load"


class Entry(NamedTuple):
    """A category named by a change. An empty id means the path. `alias` is another id that labels may use."""

    path: str
    id: str = ""
    alias: str = ""


@dataclass(frozen=True, slots=True)
class TaxonomyChange:
    """One change of the taxonomy.

    add: `entries` are the new categories. rename: `target` is the last part of the new path.
    move: `target` is the new parent, empty for the top level. merge: `category` goes into `target`.
    split: `entries` are the heirs, new or not, and may include `category`. retire: `category` alone.
    load: each of `entries` is added or given its path, and labels no longer create categories.
    """

    operation: Operation
    category: str = ""
    target: str = ""
    entries: tuple[Entry, ...] = ()
    editor: str = ""
    time: int = 0
    literal: bool = False
    """A rename or a move names present paths, even if other categories have these as ids or former paths."""


@dataclass(frozen=True, slots=True)
class AutoSwitch:
    """Stops all `auto` answers, or allows them again."""

    enabled: bool
    editor: str = ""
    time: int = 0


Event = Label | Retraction | TaxonomyChange | AutoSwitch
"""What the label log holds."""


class Outcome(NamedTuple):
    """What one event did. Neither applied nor refused means that it was a repeat."""

    applied: bool
    refusal: str = ""
    retracted: tuple[Label, ...] = ()


class Prediction(NamedTuple):
    offer: Offer
    answer: Answer
    """With status `editor`, this holds the editor's category at confidence 1."""
    audit: bool = False
    verdict: Verdict = Verdict.CATEGORY
    label_id: str = ""
    model_version: int = 0
    time: int = 0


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
