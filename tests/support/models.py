"""Ways to look at a model."""

import numpy as np

from stream_topcat import Label

DAY = 86_400_000
START = 20_000 * DAY


def offers_of(labelled):
    return [offer for offer, _ in labelled]


def accuracy(model, labelled):
    answers = model.guess(offers_of(labelled))
    return np.mean(
        [answer.category == category for answer, (_, category) in zip(answers, labelled, strict=True)]
    )


def precision(model, labelled):
    answers = zip(model.guess(offers_of(labelled)), labelled, strict=True)
    return np.mean(
        [answer.category == category for answer, (_, category) in answers if answer.status == "auto"]
    )


def edits(labelled, editor="editor-1", time=START, **fields):
    return [Label(offer, category, editor, time=time, **fields) for offer, category in labelled]


def cells(model, field="count"):
    """What the tables hold, in units of a label given now, by feature key and category id."""
    model.categoriser.refresh()
    state, found = model.categoriser.model.trainer.counts, {}
    for key, start, length, *_ in state.slots[state.slots["length"] > 0].tolist():
        for column, value in state.cells[["column", field]][start : start + length].tolist():
            if abs(value) > 1e-5:
                found[key, model.taxonomy.categories[column].id] = value / state.totals[0]["weight"]
    return found
