"""Lanes against NumPy."""

import numba
import numpy as np

from stream_topcat.model.lanes import greater, load, rough_logs, store, where_equal


def test_each_lane_is_worked_out_as_a_number_would_be():
    @numba.njit
    def work(rows, wholes, out):
        a, b = load(rows[0], 8), load(rows[1], 8)
        store(out[0], a * b + 1)
        store(out[1], greater(a, b))
        store(out[2], where_equal(load(wholes, 8), 2, 0.5, b))
        store(out[3], rough_logs(a))

    a, b = rows = np.array([2.0 ** np.arange(-3, 6), np.arange(9) - 2], np.float32)
    wholes, out = np.arange(9, dtype=np.int32) % 3, np.zeros((4, 9), np.float32)
    work(rows, wholes, out)
    expected = np.array([a * b + 1, np.maximum(a, b), np.where(wholes == 2, 0.5, b), np.log2(a)])
    expected[:, 8] = 0
    assert out.tolist() == expected.tolist()
