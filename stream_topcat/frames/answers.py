"""Answers as a list that becomes a data frame in one call."""

from typing import Any

from stream_topcat.frames.values import is_row
from stream_topcat.records import Answer


class Answers(list[Answer]):
    """A frame of them has a row for each answer, and a column for each field of `Answer`."""

    row_index: Any = None
    """That of the pandas frame or series that was answered."""

    def to_arrow(self) -> Any:
        from stream_topcat.frames.arrow import table_of

        return table_of(Answer._fields, list(zip(*self, strict=True)) or [()] * len(Answer._fields))

    def to_pandas(self) -> Any:
        """With the index of the offers, if they had one, so that `offers.join(...)` matches the rows."""
        frame = self.to_arrow().to_pandas()
        return frame if self.row_index is None else frame.set_axis(self.row_index)

    def to_polars(self) -> Any:
        import polars

        return polars.from_arrow(self.to_arrow())


def answers_to(offers: Any) -> Answers:
    """An empty list, for the answers to these offers."""
    answers = Answers()
    if hasattr(offers, "iloc") and not is_row(offers):
        answers.row_index = offers.index
    return answers
