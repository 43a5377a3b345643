"""What the model reads of an offer."""

import math
import unicodedata

import pytest

from stream_topcat import Model, Offer, TopcatError
from stream_topcat.model.features.text import normal_title
from tests.support.models import accuracy, cells, offers_of


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        ("CAFÉ Crème", "cafe creme"),
        ("Straße", "strasse"),
        ("ＭＰ３", "mp3"),
        ("ЁЛКА", "елка"),
        ("Men’s", "mens"),
    ],
)
def test_case_width_and_accents_fold(model, written, plain):
    model.learn([Offer(plain)], ["Folded"])
    variants = [written, unicodedata.normalize("NFD", written), f"  {written}\t"]
    assert normal_title(written) == plain
    assert model.guess(map(Offer, variants)) == model.guess([Offer(plain)]) * 3


@pytest.mark.parametrize("titles", [("ข้าว", "ขาว"), ("कल", "काल"), ("パン", "バン"), ("かき", "かぎ")])
def test_marks_that_carry_meaning_stay(titles):
    model = Model()
    model.learn(map(Offer, titles), ["first", "second"])
    assert [answer.category for answer in model.predict(map(Offer, titles))] == ["first", "second"]


@pytest.mark.parametrize(
    ("shoes", "tea", "probes"),
    [
        ("男款運動鞋黑色", "有機綠茶禮盒", ["女款運動鞋", "日本綠茶"]),
        ("รองเท้าวิ่งสีดำ", "ชาเขียวญี่ปุ่น", ["รองเท้าเด็ก", "ชาเขียวเย็น"]),
    ],
)
def test_text_with_no_spaces_works(shoes, tea, probes):
    model = Model()
    model.learn([Offer(shoes), Offer(tea)], ["shoes", "tea"])
    assert [answer.category for answer in model.predict(map(Offer, probes))] == ["shoes", "tea"]


@pytest.mark.parametrize(
    ("field", "values"),
    [("price", (3.0, 900.0)), ("store", "ab"), ("brand", "ab"), ("store_category", ("Toys", "Tools"))],
)
def test_optional_evidence_decides_between_equal_titles(field, values):
    model = Model()
    offers = [Offer(f"drill {i}", **{field: values[i % 2]}) for i in range(400)]
    model.learn(offers, ["toy", "tool"] * 200)
    answers = model.predict([Offer("drill new", **{field: value}) for value in values])
    assert [answer.category for answer in answers] == ["toy", "tool"]
    assert model.predict([Offer("drill new")])[0].confidence < 0.8


def test_an_unseen_store_and_a_missing_price_do_no_harm(model, history, unseen):
    titles_only = Model()
    titles_only.learn([Offer(offer.title) for offer, _ in history], [category for _, category in history])
    strangers = [(Offer(offer.title, None, "shop-new"), category) for offer, category in unseen]
    assert accuracy(model, strangers) > accuracy(titles_only, strangers) - 0.015


@pytest.mark.parametrize("price", [0.0, -5.0, math.nan, math.inf, 1e300])
def test_an_absurd_price_is_a_missing_one(model, unseen, price):
    offer = unseen[0][0]
    assert model.predict([offer._replace(price=price)]) == model.predict([offer._replace(price=None)])


@pytest.mark.parametrize(
    "title", ["a " * 1_000, "茶" * 2_000, "a1" * 1_000, "ﷺ" * 2_000, "\ud800 x", "́ - , x", "𠀀𠀁"]
)
def test_odd_and_long_titles_are_learned_and_found(title):
    model = Model()
    model.learn([Offer(title, brand="b" * 1_000), Offer("lamp")], ["odd", "plain"])
    assert model.predict([Offer(title)])[0].category == "odd"


def test_offers_of_words_never_seen_leave_the_model_unchanged(model):
    before = model.stats(), cells(model)
    for start in range(0, 200_000, 20_000):
        model.predict([Offer(f"zq{i:x} xv{i * 7919:o}") for i in range(start, start + 20_000)])
    assert (model.stats(), cells(model)) == before


def test_explain_credits_the_word_that_decides_and_agrees_with_predict(model):
    model.learn([Offer(f"new {word} theremin", 9.0, "shop-a") for word in "abcd"], ["Theremins"] * 4)
    offer = Offer("Premium theremin, new", 9.0, "shop-a", brand="Acme")
    explanation = model.explain(offer)
    assert explanation.answer == model.predict([offer])[0]
    assert [part.kind for part in explanation.parts] == ["word"] * 3 + ["price", "store", "brand"]
    assert max(explanation.parts, key=lambda part: part.weight).text == "theremin,"


@pytest.mark.parametrize(
    ("title", "category", "cause"),
    [(" ", "A", "title is empty"), ("x" * 2_001, "A", "limit is 2,000"), ("x", " > ", "category is empty")],
)
def test_a_bad_row_refuses_the_batch_and_changes_nothing(model, unseen, title, category, cause):
    before = model.stats()
    with pytest.raises(TopcatError, match=cause):
        model.learn([*offers_of(unseen[:5]), Offer(title)], ["New"] * 5 + [category])
    assert model.stats() == before
