"""Why offers wait for review, in the words of `status` and of the desk's dashboard."""

from collections import Counter
from typing import NamedTuple

from stream_topcat.records import Reason

_WORDS = {
    Reason.UNSURE: ("not sure enough", "Review cards, import more history, or map the store's categories."),
    Reason.NO_EVIDENCE: ("on probation, refuted or unchecked", "Answer audits."),
    Reason.UNKNOWN_WORDS: ("unknown words", "Review cards, or map the store's categories."),
    Reason.FEW_EXAMPLES: ("few examples", "Give each category three labels or more."),
    Reason.FITS_NO_CATEGORY: ("fits no category", "Look for a missing category under Changing."),
    Reason.SPLIT: ("category split or retired", "Give each heir about ten labels, and replace lapsed rules."),
    Reason.AUTO_OFF: ("held by a rule, a pause or the switch", "They wait until that is lifted."),
}


class Cause(NamedTuple):
    words: str
    remedy: str
    share: float


def causes(reasons: Counter[Reason]) -> list[Cause]:
    """The commonest first. An audit or a suspect label is no cause: its offer has an answer."""
    counts = Counter({reason: reasons[reason] for reason in _WORDS if reasons[reason]})
    return [Cause(*_WORDS[reason], count / counts.total()) for reason, count in counts.most_common()]
