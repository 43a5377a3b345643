import pytest

from stream_topcat import Model
from stream_topcat.local.synthetic import SyntheticOffers
from stream_topcat.records import Rule


@pytest.fixture(scope="session")
def labelled():
    """With brands and stores' categories on some."""
    return [
        (offer._replace(brand=offer.title.split()[0], store_category=path[:7]) if n % 3 else offer, path)
        for n, (offer, path) in enumerate(SyntheticOffers(12).labelled(1_500))
    ]


@pytest.fixture(scope="session")
def offers(labelled):
    """A third of them are in the history."""
    return [offer for offer, _ in labelled[1_050:]]


@pytest.fixture(scope="session")
def model(labelled):
    model = Model()
    model.learn(*zip(*labelled[:1_200], strict=True))
    model.add_rule(Rule(words="wireless", category=labelled[0][1]))
    return model


@pytest.fixture(scope="session")
def model_file(model, tmp_path_factory):
    model.save(path := tmp_path_factory.mktemp("model") / "model")
    return path
