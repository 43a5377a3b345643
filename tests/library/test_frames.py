import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from stream_topcat import Answer, Model, Offer, TopcatError
from stream_topcat.frames.inputs import batches_of, offers_of
from stream_topcat.records import Rule


def rows(offers):
    return [{name: value or None for name, value in offer._asdict().items()} for offer in offers]


FORMS = {
    "dicts": rows,
    "a generator": lambda offers: iter(rows(offers)),
    "records with NaN": lambda offers: pd.DataFrame(rows(offers)).to_dict("records"),
    "offers with NaN": lambda offers: [Offer(**r) for r in pd.DataFrame(rows(offers)).to_dict("records")],
    "itertuples": lambda offers: pd.DataFrame(rows(offers)).itertuples(),
    "iterrows": lambda offers: [row for _, row in pd.DataFrame(rows(offers)).iterrows()],
    "twin names": lambda offers: pd.DataFrame(rows(offers)).assign(Title="other"),
    "pandas": lambda offers: pd.DataFrame(rows(offers)),
    "pandas objects": lambda offers: pd.DataFrame(rows(offers), dtype=object),
    "pandas with NA": lambda offers: pd.DataFrame(rows(offers)).convert_dtypes(),
    "pandas on Arrow": lambda offers: pd.DataFrame(rows(offers)).convert_dtypes(dtype_backend="pyarrow"),
    "pandas categoricals": lambda offers: pd.DataFrame(rows(offers)).astype("category"),
    "pandas in pieces": lambda offers: pd.concat([pd.DataFrame(rows(offers))] * 2)[5 : len(offers) + 5].pipe(
        lambda frame: pd.concat([frame[-5:], frame[:-5]])
    ),
    "a file's names": lambda offers: (
        pd.DataFrame(rows(offers))
        .astype({"offer_id": float})
        .rename(columns={"offer_id": "ID", "title": "Title"})
    ),
    "polars": lambda offers: pl.DataFrame(rows(offers)),
    "polars categoricals": lambda offers: pl.DataFrame(rows(offers)).cast({"brand": pl.Categorical}),
    "arrow": lambda offers: pa.Table.from_pylist(rows(offers)),
    "a dict of columns": lambda offers: pd.DataFrame(rows(offers)).to_dict("list"),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_form_gives_the_answers_of_offers(model, offers, form):
    assert offers_of(form(offers)) == offers
    assert model.predict(form(offers)) == model.predict(offers)
    assert model.guess(form(offers)) == model.guess(offers)
    rule = Rule(words=offers[0].title, category=next(iter(model.taxonomy)).id)
    assert model.preview_rule(rule, form(offers)) == model.preview_rule(rule, offers) != {}


def test_a_frame_is_cut_into_batches_anywhere(model, offers):
    frame = pl.DataFrame(rows(offers))[3:]
    sheets = map(model.categoriser.answer, batches_of(frame, 100))
    assert [a for sheet in sheets for a in model.categoriser.answers(sheet)] == model.predict(offers[3:])


@pytest.mark.parametrize("form", [list, np.array, pd.Series, pl.Series, pa.array, lambda t: np.array([t]).T])
def test_plain_titles_keep_their_places_when_one_is_missing(model, form):
    answers = model.predict(form(["чай, wireless", None, "laptop"]))
    assert answers == model.predict([Offer("чай, wireless"), Offer(""), Offer("laptop")])
    assert answers[1].status == "review"


@pytest.mark.parametrize(
    "one", ["laptop", {"title": "laptop"}, pd.Series({"title": "laptop", "note": "new"}), Offer("laptop", "")]
)
def test_one_title_dict_or_row_is_one_offer(model, one):
    assert model.predict(one) == model.predict([one]) == model.predict([Offer("laptop")])
    assert len(model.predict(one).to_pandas()) == 1
    assert model.explain(one) == model.explain(Offer("laptop"))
    with pytest.raises(TopcatError, match="one offer, not 2"):
        model.explain([one, one])


@pytest.mark.parametrize("library", [pd, pl])
def test_a_frame_teaches_what_offers_do(labelled, offers, library):
    history, categories = zip(*labelled[:300], strict=True)
    frame = library.DataFrame([row | {"label": c} for row, c in zip(rows(history), categories, strict=True)])
    models = [Model() for _ in range(3)]
    models[0].learn(history, categories)
    models[1].learn(frame, frame["label"])
    models[2].learn(frame, "label")
    assert models[0].predict(offers) == models[1].predict(offers) == models[2].predict(offers)


def test_mixed_values_are_read_alike_in_frames_and_dicts():
    items = [
        {"title": 1984, "price": "6,50 €", "id": 7.0},
        {"title": "Tea", "price": Decimal("2.5"), "id": pd.NA},
    ]
    expected = [Offer("1984", 6.5, offer_id="7"), Offer("Tea", 2.5)]
    assert offers_of(items) == offers_of(pd.DataFrame(items)) == expected


@pytest.mark.parametrize(
    ("given", "categories", "message"),
    [
        (pd.DataFrame({"name": ["a"]}), ["A"], "no column 'title' among 'name'"),
        (pd.DataFrame({"title": ["a", None]}), ["A", "B"], "offer 1: the title is empty"),
        (pd.DataFrame({"title": ["a", "b"], "c": ["A", None]}), "c", "offer 1, category: it is missing"),
        (pd.DataFrame({"title": ["a", "b"], "price": [1, "ask"]}), ["A", "B"], "offer 1, price: 'ask'"),
        (pd.DataFrame([["a", "b"]], columns=["title", "title"]), ["A"], "title must be one column"),
        (pl.DataFrame({"title": ["a"]}).lazy(), ["A"], "lazy"),
        ({"title": ["a"], "price": [1, 2]}, ["A"], "differ in length"),
        (["a", "b"], "AB", "a category for each offer"),
        (pd.DataFrame({"title": ["a"]}).to_dict(), ["A"], "title: it must be text, not dict"),
        (["a"], pd.DataFrame({"category": ["A"]}), "one column, not as a DataFrame"),
        (["a"], {"a": "A"}, "one column, not as a dict"),
        (None, [], "a list or a frame"),
        ([Offer("a", "ask")], ["A"], "offer 0, price"),
        ([{"name": "a"}], ["A"], "offer 0, title"),
        ([("a", 1.0)], ["A"], "offer 0: it must be an Offer"),
    ],
)
def test_bad_input_is_named_and_teaches_nothing(given, categories, message):
    model = Model()
    with pytest.raises(TopcatError, match=message):
        model.learn(given, categories)
    assert not model.label_counts()


def test_a_date_for_a_time_and_a_list_for_words_are_named():
    model, day = Model(), pd.Timestamp("2027-01-31")
    with pytest.raises(TopcatError, match="milliseconds"):
        model.learn(["Tea"], ["Tea"], time=day)
    with pytest.raises(TopcatError, match="milliseconds"):
        model.retract_editor("editor-1", since=day)
    with pytest.raises(TopcatError, match="words must be one text"):
        model.add_rule(Rule(words=["green", "tea"], category="Tea"))


def test_answers_are_a_list_and_become_a_frame_with_the_offers_index(model, offers):
    frame = pd.DataFrame(rows(offers))[::-7]
    answers = model.predict(frame)
    assert isinstance(answers, list)
    assert frame.join(answers.to_pandas())["path"].tolist() == [answer.path for answer in answers]
    assert answers.to_polars().to_dicts() == [
        answer._asdict() | {"alternatives": [other._asdict() for other in answer.alternatives]}
        for answer in answers
    ]
    assert tuple(model.predict(frame[:0]).to_pandas().columns) == Answer._fields


def test_the_library_imports_no_frame_library():
    check = (
        "from stream_topcat import Model; import sys; print({'pandas', 'polars', 'sklearn'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "set()\n"
