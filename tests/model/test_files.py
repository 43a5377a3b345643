import json
import os
import subprocess
import sys

import numpy as np
import pytest

from stream_topcat import Model, Offer, TopcatError
from stream_topcat.categoriser import storage
from tests.support.models import offers_of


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
