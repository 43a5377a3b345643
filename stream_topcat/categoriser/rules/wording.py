"""Rules in an editor's words. The commands and the desk both show these."""

from collections.abc import Iterator

from stream_topcat.records import Answer, Effect, Rule, Status, Verdict


def describe(rule: Rule, path: str = "") -> str:
    """One sentence, with no full stop. `path` is the present path of the rule's category.

    >>> describe(Rule(words="e-liquid", store="shop-a", category="17"), "Restricted")
    'If the title has "e-liquid" and the store is "shop-a": file under Restricted'
    >>> describe(Rule(Effect.NEVER_AUTO, "Medicines"))
    'Never auto in Medicines'
    """
    when, then = conditions(rule), effect(rule, path)
    return f"If {when}: {then}" if when else then[0].upper() + then[1:]


def conditions(rule: Rule) -> str:
    return " and ".join(_conditions(rule))


def effect(rule: Rule, path: str = "") -> str:
    return {
        Effect.CATEGORY: f"file under {path or rule.category}",
        Effect.NOT_A_PRODUCT: "not a product",
        Effect.NEVER_AUTO: f"never auto in {path or rule.category}",
        Effect.ALWAYS_REVIEW: "always review",
    }[rule.effect]


def placement(answer: Answer) -> str:
    """Where an answer puts its offer, and on whose word."""
    if answer.verdict is not Verdict.CATEGORY:
        return answer.verdict.replace("_", " ")
    status = "decided" if answer.status is Status.EDITOR else answer.status
    return f"{answer.path or 'no category'} ({status})"


def _conditions(rule: Rule) -> Iterator[str]:
    for name, text in (
        ("the title has", _quoted(rule.words, " and ")),
        ("the title has the phrase", _whole(rule.phrase)),
        ("the title lacks", _quoted(rule.without_words, " and ")),
        ("the title lacks the phrase", _whole(rule.without_phrase)),
        ("the store is", _whole(rule.store)),
        ("the store's category is", _whole(rule.store_category)),
        ("the store's category is in", _whole(rule.store_branch)),
        ("the brand is", _whole(rule.brand)),
        ("the price is at least", _price(rule.min_price)),
        ("the price is at most", _price(rule.max_price)),
    ):
        if text:
            yield f"{name} {text}"


def _quoted(words: str, joint: str) -> str:
    return joint.join(map(_whole, words.split()))


def _whole(text: str) -> str:
    return f'"{text}"' if text else ""


def _price(price: float | None) -> str:
    return "" if price is None else f"{price:.15g}"
