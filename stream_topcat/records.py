"""The records that code, topics, docs and the desk share. Times are milliseconds since 1970, UTC."""

import hashlib
import math
from dataclasses import astuple, dataclass, field, replace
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
    BULK = "bulk"
    """Only within an `Action` that is marked so."""


class Verdict(StrEnum):
    CATEGORY = "category"
    NOT_A_PRODUCT = "not_a_product"
    CATEGORY_MISSING = "category_missing"


class Offer(NamedTuple):
    """One thing that one store sells. Only the title is required.

    >>> Offer("Green tea, 100 g", 4.5, store="shop-a", offer_id="71").price
    4.5
    """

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
    """What one offer is. `category` is None if no category is known yet, or the verdict is not a category.

    >>> Answer("17", "Drinks > Tea", 0.98, Status.AUTO).verdict
    <Verdict.CATEGORY: 'category'>
    """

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
    verdict: Verdict = Verdict.CATEGORY
    label_id: str = ""
    """The label or rule that decided it, if its status is `editor`."""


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
    """What someone found an offer to be.

    >>> Label(Offer("Gift card"), "", "editor-1", verdict=Verdict.NOT_A_PRODUCT).source
    <Source.EDITOR: 'editor'>
    """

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


def check_label(label: Label) -> None:
    """Raise `Refused` if the label's offer has no title, or anything is past a limit."""
    if not label.offer.title.strip():
        raise Refused("the title is empty")
    check_offer(label.offer)
    if max(len(label.id), len(label.editor), len(label.action)) > MAX_FIELD_CHARS:
        raise Refused(f"a label's id, editor and action are limited to {MAX_FIELD_CHARS:,} characters")
    if not -(2**63) <= label.time < 2**63:
        raise Refused("the label's time is not in milliseconds since 1970")


def label_id(label: Label) -> str:
    """The label's own id, else a hash of its content and, unless it is an import, its editor and time.

    Stored logs rely on this hash to tell a repeat, so it can never change.
    """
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
    """Takes back a label, an action or a rule by id, or one editor's labels with `since <= time < until`.

    >>> Retraction(of_editor="import:history.csv").label_id
    ''
    """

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

    >>> TaxonomyChange(Operation.MERGE, "Drinks > Chai", "Drinks > Tea").target
    'Drinks > Tea'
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


@dataclass(frozen=True, slots=True)
class StorePause:
    """Sends a store's offers to review, or ends that."""

    store: str
    paused: bool = True
    editor: str = ""
    time: int = 0


class Effect(StrEnum):
    CATEGORY = "category"
    NOT_A_PRODUCT = "not_a_product"
    NEVER_AUTO = "never_auto"
    ALWAYS_REVIEW = "always_review"


@dataclass(frozen=True, slots=True)
class Rule:
    """What an editor knows for certain about the offers that meet all its conditions, less empty ones.

    >>> Rule(words="e-liquid", category="Restricted").effect
    <Effect.CATEGORY: 'category'>
    """

    effect: Effect = Effect.CATEGORY
    category: str = ""
    """Where to file the offers. For `never_auto`, the category or branch in which they go to review."""
    words: str = ""
    """The title has each of these, in any order."""
    phrase: str = ""
    """The title has these words in a row."""
    without_words: str = ""
    """The title has none of these."""
    without_phrase: str = ""
    store: str = ""
    store_category: str = ""
    store_branch: str = ""
    """The store's category is this one or lies under it."""
    brand: str = ""
    min_price: float | None = None
    max_price: float | None = None
    id: str = ""
    """Empty means the default that `rule_id` computes."""
    editor: str = ""
    time: int = 0


def rule_id(rule: Rule) -> str:
    """The rule's own id, else a hash of all its fields."""
    prices = [None if price is None else float(price) for price in (rule.min_price, rule.max_price)]
    fields = astuple(replace(rule, min_price=prices[0], max_price=prices[1]))
    text = "\x1f".join("" if value is None else str(value) for value in fields)
    return rule.id or "rule-" + hashlib.blake2b(text.encode(errors="replace"), digest_size=8).hexdigest()


class NotThisCategory(NamedTuple):
    """An editor would not file the offer there. It decides nothing, and teaches nothing."""

    offer: Offer
    category: str


class Expected(NamedTuple):
    """The label that decided an offer when an editor looked at it. An empty id means that none did."""

    offer: Offer
    label_id: str = ""


class Expectations(NamedTuple):
    """What must still be true for an action to apply."""

    decisions: tuple[Expected, ...] = ()
    taxonomy_revision: int | None = None


MAX_ACTION_ITEMS = 5_000
"""The most labels, retractions, vetoes and rules of one action together."""


@dataclass(frozen=True, slots=True)
class Action:
    """Several entries as one: applied whole or refused whole, and only once however often it is sent.

    Its parts take its editor and time. A retraction of its id takes back its labels, vetoes and rules.
    """

    id: str
    editor: str = ""
    time: int = 0
    labels: tuple[Label, ...] = ()
    retractions: tuple[str, ...] = ()
    """The ids of labels, actions or rules."""
    change: TaxonomyChange | None = None
    """Applied before the labels, which may name a category that it adds."""
    vetoes: tuple[NotThisCategory, ...] = ()
    expects: Expectations = field(default_factory=Expectations)
    bulk: bool = False
    """Its offers were not looked at one by one, so its labels decide them but do not teach the model."""
    rules: tuple[Rule, ...] = ()


def labels_of(action: Action) -> list[Label]:
    """The action's labels as the fold takes them, each with an id."""
    labels = []
    for label in action.labels:
        label = label._replace(source=Source.BULK) if action.bulk else label
        id_ = label_id(label._replace(editor=action.id, time=0))
        labels.append(label._replace(id=id_, editor=action.editor, time=action.time, action=action.id))
    return labels


def rules_of(action: Action) -> list[Rule]:
    """The action's rules as the fold takes them, each with an id."""
    ids = (rule_id(replace(rule, editor=action.id, time=0)) for rule in action.rules)
    pairs = zip(action.rules, ids, strict=True)
    return [replace(rule, id=id_, editor=action.editor, time=action.time) for rule, id_ in pairs]


Event = Label | Retraction | TaxonomyChange | AutoSwitch | StorePause | Rule | Action
"""What the label log holds."""


class Outcome(NamedTuple):
    """What one event did. Neither applied nor refused means that it was a repeat."""

    applied: bool
    refusal: str = ""
    retracted: tuple[Label, ...] = ()
    stale: tuple[Offer, ...] = ()
    """The offers whose decisions were not as a refused action expected."""
    removed: tuple[Rule | NotThisCategory, ...] = ()
    """What a retraction took back besides labels."""
