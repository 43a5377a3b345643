"""The kernel cache, on a small package of its own, in new processes."""

import os
import subprocess
import sys

import pytest

KERNEL = """
from stream_topcat.jit import kernel
from tiny.constants import OFFSET

@kernel
def shifted(values, place):
    return values[place] + OFFSET
"""
CALL = "import numpy, tiny.kernels; print(tiny.kernels.shifted(numpy.arange(3), 2))"


@pytest.fixture
def run(tmp_path):
    (package := tmp_path / "tiny").mkdir()
    (package / "__init__.py").touch()
    (package / "kernels.py").write_text(KERNEL)

    def run(offset, cache=tmp_path / "cache", call=CALL, **variables):
        (package / "constants.py").write_text(f"OFFSET = {offset}")
        variables = os.environ | {"NUMBA_CACHE_DIR": str(cache)} | variables
        done = subprocess.run(
            [sys.executable, "-Bc", call], cwd=tmp_path, env=variables, capture_output=True, text=True
        )
        return done.stdout.strip(), done.stderr

    return run


def test_a_kernel_is_compiled_again_exactly_when_something_that_it_reads_changes(run):
    results = [run(offset) for offset in (1, 1, 5)]
    assert [(value, "Compiling" in said) for value, said in results] == [
        ("3", True),
        ("3", False),
        ("7", True),
    ]
    assert "IndexError" in run(5, call=CALL.replace("2))", "9))"), NUMBA_BOUNDSCHECK="1")[1]


def test_without_a_cache_folder_it_compiles_in_memory_and_says_so(run, tmp_path):
    (tmp_path / "file").touch()
    value, said = run(1, cache=tmp_path / "file" / "cache")
    assert (value, "in memory" in said) == ("3", True)
    assert not list(tmp_path.rglob("*.nb?"))
