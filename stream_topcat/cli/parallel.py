"""`map` on every core, for work that needs a large object which is already in memory."""

import itertools
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from typing import Any

from stream_topcat.errors import TopcatError

_ALONE = 2
"""So many items are done before any worker starts. They load what the workers then share."""
_work: Callable[[Any], Any]


def map_in_order[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], jobs: int
) -> Generator[Result]:
    """Workers are forks, so `work` is never copied. Each has at most two items at a time.

    If `items` fails, the results of those before come first.
    """
    items = iter(items)
    yield from map(work, itertools.islice(items, _ALONE) if jobs > 1 else items)
    pending: deque[Future[Result]] = deque()
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("fork"), _start_worker, (work,)) as pool:
        try:
            for item in items:
                pending.append(pool.submit(_do, item))
                if len(pending) >= 2 * jobs:
                    yield pending.popleft().result()
            yield from map(Future.result, pending)
        except BrokenExecutor:
            raise TopcatError("a worker was killed, perhaps for lack of memory; try fewer --jobs") from None
        except TopcatError:
            yield from map(Future.result, pending)
            raise


def _start_worker(work: Callable[[Any], Any]) -> None:
    global _work
    _work = work
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _do(item: Any) -> Any:
    return _work(item)
