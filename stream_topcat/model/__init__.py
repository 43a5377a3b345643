"""The categoriser. It has no Kafka, no clock and no settings object: it is a fold over labels."""

from stream_topcat.model.explanation import Explanation, Part
from stream_topcat.model.model import Model, Stats
from stream_topcat.model.paper import PaperFormula
from stream_topcat.model.routing import REASONS, Scores

__all__ = ["REASONS", "Explanation", "Model", "PaperFormula", "Part", "Scores", "Stats"]
