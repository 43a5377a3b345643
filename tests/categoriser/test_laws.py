"""Laws that hold for any log, checked against a slow and obvious reference where there is one."""

import math
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_topcat import Label, Model, Offer, Retraction, TaxonomyChange
from stream_topcat.columns import OfferColumns
from stream_topcat.records import (
    Action,
    AutoSwitch,
    Effect,
    Entry,
    NotThisCategory,
    Operation,
    Rule,
    Source,
    StorePause,
    Verdict,
    label_id,
)
from tests.support.models import DAY, START, cells, edits, offers_of

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=40)

categories = st.sampled_from(["A > a", "A > b", "B > c", "B > d", "e"])
titles = st.lists(
    st.sampled_from(["red", "tea", "Lamp -", "mp3", "500 ml", "茶", "cable,"]), min_size=1, max_size=4
)
offers = st.builds(
    Offer,
    title=titles.map(" ".join),
    price=st.sampled_from([None, 1.5, 80.0]),
    store=st.sampled_from(["", "shop-a"]),
    offer_id=st.sampled_from(["", "1", "2"]),
)
labels = st.builds(
    Label,
    offers,
    categories,
    editor=st.sampled_from(["editor-1", "editor-2"]),
    source=st.sampled_from(Source),
    time=st.integers(0, 40).map(lambda day: START + day * DAY),
    verdict=st.sampled_from([Verdict.CATEGORY] * 9 + [Verdict.NOT_A_PRODUCT]),
    action=st.sampled_from(["", "bulk"]),
)
heirs = st.lists(categories.map(Entry), max_size=3).map(tuple)
changes = st.builds(TaxonomyChange, st.sampled_from(Operation), categories, categories, heirs)
retractions = st.builds(Retraction, of_editor=st.just("editor-1"), since=st.just(START + 20 * DAY))
rules = st.builds(Rule, st.sampled_from(Effect), categories | st.just(""), words=titles.map(" ".join))
vetoes = st.tuples(st.builds(NotThisCategory, offers, categories))
actions = st.builds(
    Action, st.sampled_from("abc"), labels=st.tuples(labels), vetoes=vetoes, bulk=st.booleans()
)
switches = st.builds(AutoSwitch, st.booleans()) | st.builds(StorePause, st.just("shop-a"), st.booleans())
events = st.one_of(labels, labels, labels, changes, retractions, switches, rules, actions)
logs = st.lists(events, min_size=5, max_size=120)
histories = st.lists(labels, min_size=1, max_size=50)
PROBES = [Offer(title, 2.0, "shop-a") for title in ("red tea", "Lamp - mp3", "茶 500 ml", "cable", "other")]


def folded(log, **options):
    model = Model(**options)
    model.apply(log)
    return model


def features(model, offer):
    return model.categoriser.model.trainer.features(OfferColumns.of([offer]))[1].tolist()


@seeded
@given(logs, st.integers(1, 9))
def test_batch_boundaries_and_predicting_change_nothing(log, size):
    whole, pieces, outcomes = Model(half_life_days=2), Model(half_life_days=2), []
    for start in range(0, len(log), size):
        outcomes += pieces.apply(log[start : start + size])
        pieces.predict(PROBES)
    assert whole.apply(log) == outcomes
    assert whole.predict(PROBES) == pieces.predict(PROBES) == [pieces.predict([probe])[0] for probe in PROBES]


def test_batch_boundaries_change_nothing_across_fits_halvings_and_a_late_split(history, unseen):
    log = [
        Label(offer, category, "", Source.IMPORT, START + i * DAY // 20)
        for i, (offer, category) in enumerate(history)
    ]
    largest = Counter(category for _, category in history).most_common(1)[0][0]
    log += edits([(o, f"heir {len(o.title) % 2}") for o, category in unseen if category == largest][:50])
    whole, pieces = folded(log, half_life_days=60), Model(half_life_days=60)
    for start in range(0, len(log), 13):
        pieces.apply(log[start : start + 13])
        pieces.predict(PROBES)
    assert whole.threshold == pieces.threshold < 1
    assert whole.predict(offers_of(unseen)) == pieces.predict(offers_of(unseen))


@seeded
@given(logs, st.integers(0, 120))
def test_a_saved_model_answers_and_goes_on_learning_as_the_original(tmp_path_factory, log, cut):
    path = tmp_path_factory.getbasetemp() / "law.model"
    folded(log[:cut], half_life_days=2).save(path)
    loaded = Model.load(path)
    loaded.apply(log[cut:])
    assert loaded.predict(PROBES) == folded(log, half_life_days=2).predict(PROBES)


@seeded
@given(logs)
def test_answers_are_live_categories_with_probabilities_in_order(log):
    model = folded(log)
    for answer in model.predict(PROBES):
        ranked = [(answer.category, answer.confidence)] * bool(answer.category)
        ranked += [(other.category, other.probability) for other in answer.alternatives]
        chances = [chance for _, chance in ranked]
        assert chances == sorted(chances, reverse=True)
        assert 0 <= sum(chances) <= 1.0001
        assert len(dict(ranked)) == len(ranked)
        assert set(dict(ranked)) <= {category.id for category in model.taxonomy}


@seeded
@given(histories)
def test_a_repeat_counts_once(history):
    model = folded(history)
    before = cells(model), model.predict(PROBES)
    assert not any(outcome.applied or outcome.refusal for outcome in model.apply(history))
    assert (cells(model), model.predict(PROBES)) == before


@seeded
@given(histories, st.lists(labels, min_size=1, max_size=10))
def test_a_retraction_cancels_counts_and_steps(history, mistakes):
    model, clean = (folded(history, half_life_days=math.inf) for _ in range(2))
    model.apply([label._replace(editor="editor-3", id=f"mistake {i}") for i, label in enumerate(mistakes)])
    assert model.retract_editor("editor-3") == len(mistakes)
    for field in ("count", "step"):
        assert cells(model, field) == pytest.approx(cells(clean, field), abs=1e-4)
    confidences = [[answer.confidence for answer in each.predict(PROBES)] for each in (model, clean)]
    assert confidences[0] == pytest.approx(confidences[1], abs=1e-3)


@seeded
@given(histories)
def test_a_merge_conserves_counts_and_steps(history):
    model = folded([*edits([(Offer("one"), "A > a"), (Offer("two"), "B > c")]), *history])
    expected = {field: Counter() for field in ("count", "step")}
    for field, sums in expected.items():
        for (key, category), value in cells(model, field).items():
            sums[key, "B > c" if category == "A > a" else category] += value
    model.merge("A > a", "B > c")
    for field, sums in expected.items():
        assert cells(model, field) == pytest.approx(
            {k: v for k, v in sums.items() if abs(v) > 1e-5}, abs=1e-4
        )


@seeded
@given(st.lists(st.tuples(offers, categories, st.floats(0, 1)), min_size=1, max_size=60))
def test_lazy_decay_equals_eager(steps):
    model, eager, time = Model(half_life_days=16), Counter(), START
    for i, (offer, category, days) in enumerate(steps):
        offer, elapsed = offer._replace(title=f"{offer.title} {i}"), int(days * DAY)
        time += elapsed
        model.apply([Label(offer, category, time=time)])
        eager = Counter({cell: count * 0.5 ** (elapsed / (16 * DAY)) for cell, count in eager.items()})
        eager.update((key, category) for key in features(model, offer))
    assert cells(model) == pytest.approx(eager, rel=1e-4)


@seeded
@given(histories, st.sets(st.integers(0, 49)))
def test_the_label_that_stands_is_the_best_ranked_and_latest(history, retracted):
    first = {}
    for label in history:
        first.setdefault(label_id(label), label)
    gone = [id_ for i, id_ in enumerate(first) if i in retracted]
    model = folded([*history, *map(Retraction, gone)])
    for offer, row in zip(
        probes := [label.offer for label in history], model.decided(OfferColumns.of(probes)), strict=True
    ):
        ranked = [
            (
                label.source != Source.IMPORT,
                own and bool(offer.offer_id or label.source != Source.IMPORT),
                i,
                id_,
            )
            for i, (id_, label) in enumerate(first.items())
            for own in [label.offer.offer_id == offer.offer_id]
            if id_ not in gone and (label.offer.store, label.offer.title) == (offer.store, offer.title)
        ]
        assert (model.decision(row).label_id if row >= 0 else None) == (max(ranked)[-1] if ranked else None)
