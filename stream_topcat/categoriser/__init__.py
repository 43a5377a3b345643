"""The one place that answers an offer. It folds the label log, and knows nothing of Kafka.

    offer → its own decision → rules → imports and the same product → model, trust → vetoes → answer

`Categoriser` holds the stages, and `Model` is its face for people's programs.
"""

from stream_topcat.categoriser.library import Model
from stream_topcat.model.paper import PaperFormula

__all__ = ["Model", "PaperFormula"]
