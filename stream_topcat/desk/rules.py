"""Rules as the desk makes them and words them."""

from dataclasses import replace

from stream_topcat.errors import Refused
from stream_topcat.records import Effect, Rule, Verdict

_WORDING = {
    "words": "titles with “{}”",
    "phrase": "titles with the phrase “{}”",
    "without_words": "titles without “{}”",
    "without_phrase": "titles without the phrase “{}”",
    "store_category": "the store's category “{}”",
    "store_branch": "the store's branch “{}”",
    "brand": "the brand “{}”",
    "min_price": "prices from {:,.2f}",
    "max_price": "prices up to {:,.2f}",
}


def conditions_of(rule: Rule) -> str:
    """All its conditions but the store.

    >>> conditions_of(Rule(words="e-liquid", max_price=20))
    'Titles with “e-liquid”, prices up to 20.00'
    """
    given = ((wording, getattr(rule, name)) for name, wording in _WORDING.items())
    text = ", ".join(wording.format(value) for wording, value in given if value not in ("", None))
    return text[:1].upper() + text[1:] or "All offers"


def answering(conditions: Rule, verdict: Verdict, category: str) -> Rule:
    """The rule that gives this answer under these conditions."""
    if verdict is Verdict.CATEGORY_MISSING:
        raise Refused("a rule cannot answer that a category is missing")
    return replace(conditions, effect=Effect(verdict.value), category=category)
