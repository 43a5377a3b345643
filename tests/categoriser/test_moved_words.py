"""Words whose offers editors now file elsewhere."""

from stream_topcat import Label, Model, Offer, Retraction
from stream_topcat.local.synthetic import SyntheticOffers
from stream_topcat.model.splits.moved_words import MoveFinder

HISTORY = list(SyntheticOffers(12).labelled(3_000))


def test_ten_corrections_move_a_word_and_retracting_them_moves_it_back():
    origin, target = list(dict.fromkeys(category for _, category in HISTORY))[:2]
    marked = [Offer(f"{offer.title} zorblat") for offer, category in HISTORY if category == origin]
    model = Model()
    model.learn(*zip(*HISTORY, *((offer, origin) for offer in marked[:100]), strict=True))
    probes = marked[110:150]
    assert {answer.category for answer in model.predict(probes)} == {origin}

    model.apply(Label(offer, target, "editor-1") for offer in marked[100:110])
    assert [moved[:3] for moved in model.moved_words()] == [("zorblat", origin, target)]
    assert {answer.category for answer in model.predict(probes)} == {target}

    model.apply([Retraction(of_editor="editor-1")])
    assert (model.moved_words(), {answer.category for answer in model.predict(probes)}) == ([], {origin})


def test_ordinary_labels_move_no_word_and_have_few_pairs_searched(monkeypatch):
    searches, find = [], MoveFinder._find
    monkeypatch.setattr(MoveFinder, "_find", lambda *given: searches.append(given) or find(*given))
    model = Model()
    model.learn(*zip(*HISTORY[:1_500], strict=True))
    model.apply(Label(*row, "editor-1") for row in HISTORY[1_500:-100])
    model.moved_words()
    searches.clear()
    for row in HISTORY[-100:]:
        model.apply([Label(*row, "editor-1")])
        assert model.moved_words() == []
    assert len(searches) < 300  # a label changes one category, which is in 22 pairs
