"""The folders that hold a replica's copy of users' data."""

import os
from collections.abc import Iterator
from pathlib import Path


def make_private_folder(folder: Path) -> None:
    """Only its owner may enter it, even if an earlier release made it. So is a parent that is made here."""
    folder.parent.mkdir(0o700, parents=True, exist_ok=True)
    folder.mkdir(0o700, exist_ok=True)
    if folder.stat().st_uid == os.getuid():
        folder.chmod(0o700)


def folder_faults(folder: Path) -> Iterator[str]:
    """Why it could not be made or written to. Nothing is written to find out."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir():
        yield f"cannot make {folder}: {nearest} is not a folder. Set state_dir"
    elif not os.access(nearest, os.W_OK | os.X_OK):
        yield f"cannot write to {folder}: this user may not write in {nearest}. Set state_dir"
