"""One Python is named everywhere, and `make` finds it or says what is missing."""

import re
import shutil
import subprocess
import sys
import tomllib

import pytest

from tests.support import ROOT

VERSION = (ROOT / ".python-version").read_text().strip()


def test_the_package_mypy_the_image_and_the_readme_agree_with_the_version_file():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    major, minor = VERSION.split(".")
    assert project["project"]["requires-python"] == f">={VERSION},<{major}.{int(minor) + 1}"
    assert project["tool"]["mypy"]["python_version"] == VERSION
    assert re.findall(r"FROM python:([\d.]+)", (ROOT / "deploy/Dockerfile").read_text()) == [VERSION]
    assert f"Python {VERSION}" in (ROOT / "README.md").read_text("utf-8")


@pytest.fixture
def program(tmp_path):
    """`program("early/python3", "exit 1")` writes a stand-in. Only `early` and `late` are on the PATH."""

    def write(name, script):
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        return path

    write("early/cat", f'exec {shutil.which("cat")} "$@"')
    write(f"early/python{VERSION}", "echo 'a shim for a version that is not installed' >&2; exit 127")
    write("early/python3", "exit 1")
    return write


def working_python(program, name):
    """It answers questions as the real one does, and stops the script where it would make the environment."""
    return program(name, f'[ "$1" = -c ] && exec "{sys.executable}" "$@"; exit 42')


def create_venv(tmp_path, *python):
    command = ["/bin/sh", "scripts/create-venv.sh", tmp_path / "venv", *python]
    path = f"{tmp_path / 'early'}:{tmp_path / 'late'}"
    return subprocess.run(command, cwd=ROOT, env={"PATH": path}, capture_output=True, text=True)


def test_a_dead_shim_is_passed_over(program, tmp_path):
    python = working_python(program, f"late/python{VERSION}")
    result = create_venv(tmp_path)
    assert (result.returncode, f"with {python}," in result.stdout) == (42, True)


def test_uv_is_asked_when_the_path_has_none(program, tmp_path):
    python = working_python(program, "fetched/python")
    program("late/uv", f'[ "$2" != find ] || echo "{python}"')
    result = create_venv(tmp_path)
    assert (result.returncode, f"with {python}," in result.stdout) == (42, True)


@pytest.mark.parametrize(("named", "cause"), [([], "found or fetched"), (["python3"], "python3 is not that")])
def test_without_the_right_python_it_stops_and_says_what_to_do(program, tmp_path, named, cause):
    program("late/uv", '[ "$1" = --version ]')
    result = create_venv(tmp_path, *named)
    assert (result.returncode, (tmp_path / "venv").exists()) == (1, False)
    assert f"needs Python {VERSION}" in result.stderr and cause in result.stderr
