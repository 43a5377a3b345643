#!/bin/sh
# Makes a virtual environment, with pip and uv, on the Python that .python-version names.
# Usage, from the project's root: create-venv.sh FOLDER [PYTHON]
set -eu
venv=$1
named=${2:-}
version=$(cat .python-version)

is_wanted() {
    "$1" -c "import sys; sys.exit('%d.%d' % sys.version_info[:2] != '$version')" 2>/dev/null
}

stop() {
    echo "stream-topcat needs Python $version, the latest that rocksdict has a build for, and $1." >&2
    echo "Install it, or name it: make PYTHON=/path/to/python$version" >&2
    exit 1
}

# Each one is run, as pyenv leaves shims for versions that it cannot start.
on_path() (
    IFS=:
    for folder in $PATH; do
        for python in "$folder/python$version" "$folder/python3"; do
            if is_wanted "$python"; then
                echo "$python"
                return
            fi
        done
    done
    return 1
)

install_uv() {
    "$1" -m pip install --quiet --disable-pip-version-check --constraint constraints.txt uv
}

through_uv() (
    if ! uv=$(command -v uv) || ! "$uv" --version >/dev/null 2>&1; then
        scratch=$(mktemp -d)
        trap 'rm -rf "$scratch"' EXIT
        # In this folder, pyenv's python3 would obey .python-version and fail.
        (cd "$scratch" && python3 -m venv .) >&2 && install_uv "$scratch/bin/python" >&2 || return 1
        uv=$scratch/bin/uv
    fi
    UV_HTTP_RETRIES=0 "$uv" python install --no-bin "$version" >&2 && "$uv" python find --system "$version"
)

if [ -n "$named" ]; then
    is_wanted "$named" || stop "$named is not that"
fi
if ! is_wanted "$venv/bin/python" || ! "$venv/bin/python" -c "import pip" 2>/dev/null; then
    if ! python=${named:-$(on_path)}; then
        echo "Python $version is not on the PATH, so uv will fetch it."
        python=$(through_uv) || stop "it could not be found or fetched"
    fi
    echo "Creating $venv with $python, and installing into it. This happens once."
    # An environment left by another Python is emptied first; any other folder is not.
    if [ -f "$venv/pyvenv.cfg" ]; then clear=--clear; else clear=; fi
    "$python" -m venv $clear "$venv"
fi
install_uv "$venv/bin/python"
