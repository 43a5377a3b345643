"""Numba compilation, with a disk cache that notices a change in any file that holds kernels."""

import functools
import hashlib
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
import platformdirs
from numba.core import caching, event
from numba.core.runtime import rtsys

_compiler: Any = functools.partial(
    numba.njit, error_model="numpy", fastmath={"reassoc", "contract", "nsz", "arcp"}
)


@functools.cache
def _cache_dir(package: Path) -> str:
    # Numba checks only the file of the function that it caches, not the files of the functions that it calls.
    sources = (path.read_bytes() for path in [Path(__file__), *sorted(package.glob("*.py"))])
    digest = hashlib.sha256(b"".join(s for s in sources if b"import numba" in s or b"topcat.jit" in s))
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_path("stream-topcat") / "kernels"
    return str(Path(root, digest.hexdigest()[:16]))


class _Cache(caching.FunctionCache):
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba's own first imports its whole compiler, which takes 0.8 s and which cached code does not need.
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that Python calls. It may call steps of its own package only."""
    config: Any = numba.config
    default, config.CACHE_DIR = config.CACHE_DIR, _cache_dir(Path(function.__code__.co_filename).parent)
    try:
        compiled = _compiler(nogil=True)(function)
        compiled._cache = _Cache(function)
        return cast(F, compiled)
    finally:
        config.CACHE_DIR = default


def step[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that only kernels call. It counts no references, so it cannot allocate."""
    return cast(F, _compiler(_nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)(function))


def view[F: Callable[..., Any]](function: F) -> F:
    """Compile into its callers a function that returns a slice, which a step may not do."""
    return cast(F, _compiler(inline="always")(function))


class _FirstCompile(event.Listener):
    def __init__(self, announce: Callable[[], None]) -> None:
        self._announce: Callable[[], None] | None = announce

    def on_start(self, _: event.Event) -> None:
        announce, self._announce = self._announce, None
        if announce:
            announce()

    def on_end(self, _: event.Event) -> None:
        pass


def _announce() -> None:
    message = "Compiling kernels. This happens once and is then cached."
    if (structlog := sys.modules.get("structlog")) and structlog.is_configured():
        structlog.get_logger().info(message)
    else:
        print(message, file=sys.stderr)


event.register("numba:compile", _FirstCompile(_announce))
