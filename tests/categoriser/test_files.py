import copy
import json
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from stream_topcat import Model, Offer, Rule, TopcatError
from stream_topcat.categoriser import storage
from tests.support.models import accuracy, edits, offers_of


def test_a_model_serves_the_same_answers_under_another_hash_seed(model, saved, unseen):
    titles = [offer.title for offer in offers_of(unseen[:50])]
    script = (
        "import json, sys; from stream_topcat import Model, Offer;"
        "print(json.dumps(Model.load(sys.argv[1]).predict(map(Offer, sys.argv[2:]))))"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", script, saved, *titles],
        env=os.environ | {"PYTHONHASHSEED": "12345"},
        text=True,
    )
    assert output.strip() == json.dumps(model.predict(map(Offer, titles)))


@pytest.mark.parametrize("damage", ["empty", "cut", "flipped", "text", "other archive"])
def test_a_damaged_file_gives_one_clear_error(saved, tmp_path, damage):
    data, path = bytearray(saved.read_bytes()), tmp_path / "model.npz"
    data[len(data) // 2] ^= 1
    path.write_bytes({"cut": data[:-100], "flipped": data, "text": b"id,title\n"}.get(damage, b""))
    if damage == "other archive":
        np.savez(path, header=np.array([object()]))
    with pytest.raises(TopcatError, match="is damaged or is not a model"):
        Model.load(path)


def test_a_missing_file_and_a_newer_format_are_named(tmp_path, monkeypatch):
    with pytest.raises(TopcatError, match="No such file"):
        Model.load(tmp_path / "model")
    with monkeypatch.context() as patch:
        patch.setattr(storage, "FORMAT", 99)
        Model().save(tmp_path / "model")
    with pytest.raises(TopcatError, match="needs a newer stream-topcat"):
        Model.load(tmp_path / "model")


def test_a_failed_save_keeps_the_old_file_and_leaves_no_part(tmp_path, monkeypatch):
    Model().save(tmp_path / "model", note={"offset": 7})
    abandoned = tmp_path / ".model.killed.part"
    abandoned.touch()
    os.utime(abandoned, (0, 0))

    def full_disk(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(TopcatError, match="No space left"):
        Model().save(tmp_path / "model", note={"offset": 8})
    assert Model.load(tmp_path / "model").note == {"offset": 7}
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_only_its_owner_can_read_a_model_file(saved):
    assert saved.stat().st_mode & 0o777 == 0o600


def test_a_file_whose_arrays_are_from_other_code_is_learned_again(model, unseen, tmp_path, monkeypatch):
    paths = sorted({category for _, category in unseen})
    model.apply(edits(unseen[:60]) + edits(unseen[60:70], editor="editor-2"))
    model.retract_editor("editor-2")
    model.merge(paths[0], paths[1])
    model.split(paths[2], [paths[2], "Heir"])
    model.retire(paths[3])
    model.add_rule(Rule(words="zorb", category="Heir"))
    model.save(tmp_path / "model")
    monkeypatch.setattr(storage.cache, "_code", lambda: "other")
    loaded, offers = Model.load(tmp_path / "model"), [*offers_of(unseen), Offer("zorb")]
    assert loaded.taxonomy.dump() == model.taxonomy.dump()
    assert loaded.label_counts() == model.label_counts()
    assert [a.label_id for a in loaded.predict(offers)] == [a.label_id for a in model.predict(offers)]
    assert accuracy(loaded, unseen[70:]) == pytest.approx(accuracy(model, unseen[70:]), abs=0.01)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_a_copy_answers_alike_and_learns_apart(model, unseen, duplicate):
    other, offers = duplicate(model), offers_of(unseen)
    assert other.predict(offers) == model.predict(offers)
    other.apply(edits(unseen[:1]))
    assert (other.predict(offers[:1])[0].status, model.predict(offers[:1])[0].label_id) == ("editor", "")


def test_threads_can_share_a_model_that_is_learning(model, unseen):
    offers = offers_of(unseen[200:])
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(model.predict, [offers] * 12)) == [model.predict(offers)] * 12
        jobs = [pool.submit(model.apply, edits([row])) for row in unseen[:100]]
        assert {len(answers) for answers in pool.map(model.predict, [offers] * 6)} == {len(offers)}
    assert all(job.result()[0].applied for job in jobs)
