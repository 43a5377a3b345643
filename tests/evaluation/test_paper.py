"""The paper's formula on an example that can be followed with a pencil."""

from math import exp, prod

import pytest

from stream_topcat import Offer
from stream_topcat.evaluation.systems import choose

LABELS = [
    (Offer("mp3 player 1gb black slim", 80.0, "a"), "Audio"),
    (Offer("mp3 player 2gb", 120.0, "b"), "Audio"),
    (Offer("dvd player black", 200.0, "a"), "Video"),
    (Offer("portable dvd player", 300.0, "a"), "Video"),
    (Offer("usb cable", 130.0, "b"), "Cables"),
    (Offer("hdmi cable", 150.0, "c"), "Cables"),
]
OFFER = Offer("portable player black new slim case", 140.0, "b")

# "new" and "case" are unknown, and count in the means. The cables' mean price is the offer's, but they share
# no word with it. Audio prices have mean 100 and deviation 20, video prices 250 and 50.
EVIDENCE = {
    "Audio": {
        "description": (0 + 2 / 4 + 1 / 2 + 0 + 1 + 0) / 6,
        "first": (0 + 2 / 3) / 2,
        "second": (1 / 2 + 0) / 2,
        "third": (1 + 0) / 2,
        "store": 1 / 2,
        "price": exp(-(40**2) / (2 * 20**2)),
    },
    "Video": {
        "description": (1 + 2 / 4 + 1 / 2 + 0 + 0 + 0) / 6,
        "first": (1 + 1 / 3) / 2,
        "second": (1 / 2 + 0) / 2,
        "price": exp(-(110**2) / (2 * 50**2)),
    },
    "Cables": {"store": 1 / 2},
}


def check(system, offer, scores):
    """The model states scores as probabilities, which are proportional to (1 - score)⁻⁴."""
    paper = choose([system])[0].build()
    paper.fit(*zip(*LABELS, strict=True), lambda _: None)
    [answer] = paper.model.predict([offer])
    found = {answer.path: answer.confidence} | {path: chance for _, path, chance in answer.alternatives}
    assert scores[answer.path] == pytest.approx(max(scores.values()))
    assert set(found) == {path for path, score in scores.items() if score}
    for path, chance in found.items():
        score = 1 - (1 - scores[answer.path]) * (answer.confidence / chance) ** (1 / 4)
        assert score == pytest.approx(scores[path], abs=1e-4)


def test_the_scores_are_those_worked_by_hand():
    check("topcat-paper", OFFER, {"Audio": 0.927945, "Video": 0.848154, "Cables": 0.5})


@pytest.mark.parametrize(
    ("ablation", "without"),
    [
        ("no-price", "price"),
        ("no-store", "store"),
        ("no-description", "description"),
        ("no-first", "first"),
        ("no-second", "second"),
        ("no-third", "third"),
        ("no-segments", "first second third"),
        ("no-store-no-price", "store price"),
    ],
)
def test_an_ablation_leaves_out_its_evidence_alone(ablation, without):
    expected = {
        path: 1 - prod(1 - value for name, value in evidence.items() if name not in without.split())
        for path, evidence in EVIDENCE.items()
    }
    check(f"topcat-paper-{ablation}", OFFER, expected)


def test_alpha_sets_the_length_of_the_segments():
    # With one word a segment, "black" was never first, "player" was second twice in Audio and once in Video,
    # and the rest is unknown. Both categories have a description evidence of (1/2 + 1/2 + 0) / 3.
    expected = {"Audio": 1 - (2 / 3) * (1 / 3), "Video": 1 - (2 / 3) * (2 / 3)}
    check("topcat-paper:alpha=1", Offer("black player new"), expected)
