"""Why an offer is held for review. A prediction has only the coarser `Reason`."""

from enum import Enum

from stream_topcat.records import Reason


class Hold(Enum):
    """Each has its reason, and what to tell an editor."""

    NO_CATEGORIES = Reason.NO_EVIDENCE, "The model knows no category yet"
    NO_BAR = Reason.NO_EVIDENCE, "Too few answers have been checked for the model to answer alone"
    PROBATION = Reason.NO_EVIDENCE, "The store is new, so the model must be surer than usual"
    STORE_REFUTED = Reason.NO_EVIDENCE, "Audits found too many mistakes in this store's offers"
    CATEGORY_REFUTED = Reason.NO_EVIDENCE, "Audits found too many mistakes in this category"
    UNKNOWN_WORDS = Reason.UNKNOWN_WORDS, "The model has not seen these words"
    FEW_EXAMPLES = Reason.FEW_EXAMPLES, "The likeliest category has few examples"
    UNSURE = Reason.UNSURE, "The model is not sure enough"
    NOT_THIS_CATEGORY = Reason.UNSURE, "An editor ruled out the likeliest category"
    FITS_NONE = Reason.FITS_NO_CATEGORY, "It seems to fit no category"
    STRANGE = (
        Reason.FITS_NO_CATEGORY,
        "It is unlike the offers in its likeliest category, and may be a new kind",
    )
    SPLIT = Reason.SPLIT, "Its category was split"
    RULE_LAPSED = Reason.SPLIT, "A rule files it under a category that has since been split or retired"
    AUTO_OFF = Reason.AUTO_OFF, "Automatic answers are switched off"
    STORE_PAUSED = Reason.AUTO_OFF, "The store is paused"
    RULE_VETO = Reason.AUTO_OFF, "A rule sends it to review"

    def __init__(self, reason: Reason, sentence: str) -> None:
        self.reason, self.sentence = reason, sentence

    @property
    def code(self) -> int:
        return HOLDS.index(self)


HOLDS = (None, *Hold)
"""By their codes in a sheet."""
