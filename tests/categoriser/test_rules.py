import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_topcat import Label, Model, Offer, Rule, TopcatError
from stream_topcat.records import Audited, Effect, Source, Status, StorePause, Verdict
from tests.support.models import edits, offers_of

VAPE = Offer("Mint E-Liquid, 10 ml", 4.0, "shop-a", "1", "Acme", "Smoke > Vapes")


@pytest.fixture
def blank():
    model = Model()
    model.load_taxonomy(["Restricted", "Health > Medicines > Pills", "Health > Medicines > Syrups", "Other"])
    return model


@pytest.mark.parametrize(
    ("conditions", "meets"),
    [
        ({"words": "e-liquid"}, True),
        ({"words": "ML mînt"}, True),
        ({"words": "liquid-e"}, False),
        ({"words": "min"}, False),
        ({"phrase": "liquid 10"}, True),
        ({"phrase": "mint liquid"}, False),
        ({"without_words": "tea coffee"}, True),
        ({"without_words": "tea mint"}, False),
        ({"words": "mint", "without_phrase": "10 ml"}, False),
        ({"store": "shop-a"}, True),
        ({"store": "shop-b", "words": "mint"}, False),
        ({"brand": " ACME"}, True),
        ({"store_category": "smoke>vapes"}, True),
        ({"store_category": "Smoke"}, False),
        ({"store_branch": "Smoke", "store": "shop-a"}, True),
        ({"store_branch": "Smo"}, False),
        ({"min_price": 4, "max_price": 4}, True),
        ({"max_price": 3.99}, False),
    ],
)
def test_conditions(blank, conditions, meets):
    rule = Rule(category="Restricted", **conditions)
    assert bool(blank.preview_rule(rule, [VAPE])) == meets
    assert blank.rules() == []
    id_ = blank.add_rule(rule)
    assert (blank.predict([VAPE])[0].label_id == id_) == meets
    assert blank.rule_matches([VAPE]) == {id_: (meets, meets)}


def test_a_rule_reads_all_of_a_long_title_and_scripts_without_spaces(blank):
    blank.add_rule(Rule(words="電子煙", category="Restricted"))
    answers = blank.predict([Offer("word " * 390 + "新型電子煙油"), Offer("電煙子"), Offer("priceless")])
    assert [answer.status for answer in answers] == ["editor", "review", "review"]


words = st.lists(st.sampled_from("abcd"), max_size=3).map(" ".join)
stores = st.sampled_from(["", "s", "t"])


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(
    st.lists(st.tuples(words, words, stores).filter(any), max_size=8, unique=True),
    st.lists(st.builds(Offer, words, store=stores), max_size=8),
)
def test_the_index_finds_the_rule_that_a_plain_search_finds(conditions, offers):
    model = Model()
    model.add("A")
    ids = [model.add_rule(Rule(category="A", words=w, without_words=x, store=s)) for w, x, s in conditions]
    for offer, answer in zip(offers, model.predict(offers), strict=True):
        has = set(offer.title.split())
        ranked = [
            (bool(w), len(w.split() + x.split()) + bool(s), place)
            for place, (w, x, s) in enumerate(conditions)
            if has >= set(w.split()) and not has & set(x.split()) and s in ("", offer.store)
        ]
        assert answer.label_id == (ids[max(ranked)[-1]] if ranked else "")


def test_a_rule_ranks_between_an_offers_own_decision_and_all_other_labels(blank):
    twin = VAPE._replace(offer_id="2")
    blank.apply([Label(VAPE, "Other", "editor-1")])
    mint = blank.add_rule(Rule(words="mint", category="Restricted"))
    mapping = blank.add_rule(
        Rule(store="shop-a", store_category="Smoke > Vapes", brand="Acme", category="Other")
    )
    assert [answer.category for answer in blank.predict([VAPE, twin])] == ["Other", "Restricted"]
    assert blank.rule_matches([VAPE, twin]) == {mint: (2, 1), mapping: (2, 0)}
    assert blank.explain(twin).rule.words == "mint"


def test_removing_a_rule_restores_every_answer_and_it_can_be_added_again(model, unseen):
    offers, rule = offers_of(unseen), Rule(Effect.NOT_A_PRODUCT, min_price=0)
    before, id_ = model.predict(offers), model.add_rule(rule)
    assert {answer.verdict for answer in model.predict(o for o in offers if o.price)} == {
        Verdict.NOT_A_PRODUCT
    }
    assert model.retract(id_) == 1
    assert model.predict(offers) == before
    assert model.add_rule(rule) != id_
    assert model.predict(offers) != before


def test_a_rule_follows_renames_and_merges_and_lapses_with_a_split(blank, tmp_path):
    blank.add_rule(Rule(words="mint", category="Restricted"))
    blank.rename("Restricted", "Adults")
    assert blank.predict([VAPE])[0].path == "Adults"
    blank.merge("Adults", "Other")
    assert blank.predict([VAPE])[0].path == "Other"
    blank.split("Other", ["Other", "Vapes"])
    blank.save(tmp_path / "model")
    for model in (blank, Model.load(tmp_path / "model")):
        assert model.predict([VAPE])[0][3:5] == ("review", "split")
        assert model.rules()[0].lapsed


def test_never_auto_covers_a_branch_through_a_rename_and_spares_own_decisions(blank):
    pill, syrup = Offer("aspirin", store="a", offer_id="1"), Offer("cough syrup", store="a", offer_id="2")
    blank.learn([pill], ["Health > Medicines > Pills"])
    blank.add_rule(Rule(Effect.NEVER_AUTO, "Health > Medicines"))
    blank.rename("Health > Medicines", "Drugs")
    blank.add("Health > Drugs > Drops")
    blank.add_rule(Rule(words="drops", category="Health > Drugs > Drops"))
    blank.apply(edits([(syrup, "Health > Drugs > Syrups")]))
    answers = blank.predict([pill, Offer("eye drops"), syrup])
    assert [answer[3:5] for answer in answers] == [("review", "auto_off")] * 2 + [("editor", None)]
    assert blank.rules()[0].path == "Health > Drugs"


def test_always_review_and_a_pause_hold_only_their_own_offers(model, unseen):
    offers = offers_of(unseen)
    store, before = offers[0].store, model.predict(offers)
    expected = [
        "auto_off" if offer.store == store else a.reason for offer, a in zip(offers, before, strict=True)
    ]
    id_ = model.add_rule(Rule(Effect.ALWAYS_REVIEW, store=store))
    assert [answer.reason for answer in model.predict(offers)] == expected
    model.retract(id_)
    model.apply([StorePause(store)])
    assert [answer.reason for answer in model.predict(offers)] == expected
    model.apply([StorePause(store, paused=False)])
    assert model.predict(offers) == before


def test_audits_of_a_rule_give_it_a_precision_and_say_nothing_of_the_model(blank):
    blank.add_rule(Rule(words="mint", category="Restricted"))
    audited = Audited("Restricted", 1, Status.EDITOR)
    rows = [(Offer(f"mint {n}"), "Other" if n > 1 else "Restricted") for n in range(6)]
    blank.apply(edits(rows, source=Source.AUDIT, audited=audited))
    assert blank.rules()[0][3:] == ((6, 2), True)
    assert blank.standings().overall.audits == 0


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        (Rule(category="Restricted"), "needs a condition"),
        (Rule(words="mint"), "needs a category"),
        (Rule(words="mint", category="Nowhere"), "unknown category"),
        (Rule(words="+++", category="Restricted"), "no letter or digit"),
        (Rule(words="a " * 101, category="Restricted"), "100 words"),
        (Rule(brand="x" * 1_001, category="Restricted"), "1,000 characters"),
        (Rule(min_price=2, max_price=1, category="Restricted"), "prices"),
        (Rule(Effect.ALWAYS_REVIEW, "Restricted", words="mint"), "takes no category"),
    ],
)
def test_a_bad_rule_is_refused_with_its_cause(blank, rule, cause):
    with pytest.raises(TopcatError, match=cause):
        blank.add_rule(rule)
    assert blank.rules() == []
