"""What the demo plays: labelled history, held-out offers, a category to split, and a foreign shop."""

import itertools
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from stream_topcat.errors import TopcatError
from stream_topcat.feeds.reader import Feed
from stream_topcat.local.synthetic import SyntheticOffers
from stream_topcat.model.features.text import normal_title
from stream_topcat.model.shuffle import shuffled
from stream_topcat.records import Offer
from stream_topcat.taxonomy import tidy_path

type Labelled = tuple[Offer, str]

_SYNTHETIC_HISTORY = 10_000
_SYNTHETIC_OFFERS = 40_000
_SMALLEST_HEIR = 4
_CAR_MAKERS = ("Torvex", "Kalmot", "Brunax", "Odrive", "Ferrano")
_CAR_PARTS = (
    *("brake pads", "oil filter", "spark plug", "timing belt", "wiper blade", "clutch disc", "fuel pump"),
    *("shock absorber", "wheel bearing", "exhaust gasket", "radiator hose", "camshaft cover"),
)
_FITTINGS = ("front axle", "1.6 diesel", "OEM 4471", "hatchback 2019", "heavy-duty")


class Split(NamedTuple):
    """Offers of `category` with `word` in their title move to a new sibling, `heir`."""

    category: str
    word: str

    @property
    def heir(self) -> str:
        """Its name must not hold the word, which the model would match with no labels."""
        return f"{self.category} II"

    def refile(self, offer: Offer, category: str) -> str:
        return self.heir if category == self.category and self.word in _words(offer) else category


class Scenario(NamedTuple):
    """Both lists are shuffled, and every offer has an id of its own."""

    description: str
    history: list[Labelled]
    held_out: list[Labelled]


def synthetic(offers: int | None) -> Scenario:
    synthetic = SyntheticOffers()
    return Scenario(
        "synthetic offers (their products and brands are made up; --catalog FILE plays yours)",
        list(synthetic.labelled(_SYNTHETIC_HISTORY)),
        list(synthetic.labelled(offers or _SYNTHETIC_OFFERS, start=_SYNTHETIC_HISTORY)),
    )


def from_feed(feed: Feed, offers: int | None) -> Scenario:
    """Holds out the rows marked `test`, else a fifth of the titles, with equal titles kept together."""
    rows = list(feed.labelled())
    marked = any(row.split == "test" for row in rows)
    history: list[Labelled] = []
    held_out: list[Labelled] = []
    for number, row in enumerate(rows):
        held = row.split == "test" if marked else zlib.crc32(normal_title(row.offer.title).encode()) % 5 == 0
        offer = row.offer._replace(offer_id=str(number), deleted=False)
        (held_out if held else history).append((offer, tidy_path(row.category)))
    if not history or not held_out:
        raise TopcatError(
            f"the demo needs rows to learn from and rows to hold out, and {feed.path} "
            f"gives {len(history):,} and {len(held_out):,}"
        )
    return Scenario(str(feed.path), _shuffle(history), _shuffle(held_out)[:offers])


def foreign_shop() -> list[Offer]:
    """Parts for cars. Some of their words also name things in other trades."""
    makes = itertools.product(_CAR_MAKERS, _CAR_PARTS, _FITTINGS)
    return [
        Offer(f"{maker} {part} {fitting}", 9.99 + 7 * (number % 23), "motor-spares", f"part-{number}")
        for number, (maker, part, fitting) in enumerate(makes)
    ]


def choose_split(offers: Iterable[Labelled]) -> Split | None:
    """The category and word that give the smaller heir the most offers, or None if all are too small."""
    sizes: Counter[str] = Counter()
    holders: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for offer, category in offers:
        sizes[category] += 1
        holders[category].update(_words(offer))
    choices = (
        (min(count, sizes[category] - count), Split(category, word))
        for category, words in holders.items()
        for word, count in words.items()
    )
    size, split = max(choices, default=(0, None))
    return split if size >= _SMALLEST_HEIR else None


def _words(offer: Offer) -> set[str]:
    """Those that can name a kind of product, so no bare numbers or units."""
    return set(re.findall(r"\b[^\W\d_]\w{2,}", offer.title.lower()))


def _shuffle(offers: Sequence[Labelled]) -> list[Labelled]:
    return [offers[index] for index in shuffled(len(offers))]
