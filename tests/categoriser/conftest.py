import pytest

from stream_topcat import Model
from stream_topcat.local.synthetic import SyntheticOffers


@pytest.fixture(scope="session")
def history():
    return list(SyntheticOffers().labelled(4_000))


@pytest.fixture(scope="session")
def unseen():
    return list(SyntheticOffers().labelled(1_500, start=4_000))


@pytest.fixture(scope="session")
def more_history():
    return list(SyntheticOffers().labelled(30_000, start=10_000))


@pytest.fixture(scope="session")
def saved(history, tmp_path_factory):
    model, path = Model(), tmp_path_factory.mktemp("model") / "model"
    model.learn(*zip(*history, strict=True))
    model.save(path)
    return path


@pytest.fixture
def model(saved):
    """A model of its own, trained on the history."""
    return Model.load(saved)
