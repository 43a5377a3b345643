"""The parts of the desk that a request may use."""

from typing import NamedTuple

from flask import current_app

from stream_topcat.desk.access import Access
from stream_topcat.desk.editing import Editing
from stream_topcat.desk.follower import Follower


class Desk(NamedTuple):
    access: Access
    follower: Follower
    editing: Editing
    target_precision: float


def desk() -> Desk:
    return current_app.extensions["desk"]
