"""The parts of the desk that a request may use."""

from typing import NamedTuple

from flask import current_app

from stream_topcat.desk.editing import Editing
from stream_topcat.desk.live_view import LiveView
from stream_topcat.desk.web.access import Access


class Desk(NamedTuple):
    access: Access
    view: LiveView
    editing: Editing
    target_precision: float


def desk() -> Desk:
    return current_app.extensions["desk"]
