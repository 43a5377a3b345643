from types import SimpleNamespace

import pytest

from stream_topcat.feeds.reader import Feed


@pytest.fixture
def read(tmp_path):
    """`read(text or bytes, **options)` saves a file and reads it whole."""

    def run(content, labelled=False, keyed=False, **options):
        path, rejected = tmp_path / "feed", {}
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        feed = Feed(path, on_reject=rejected.__setitem__, **options)
        rows = list(feed.labelled() if labelled else feed.offers(keyed))
        offers = [row.offer for row in rows]
        return SimpleNamespace(
            rows=rows,
            offers=offers,
            titles=[offer.title for offer in offers],
            prices=[offer.price for offer in offers],
            ids=[offer.offer_id for offer in offers],
            rejected=rejected,
            tally=feed.tally,
        )

    return run
