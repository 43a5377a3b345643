"""The stores at the desk: their figures, their pause, and the delisting of all their offers."""

from collections.abc import Mapping
from typing import NamedTuple

import structlog

from stream_topcat.categoriser.trust.standings import Standing
from stream_topcat.clock import now
from stream_topcat.desk.cache.listings import Shares
from stream_topcat.desk.live_view import LiveView
from stream_topcat.desk.saving import NotStored, Request, Saver
from stream_topcat.desk.slow_figure import SlowFigure
from stream_topcat.errors import TopcatError
from stream_topcat.records import Offer, StorePause, check_offer
from stream_topcat.settings import Settings
from stream_topcat.stream.admin.delisting import WholeFeed
from stream_topcat.stream.admin.stores import dead_letter_counts


class StoreRow(NamedTuple):
    name: str
    shares: Shares
    last_change: int
    paused: bool
    standing: Standing | None
    """None while the desk's model is learning."""


class Stores:
    def __init__(self, view: LiveView, saver: Saver, settings: Settings) -> None:
        self._view, self._saver, self._settings = view, saver, settings
        self._dead_letters = SlowFigure(lambda: dead_letter_counts(settings))
        self._purges: dict[str, int] = {}
        """When each request first came. A second attempt must not delist what has been sent since."""

    def rows(self, also: Mapping[str, int]) -> list[StoreRow]:
        """Those that have offers, are paused or are named in `also`, largest first."""
        view = self._view
        tally, changes, standings = (
            view.listings.tally("store"),
            view.listings.last_changes(),
            view.standings(),
        )
        rows = (
            StoreRow(
                name,
                Shares.of([tally.get(name, {})]),
                changes.get(name, 0),
                name in view.paused_stores,
                standings.stores.get(name, standings.new_store) if standings else None,
            )
            for name in {*tally, *view.paused_stores, *also}
        )
        return sorted(rows, key=lambda row: (-row.shares.total, row.name))

    def dead_letters(self) -> Mapping[str, int]:
        """By store. Raises `TopcatError` if their topic cannot be read."""
        return self._dead_letters.get()

    def pause(self, editor: str, store: str, *, paused: bool) -> None:
        check_offer(Offer("", store=store, deleted=True))
        self._saver.save(StorePause(store, paused, editor, now()))

    def purge(self, request: Request, store: str) -> int:
        """Delist all of a store's offers, as an empty whole feed would. Returns how many."""
        check_offer(Offer("", store=store, deleted=True))
        is_retry, publisher = request.id in self._purges, self._saver.publisher
        with WholeFeed(
            self._settings, publisher.codec, self._purges.setdefault(request.id, now())
        ) as nothing:
            nothing.stores.add(store)
            try:
                nothing.compare(lambda _: None)
            except TopcatError as error:
                if is_retry:
                    raise
                raise NotStored(str(error)) from None
            count = publisher.write(nothing.deletes()).count
        structlog.get_logger().info("purged a store", store=store, offers=count, editor=request.editor)
        return count
