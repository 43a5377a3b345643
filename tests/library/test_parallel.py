import csv
import os
import signal

import pytest
from pyarrow import parquet

from stream_topcat.cli import offline
from stream_topcat.cli.parallel import map_in_order
from stream_topcat.errors import TopcatError
from tests.support import run_cli

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork")


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_predict_writes_the_same_file_on_any_number_of_cores(
    model_file, offers, tmp_path, monkeypatch, suffix
):
    monkeypatch.setattr(offline, "_BATCH", 20)
    with (feed := tmp_path / "offers.csv").open("w", newline="") as file:
        csv.writer(file).writerows([offers[0]._fields, *offers])
    outputs = [tmp_path / f"{jobs}.{suffix}" for jobs in (1, 3)]
    for output in outputs:
        run_cli("predict", feed, "--model", model_file, "--output", output, "--jobs", output.stem)
    alone, shared = (
        parquet.read_table(o).to_pylist() if suffix == "parquet" else o.read_text().splitlines()
        for o in outputs
    )
    assert alone == shared
    assert len(shared) == len(offers) + (suffix == "csv")


def test_other_processes_work_and_only_a_few_items_are_read_ahead():
    items, workers = iter(range(50)), set()
    for expected, (item, worker) in enumerate(map_in_order(lambda n: (n, os.getpid()), items, 2)):
        assert item == expected
        assert 50 - items.__length_hint__() <= item + 4
        workers.add(worker)
    assert workers - {os.getpid()}


def test_what_came_before_a_fault_in_the_input_is_kept():
    def damaged():
        yield from range(5)
        raise TopcatError("damaged")

    results = []
    with pytest.raises(TopcatError, match="damaged"):
        results.extend(map_in_order(str, damaged(), 2))
    assert results == list("01234")


def test_a_killed_worker_is_an_error_and_no_hang():
    with pytest.raises(TopcatError, match="a worker was killed"):
        list(map_in_order(lambda n: n == 5 and os.kill(os.getpid(), signal.SIGKILL), range(9), 2))
