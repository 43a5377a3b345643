import json
from collections import Counter

import pytest

from stream_topcat import Model
from stream_topcat.evaluation.drift import DriftKind, invent
from stream_topcat.evaluation.replay import START, Plan, Scenario, players, replay
from stream_topcat.evaluation.systems.base import words
from stream_topcat.records import Answer, Label, Source, Status
from stream_topcat.taxonomy import parent_path
from tests.support import run_cli


class Witness:
    """Always answers with one status, and notes what it is taught."""

    def __init__(self, status):
        self.status, self.days = status, []

    def learn(self, offers, categories, time=0):
        self.imported = offers

    def apply(self, events):
        self.days.append([event for event in events if isinstance(event, Label)])

    def guess(self, offers):
        return [Answer("A", "A", 0.5, self.status)] * len(offers)


def witnessed(data, status, **plan):
    scenario, witness = Scenario(data, Plan(DriftKind.NONE, days=10, **plan)), Witness(status)
    replay(scenario, "witness", witness)
    return scenario, witness


def played(data, kind, **plan):
    scenario = Scenario(data, Plan(kind, days=12, drift_day=2, changes=1, history=0.4, checkpoints=3, **plan))
    [(name, player)] = players(data, [365], [0.95], peer=False).items()
    return {point.day: point for point in replay(scenario, name, player()).checkpoints}


def test_editors_keep_to_their_budget_and_their_labels_arrive_late(data):
    _, witness = witnessed(data, Status.REVIEW, budget=7, delay_days=3)
    assert [len(labels) for labels in witness.days] == [0] * 3 + [7] * 7
    assert {label.time for label in witness.days[3]} == {START}


def test_a_backlog_does_not_keep_new_offers_from_the_editors(data):
    scenario, witness = witnessed(data, Status.REVIEW, budget=7, delay_days=0, audit_rate=0)
    assert {label.offer for label in witness.days[9]} < set(scenario.offers(scenario.arrivals[9]))


def test_of_automatic_answers_only_audits_are_labelled(data):
    _, witness = witnessed(data, Status.AUTO, budget=1_000, audit_rate=0.1)
    labels = [label for day in witness.days for label in day]
    assert 30 < len(labels) < 90  # of about 550 offers
    assert {(label.source, label.audited) for label in labels} == {(Source.AUDIT, ("A", 0.5, Status.AUTO))}


def test_no_offer_is_taught_twice_and_no_held_out_one_at_all(data):
    scenario, witness = witnessed(data, Status.REVIEW, budget=1_000, delay_days=0)
    taught = witness.imported + [label.offer for day in witness.days for label in day]
    assert Counter(taught + scenario.offers(scenario.held_out)) == Counter(data.offers)


@pytest.mark.parametrize("kind", [DriftKind.SPLIT, DriftKind.UNANNOUNCED_SPLIT, DriftKind.MOVED_MEANING])
def test_drifting_offers_used_to_belong_to_a_sibling(data, kind):
    drift = invent(kind, data, changes=2)
    moves = {(old, new) for old, new in zip(drift.before, data.categories, strict=True) if old != new}
    assert [parent_path(old) == parent_path(new) for old, new in moves] == [True, True]
    assert len(drift.announcements) == (2 if kind is DriftKind.SPLIT else 0)


def test_a_moved_meaning_follows_one_word_and_spares_the_rest_of_its_category(data):
    affected = invent(DriftKind.MOVED_MEANING, data, changes=1).affected
    moved = data.take(row for row in range(len(data)) if affected[row])
    assert set.intersection(*(set(words(offer.title)) for offer in moved.offers))
    assert 5 < len(moved) <= data.categories.count(moved.categories[0]) / 2


def test_a_new_category_is_unseen_until_its_day_and_then_learned(data):
    days = played(data, DriftKind.NEW_CATEGORY, budget=60)
    assert (days[1].affected_accuracy, days[2].affected_accuracy) == (None, 0)
    assert days[12].affected_accuracy > 0.5


def test_a_new_store_is_unseen_until_its_day_and_is_audited_beyond_the_base_rate(data):
    scenario, model = Scenario(data, Plan(DriftKind.NEW_STORE, days=12, changes=1, budget=60)), Model()
    [store] = {offer.store for offer, new in zip(data.offers, scenario.drift.affected, strict=True) if new}
    early = [*scenario.history, *(row for rows in scenario.arrivals[: scenario.drift_day] for row in rows)]
    assert store not in {offer.store for offer in scenario.offers(early)}
    assert replay(scenario, "topcat", model).checkpoints[-1].affected_auto_share > 0
    assert model.standings().stores[store].tally.audits >= 10  # of about 90 offers, at a base rate of 1%


def test_an_unseen_kind_is_a_whole_branch_and_is_mostly_held_back(data):
    affected = invent(DriftKind.UNSEEN_KIND, data, changes=1).affected
    branches = [
        {parent_path(c) for c, a in zip(data.categories, affected, strict=True) if a is new}
        for new in (True, False)
    ]
    assert len(branches[0]) == 1
    assert not branches[0] & branches[1]
    days = played(data, DriftKind.UNSEEN_KIND, budget=60)
    assert days[2].affected_auto_share < days[1].auto_share / 2
    assert days[2].affected_accuracy == 0 < days[12].affected_accuracy


def test_a_new_store_needs_stores(labelled_file):
    assert (
        "two stores"
        in run_cli("replay", labelled_file, "--drift=new-store", "--column=store=", check=False).stderr
    )


def test_an_announced_split_goes_to_review_and_an_unannounced_one_is_answered_wrongly(data):
    told, untold = (
        played(data, kind, budget=0)[2] for kind in (DriftKind.SPLIT, DriftKind.UNANNOUNCED_SPLIT)
    )
    assert told.auto_share < untold.auto_share - 0.1
    assert told.auto_precision > untold.auto_precision + 0.05


def test_accuracy_falls_at_a_split_and_recovers_only_with_labels(data):
    idle, busy = (
        played(data, DriftKind.UNANNOUNCED_SPLIT, budget=budget, audit_rate=0.3) for budget in (0, 60)
    )
    assert idle[12].affected_accuracy < idle[1].affected_accuracy - 0.2
    assert busy[12].affected_accuracy > idle[12].affected_accuracy + 0.15


def test_the_command_compares_half_lives_targets_and_the_peer_repeatably(labelled_file):
    command = [
        "replay",
        labelled_file,
        "--days=3",
        "--half-life=30",
        "--target=0.8",
        "--target=0.99",
        "--json",
    ]
    first, second = (json.loads(run_cli(*command).stdout) for _ in range(2))
    assert first == second
    assert [run["system"] for run in first] == [
        "topcat half-life=30 target=0.8",
        "topcat half-life=30 target=0.99",
        "vowpal-wabbit target=0.8",
        "vowpal-wabbit target=0.99",
    ]
    shares = [run["checkpoints"][0]["auto_share"] for run in first]
    assert shares[0] > shares[1]
    assert shares[2] > shares[3]


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--drift-day=60", "within the 60 days"),
        ("--target=95", "between 0 and 1"),
        ("--half-life=0", "above 0"),
    ],
)
def test_a_wrong_plan_is_explained(labelled_file, option, message):
    assert message in run_cli("replay", labelled_file, option, check=False).stderr
