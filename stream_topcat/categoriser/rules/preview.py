"""What a rule would do, before anyone saves it."""

from dataclasses import replace

import numpy as np

from stream_topcat.categoriser.fold import Categoriser
from stream_topcat.categoriser.sheet import SHEET
from stream_topcat.columns import OfferColumns
from stream_topcat.records import Answer, Effect, Rule


def preview(categoriser: Categoriser, rule: Rule, offers: OfferColumns) -> dict[int, Answer]:
    """The answers, by place, of the offers that meet the rule.

    An editor's own decision stays, as it would.
    """
    if rule.effect is Effect.NEVER_AUTO:
        sheet = categoriser.before_vetoes(offers)
    else:
        categoriser.decisions.answer(offers, sheet := np.zeros(len(offers.prices), SHEET))
    sheet["own"] = False
    with categoriser.rules.trying(replace(rule, id="preview")) as alone:
        rows = np.flatnonzero(categoriser.rules.match(alone, offers, sheet) >= 0)
        return dict(
            zip(rows.tolist(), categoriser.answers(categoriser.answer(offers.take(rows))), strict=True)
        )
