"""Compiles, or loads from the cache, the kernels that an editor would otherwise wait for."""

import functools

from stream_topcat.categoriser import Model
from stream_topcat.records import Action, Expectations, Expected, Label, NotThisCategory, Offer, Rule


@functools.cache
def warm_up() -> None:
    model, offer, category = Model(), Offer("a title", store="shop", offer_id="1"), "a category"
    model.learn([Offer("another title")], [category])
    action = Action(
        "done",
        labels=(Label(offer, category),),
        vetoes=(NotThisCategory(offer, category),),
        expects=Expectations((Expected(offer),)),
        rules=(Rule(category=category, words="title"),),
    )
    for entry in action, Action("undone", retractions=(action.id,)):
        model.apply([entry])
        model.explain(offer)
        model.rules()
    model.standings()
