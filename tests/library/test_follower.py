import threading

import pytest

from stream_topcat import Model
from stream_topcat.records import Label, Source
from stream_topcat.server import follower
from stream_topcat.server.models import Busy
from stream_topcat.stream import learner
from tests.support import wait_until
from tests.support.wire import publish


def test_requests_are_turned_away_while_a_sorted_import_is_learned_again(
    settings, labelled, offers, monkeypatch
):
    monkeypatch.setattr(learner, "_STEP_LABELS", 100)
    monkeypatch.setattr(follower, "_PATIENCE_SECONDS", 0)
    by_category = sorted(labelled * 2, key=lambda pair: pair[1])
    labels = [
        Label(o._replace(title=f"{o.title} {n}"), c, "import", Source.IMPORT)
        for n, (o, c) in enumerate(by_category)
    ]
    (expected := Model()).apply(labels)
    source, stop = follower.Follower(settings), threading.Event()
    publish(settings, *labels)
    wait_until(lambda: source._step() and source.why_unready(), interval=0)
    with pytest.raises(Busy), source.held():
        pass
    assert not source.why_dead()

    wait_until(lambda: not source._step() and source.version == len(labels), interval=0)
    assert not source.why_unready()
    with source.held() as model:
        assert model.predict(offers) == expected.predict(offers)
    stop.set()
    source.keep_up(stop)
    assert list((settings.state_dir / "serve").glob("*.snapshot"))
