"""Stored offers and an editor who never errs, with no Kafka. Audits are drawn as a replica draws them."""

import numpy as np

from stream_topcat.categoriser.sheet import EDITOR, REVIEW
from stream_topcat.categoriser.trust.audit_draw import AuditDraw
from stream_topcat.columns import OfferColumns
from stream_topcat.records import Audited, Label, Source

AUDIT_RATE = 0.01
ROUND = 25
"""Answers between two sweeps."""


def work(model, traffic, answers, seed, audit_share):
    """Give so many answers: audits up to that share, and else tasks at random. Returns who was left alone."""
    categoriser, random, n = model.categoriser, np.random.default_rng(seed), len(traffic)
    columns, keys = OfferColumns.of(traffic.offers), np.arange(n).astype(object)
    draw, audited = AuditDraw(categoriser.model, categoriser.trust, AUDIT_RATE), np.zeros(n, bool)
    answered = np.zeros(n, bool)
    for _ in range(answers // ROUND):
        sheet, before = categoriser.answer(columns), audited
        by_model = sheet["status"] != EDITOR
        audited = by_model & (audited | (sheet["lot"] < AUDIT_RATE))
        draw.see(keys, sheet, by_model, audited, before)
        audited[draw.draw()] = True
        audits = random.permutation(np.flatnonzero(audited))
        tasks = random.permutation(np.flatnonzero((sheet["status"] == REVIEW) & ~audited))
        first = round(audit_share * ROUND)
        rows = np.concatenate([audits[:first], tasks, audits[first:]])[:ROUND]
        answered[rows] = True
        model.apply(
            Label(
                traffic.offers[row],
                traffic.categories[row],
                "editor-1",
                Source.AUDIT if audited[row] else Source.EDITOR,
                audited=Audited(answer.category, answer.confidence, answer.status) if audited[row] else None,
            )
            for row, answer in zip(rows, categoriser.answers(sheet[rows]), strict=True)
        )
    return traffic.take(np.flatnonzero(~answered))
