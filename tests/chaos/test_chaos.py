"""The short form of `python -m benchmarks.chaos`. It spares the broker, which other tests share."""

import pytest

from tests.support.chaos.storm import SETTINGS, Storm


def test_faults_break_no_promise(new_settings, tmp_path):
    faults = ["kill after records", "freeze after records", "wipe", "kill after commit", "damage", "join"]
    history, breaches = Storm(new_settings(**SETTINGS), tmp_path, seed=1).run(faults, rate=150)
    assert breaches == {}
    assert history.labels and history.forwarded and history.dead_letters and any(history.tasks.values())


@pytest.mark.slow
def test_the_checker_fails_when_transactions_are_off(new_settings, tmp_path):
    storm = Storm(new_settings(**SETTINGS), tmp_path, seed=1, replicas=1, transactions=False)
    assert "applied_twice" in storm.run(["kill after records"], rate=150).breaches
