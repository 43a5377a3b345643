"""The desk, as a request reaches it."""

from flask import current_app

from stream_topcat.desk.service import Desk


def desk() -> Desk:
    return current_app.extensions["desk"]
