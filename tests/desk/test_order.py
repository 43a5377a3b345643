from stream_topcat.categoriser import Model
from stream_topcat.feeds.reader import Row
from stream_topcat.local.synthetic import SyntheticOffers
from tests.support.review_queue import Queue, desk_order, file_order, import_history, settled


def test_the_desks_order_settles_twice_as_many_as_arrival_when_some_titles_come_from_many_stores(tmp_path):
    labelled = list(SyntheticOffers(24).labelled(6_000))
    copies = [(o._replace(store=f"shop-{n}"), path) for o, path in labelled[-600:] for n in range(4)]
    rows = [Row(offer, path, "", 0) for offer, path in labelled + copies]
    waiting = import_history(rows, 0.2, tmp_path / "model")
    desk, arrival = (
        settled(Queue(Model.load(tmp_path / "model"), waiting), order, decisions=10)[0]
        for order in (desk_order, file_order)
    )
    assert desk >= 2 * arrival > 0
