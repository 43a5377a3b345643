"""What a label is worth, by its source."""

from typing import NamedTuple

import numpy as np

from stream_topcat.records import Source


class Worth(NamedTuple):
    outranks_imports: bool
    decides: bool
    """Whether it is the answer for its offer, and for the same product."""
    teaches: bool
    """Whether the model learns from it."""
    is_evidence: bool
    """Whether it is a fair sample of the offers, and so tells how precise the model is."""


WORTH = {
    Source.EDITOR: Worth(outranks_imports=True, decides=True, teaches=True, is_evidence=False),
    Source.AUDIT: Worth(outranks_imports=True, decides=True, teaches=True, is_evidence=True),
    Source.IMPORT: Worth(outranks_imports=False, decides=True, teaches=True, is_evidence=True),
    Source.BULK: Worth(outranks_imports=True, decides=True, teaches=False, is_evidence=False),
}

# The same for kernels, which know a source by its place in the table. Model files store that number.
SOURCES = tuple(WORTH)
EDITOR, AUDIT, IMPORT = (SOURCES.index(source) for source in (Source.EDITOR, Source.AUDIT, Source.IMPORT))
OUTRANKS_IMPORTS, DECIDES, TEACHES, IS_EVIDENCE = np.array(list(WORTH.values())).T.copy()
