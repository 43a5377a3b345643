from stream_topcat.desk.cache.tasks import WaitingCard
from stream_topcat.desk.strange_groups import FEWEST_CARDS, strange_groups


def cards(title, count, category):
    return [WaitingCard(hash((title, n)), f"{title} x{n}", "shop-a", 1, category, 0.3) for n in range(count)]


def test_groups_share_words_that_are_rare_elsewhere_and_a_kind_outranks_a_brand():
    strange = [
        *cards("Acme yoga mat black 5 kg", 6, "Rugs"),
        *cards("Yoga block black", 3, "Rugs"),
        *cards("Acme drone black", 6, "Toys"),
        *cards("Drone black", 2, "Toys"),
        *cards("Black kayak", FEWEST_CARDS - 1, "Toys"),
        *cards("Black lamp", 9, "Lamps"),
    ]
    groups = strange_groups(strange, lambda word, most: most if word in ("black", "lamp") else 0)
    assert [(group.words, group.offers, group.nearest) for group in groups] == [
        (["yoga", "acme", "mat"], 9, "Rugs"),
        (["drone", "acme"], 8, "Toys"),
    ]
