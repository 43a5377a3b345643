"""One random log gives the same answers in the library, from a real replica and at the desk."""

import copy
import random
from collections import Counter

import pytest

from stream_topcat.categoriser import Model
from stream_topcat.clock import now
from stream_topcat.desk.cache.listings import Filter
from stream_topcat.records import (
    Action,
    Effect,
    Entry,
    Label,
    NotThisCategory,
    Offer,
    Operation,
    Retraction,
    Rule,
    Source,
    Status,
    StorePause,
    TaxonomyChange,
    Verdict,
)
from tests.support import changed, wait_until
from tests.support.replicas import NOUNS, Stage, history, key

ROUNDS, ENTRIES = 4, 25
STORES = ["archive", "shop-a", "shop-b", "shop-c"]
COLOURS = ["red", "blue", "green", "steel", "mauve"]
OFFERS = [
    Offer(f"{colour} {noun}", 5.0 + 10 * place, store, f"{colour}-{noun}")
    for store in STORES
    for noun in [*NOUNS.values(), "voucher"]
    for place, colour in enumerate(COLOURS)
]


class RandomLog:
    """Some entries name a category that is gone, or repeat an id. All must treat those alike."""

    def __init__(self, seed):
        self._chance, self._categories, self._ids, self._made = random.Random(seed), list(NOUNS), ["none"], 0

    def entry(self):
        kinds = [self._label, self._retraction, self._change, self._rule, self._action, self._pause]
        return copy.replace(self._chance.choices(kinds, [8, 3, 1, 3, 4, 1])[0](), time=now())

    def _id(self):
        self._ids.append(f"id-{len(self._ids)}")
        return self._ids[-1] if self._chance.random() < 0.95 else self._chance.choice(self._ids)

    def _label(self):
        pick = self._chance.choice
        verdict = pick([Verdict.CATEGORY] * 6 + list(Verdict))
        category = pick(self._categories) if verdict is Verdict.CATEGORY else ""
        source = pick([Source.EDITOR, Source.EDITOR, Source.IMPORT]) if category else Source.EDITOR
        return Label(pick(OFFERS), category, "editor-1", source, id=self._id(), verdict=verdict)

    def _retraction(self):
        return Retraction(self._chance.choice(self._ids))

    def _change(self):
        category, other = self._chance.sample(self._categories, 2)
        self._made += 1
        self._categories.append(new := f"New > Number {self._made}")
        return self._chance.choice(
            [
                TaxonomyChange(Operation.ADD, entries=(Entry(new),)),
                TaxonomyChange(Operation.RENAME, category, f"Name {self._made}"),
                TaxonomyChange(Operation.MOVE, category, "Moved"),
                TaxonomyChange(Operation.MERGE, category, other),
                TaxonomyChange(Operation.SPLIT, category, entries=(Entry(category), Entry(new))),
                TaxonomyChange(Operation.RETIRE, category),
            ]
        )

    def _rule(self):
        pick = self._chance.choice
        effect, offer = pick([Effect.CATEGORY, *Effect]), pick(OFFERS)
        category = pick(self._categories) if effect in (Effect.CATEGORY, Effect.NEVER_AUTO) else ""
        more = pick([{"store": offer.store}, {"max_price": offer.price}, {"phrase": offer.title}])
        return Rule(effect, category, pick(offer.title.split()), **more, id=self._id())

    def _action(self):
        pick = self._chance.choice
        labels = tuple(self._label()._replace(source=Source.EDITOR, id="") for _ in range(pick([0, 1, 3])))
        more = [
            {"bulk": True},
            {"vetoes": (NotThisCategory(pick(OFFERS), pick(self._categories)),)},
            {"rules": (self._rule(),)},
            {"retractions": (pick(self._ids),)},
        ]
        return Action(self._id(), "editor-2", labels=labels, **pick(more))

    def _pause(self):
        return StorePause(self._chance.choice(STORES), self._chance.random() < 0.5)


def gist(answer):
    confidence = pytest.approx(answer.confidence, abs=1e-5)
    return answer.path, answer.status, answer.reason, answer.verdict, answer.label_id, confidence


def decisions(answers):
    return [gist(answer) if answer.status is Status.EDITOR else None for answer in answers]


def test_the_library_a_replica_and_the_desk_agree(settings, sign_in):
    log, library, seen = RandomLog(seed=1), Model(**settings.model_options()), Counter()
    with Stage(changed(settings, audit_rate=0)) as stage:
        imports = list(history())
        library.apply(imports)
        stage.publish(*imports, *OFFERS)
        stage.start()
        stage.settle()
        view = sign_in().desk.view

        def published():
            table = stage.predictions.table()
            return [table[key(offer)].answer for offer in OFFERS]

        def listed():
            found = view.listings.search(Filter(), limit=len(OFFERS))
            return {key(listing.offer): (listing.category or None, listing.label_id) for listing in found}

        for _ in range(ROUNDS):
            entries = [log.entry() for _ in range(ENTRIES)]
            outcomes = library.apply(entries)
            end = stage.publisher.publish(entries).offset
            stage.settle()
            expected = library.predict(OFFERS)
            # A stored guess has a margin against flapping, and a decision has none.
            assert decisions(published()) == decisions(expected)

            stage.publish(*(offer._replace(deleted=True) for offer in OFFERS))
            stage.publish(*OFFERS)
            assert list(map(gist, published())) == list(map(gist, expected))
            assert view.wait_for(end, 60)
            with view.awaited_model() as model:
                assert list(model.predict(OFFERS)) == list(expected)
                assert (model.rules(), model.standings()) == (library.rules(), library.standings())
            shown = {key(o): (a.category, a.label_id) for o, a in zip(OFFERS, expected, strict=True)}
            wait_until(lambda shown=shown: listed() == shown, "the desk's catalogue")

            seen.update(type(e) for e, outcome in zip(entries, outcomes, strict=True) if outcome.applied)
            seen.update(answer.status for answer in expected)
    assert set(seen) == {Label, Retraction, TaxonomyChange, Rule, Action, StorePause, *Status}
