"""Errors that a user can act on. Anything else is a bug and keeps its traceback."""


class TopcatError(Exception):
    """The message names the cause and, where there is one, the remedy."""


class Refused(TopcatError, ValueError):
    """A record or request is invalid. Nothing was changed."""
