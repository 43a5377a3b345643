"""The systems by name. A peer's libraries are imported only when it is chosen."""

import dataclasses
import importlib
from collections.abc import Iterable
from typing import Any, NamedTuple

from stream_topcat.errors import TopcatError

_HIGHEST_SETTING = 1_000
_ABLATIONS = {
    "no-price": {"price"},
    "no-store": {"store"},
    "no-description": {"description"},
    "no-first": {"first"},
    "no-second": {"second"},
    "no-third": {"third"},
    "no-segments": {"first", "second", "third"},
    "no-store-no-price": {"store", "price"},
}
_FEATURE_SETS = {
    "unigram": "Unigram",
    "bigram": "Bigram",
    "mi": "MutualInformation",
    "lda": "Topics",
    "embeddings": "Embeddings",
}
_MAIN: dict[str, tuple[Any, ...]] = {
    "topcat": ("topcat.Topcat",),
    "topcat-paper": ("topcat.TopcatPaper", frozenset()),
    "svm": ("classic.Svm",),
    "fasttext": ("fast_text.FastText",),
    "autocat": ("classic.AutoCat",),
    "mnb": ("classic.NaiveBayes",),
    "knn": ("classic.Neighbours",),
    "cfc": ("classic.ClassFeatureCentroid",),
} | {
    f"{learner}-{name}": (f"title_study.{kind}", learner == "ect")
    for learner in ("oaa", "ect")
    for name, kind in _FEATURE_SETS.items()
}
SYSTEMS = _MAIN | {
    f"topcat-paper-{name}": ("topcat.TopcatPaper", frozenset(without)) for name, without in _ABLATIONS.items()
}
"""Each system's class, then the arguments that its name fixes. Fields with defaults are its settings."""
GROUPS = {
    "all": list(_MAIN),
    "ablations": [name for name in SYSTEMS if name.startswith("topcat-paper")],
    "alphas": [f"topcat-paper:alpha={alpha}" for alpha in (1, 2, 3, 4)],
}


class Choice(NamedTuple):
    name: str
    """As the user wrote it."""
    kind: type
    fixed: list[Any]
    settings: dict[str, float]

    def build(self) -> Any:
        return self.kind(*self.fixed, **self.settings)


def choose(names: Iterable[str], target_precision: float = 0.95) -> list[Choice]:
    """Each name is a group, or a system with any settings, as in `knn:k=1`. Commas part several."""
    single = (name.strip().lower() for listed in names for name in listed.split(","))
    expanded = dict.fromkeys(member for name in single for member in GROUPS.get(name, [name]))
    return [_choice(name, target_precision) for name in expanded]


def load(name: str) -> type:
    """The class `module.Name` of this package."""
    module, _, kind = name.partition(".")
    try:
        return getattr(importlib.import_module(f"{__name__}.{module}"), kind)
    except ModuleNotFoundError as error:
        raise TopcatError(
            f"{error.name} is missing. The peers need the `baselines` extra: "
            "run `pip install '.[baselines]'` in the project's folder"
        ) from None


def _choice(text: str, target_precision: float) -> Choice:
    name, *changes = text.split(":")
    if name not in SYSTEMS:
        raise TopcatError(f"unknown system {name!r}; choose from {', '.join([*SYSTEMS, *GROUPS])}")
    path, *fixed = SYSTEMS[name]
    kind = load(path)
    settings: dict[str, Any] = {field.name: field.default for field in dataclasses.fields(kind)[len(fixed) :]}
    if "target" in settings:
        settings["target"] = target_precision
    for key, _, value in (change.partition("=") for change in changes):
        if key not in settings:
            raise TopcatError(f"{name} has no setting {key!r}; it has {', '.join(settings) or 'none'}")
        settings[key] = _positive(key, value, type(settings[key]))
    return Choice(text, kind, fixed, settings)


def _positive(key: str, text: str, number: type) -> float:
    try:
        if 0 < (value := number(text)) <= _HIGHEST_SETTING:
            return value
    except ValueError:
        pass
    kind = "whole number" if number is int else "number"
    raise TopcatError(f"{key} must be a positive {kind} up to {_HIGHEST_SETTING:,}, not {text!r}")
