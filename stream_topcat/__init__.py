"""A product categoriser that learns from its editors as it runs."""

from typing import TYPE_CHECKING, Any

from stream_topcat.errors import TopcatError
from stream_topcat.records import Answer, Label, Offer, Retraction, Rule, TaxonomyChange

if TYPE_CHECKING:
    from stream_topcat.categoriser import Model

__all__ = ["Answer", "Label", "Model", "Offer", "Retraction", "Rule", "TaxonomyChange", "TopcatError"]


def __getattr__(name: str) -> Any:
    # Numba takes half a second to import, which commands without a model should not pay.
    if name == "Model":
        from stream_topcat.categoriser import Model

        return Model
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
