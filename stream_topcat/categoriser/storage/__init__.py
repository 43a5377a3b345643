"""The model file. It keeps the log's entries for good, and the arrays learned from them as a cache."""

from pathlib import Path
from typing import Any

from stream_topcat.categoriser.fold import Categoriser
from stream_topcat.categoriser.storage import archive, cache, entries, format_1
from stream_topcat.errors import TopcatError
from stream_topcat.model.paper import empty_model

FORMAT = 2


def contents(categoriser: Categoriser, options: dict[str, Any], note: Any) -> archive.Arrays:
    """For `archive.write`. They hold the model's own arrays, so until then it may answer but not learn."""
    categoriser.refresh()
    kept, arrays = entries.dump(categoriser.model)
    progress, cached = cache.dump(categoriser.model.trainer)
    stages = {
        type(stage).__name__: data for stage in categoriser.stages if (data := stage.dump()) is not None
    }
    header = {
        "format": FORMAT,
        "options": options,
        "note": note,
        "actions": categoriser.actions,
        "stages": stages,
    }
    return archive.with_header(header | kept | {"cache": progress}, arrays | cached)


def peek(path: Path) -> tuple[dict[str, Any], Any]:
    """A file's options and note."""
    with archive.opened(path) as (header, _):
        return header["options"], header["note"]


def load(path: Path) -> tuple[Categoriser, dict[str, Any], Any]:
    """Also gives the options and the note. Arrays that other code has made are learned again."""
    with archive.opened(path) as (header, array):
        if (version := header["format"]) > FORMAT:
            raise TopcatError(f"the model {path} has format {version}, which needs a newer stream-topcat")
        if version == 1:
            header, array = format_1.upgraded(header, array)
        options = header["options"]
        trainer = empty_model(
            options["half_life_days"], options["formula"], cache.folding(header["cache"], array)
        ).trainer
        stored = entries.Stored.read(header, array)
        model = (
            stored.with_cache(cache.restore(trainer, header["cache"], array, stored))
            if cache.fits(header["cache"])
            else None
        )
        categoriser = Categoriser(model or stored.learned_by(trainer), options["target_precision"])
        categoriser.actions = header["actions"]
        for stage in categoriser.stages:
            if (data := header["stages"].get(type(stage).__name__)) is not None:
                stage.restore(data)
        return categoriser, options, header["note"]
