"""The lower bounds in pyproject.toml are versions that install without a compiler, and work."""

import csv
import json
import os
import subprocess
import sys
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from stream_topcat.local.synthetic import SyntheticOffers
from tests.support import ROOT

pytestmark = pytest.mark.timeout(900)

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
EXTRAS = PROJECT["optional-dependencies"]
LOWEST = {
    canonicalize_name(requirement.name): Version(bound.version)
    for requirement in map(Requirement, PROJECT["dependencies"] + EXTRAS["local"] + EXTRAS["baselines"])
    for bound in requirement.specifier
    if bound.operator == ">="
}
TESTS = [
    "tests/released",
    "tests/feeds",
    "tests/wire/test_codec.py",
    "tests/wire/test_settings.py",
    "tests/evaluation/test_evaluate.py",
    "tests/desk/test_access.py",
    "tests/library/test_server.py",
    "tests/replica/test_process.py",
]
"""Between them, these use every library."""


def run(*command):
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-5_000:] + result.stderr[-5_000:]
    return result.stdout


def uv(*arguments):
    return run(sys.executable, "-m", "uv", *arguments)


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """The `bin` folder of an environment that has each library at its lower bound."""
    folder = tmp_path_factory.mktemp("lowest")
    uv("venv", "--python", sys.executable, folder)
    pins = [f"{name}=={version}" for name, version in LOWEST.items()]
    wanted = "--only-binary=:all:", "--no-binary=stream-topcat", "--editable=.[local,baselines,dev]"
    uv("pip", "install", "--python", folder, *wanted, *pins)
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(os.environ, "NUMBA_CACHE_DIR", str(folder / "kernels"))
        yield folder / "bin"


def test_each_library_is_installed_at_its_lower_bound(programs):
    listed = json.loads(uv("pip", "list", "--python", programs / "python", "--format=json"))
    installed = {canonicalize_name(package["name"]): Version(package["version"]) for package in listed}
    assert {name: installed[name] for name in LOWEST} == LOWEST


def test_a_model_is_trained_and_predicts(programs, tmp_path):
    history, offers, model = tmp_path / "history.csv", tmp_path / "offers.csv", tmp_path / "model"
    synthetic = SyntheticOffers(categories=8)
    synthetic.write_csv(history, 2_000)
    synthetic.write_csv(offers, 200, start=2_000)
    run(programs / "stream-topcat", "train", history, "--model", model)
    rows = csv.DictReader(run(programs / "stream-topcat", "predict", offers, "--model", model).splitlines())
    truth = (category for _, category in synthetic.labelled(200, start=2_000))
    assert sum(row["category"] == category for row, category in zip(rows, truth, strict=True)) > 160


def test_the_tests_of_each_part_pass(programs, broker):
    assert " passed" in run(programs / "pytest", "--quiet", "--tb=short", *TESTS)
