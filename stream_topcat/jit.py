"""Numba compilation. Every use of Numba's private names is in this file, which is why Numba has an upper
bound.

A *kernel* is compiled code that Python calls, and a *subroutine* is compiled code that only kernels call.
Neither counts references, so neither can allocate: callers pass in the arrays to fill.
"""

import functools
import hashlib
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
import platformdirs
from llvmlite import ir
from numba.core import caching, cgutils, event
from numba.core.runtime import rtsys
from numba.extending import intrinsic

_compiler: Any = functools.partial(
    numba.njit, error_model="numpy", fastmath={"reassoc", "contract", "nsz", "arcp"}
)
_config: Any = numba.config
_IMPORT = re.compile(r"^(?:from ([\w.]+) import (\([^)]*\)|.*)|import ([\w.]+))", re.MULTILINE)
_unwritable: list[Path] = []


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that Python calls, and cache it on disk."""
    compiled = _compiler(nogil=True, _nrt=False, no_cfunc_wrapper=True)(function)
    if _cache_folder(function.__module__):
        compiled._cache = _QuickCache(function)
    return cast(F, compiled)


def hot_kernel[F: Callable[..., Any]](function: F) -> F:
    """A kernel on the path of a single offer, where checking its arguments' types would cost more than its
    work.

    Every call must have the types of the first. With bounds checks on, as in CI, that is checked too.
    """
    compiled: Any = kernel(function)
    entry = None

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal entry
        if entry is None:
            found = compiled.compile(tuple(map(numba.typeof, arguments)))
            compiled.disable_compile()
            entry = compiled if _config.BOUNDSCHECK else found
        return entry(*arguments)

    return cast(F, call)


def subroutine[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that only kernels call.

    It is copied into its callers, as a call would pass each array of a tuple as seven or more words.
    """
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": not _config.BOUNDSCHECK}
    return cast(F, _compiler(_nrt=False, **options)(function))


def inlined[F: Callable[..., Any]](function: F) -> F:
    """Compile into its callers a function that returns a slice, which a subroutine may not do."""
    return cast(F, _compiler(inline="always")(function))


def uncompiled[F: Callable[..., Any]](function: F) -> F:
    """The Python function behind a subroutine, for a formula that NumPy code shares with kernels."""
    return cast(Any, function).py_func


@intrinsic
def _prefetch(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        declared = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t] + [cgutils.int32_t] * 3)
        function = cgutils.get_or_insert_function(builder.module, declared, "llvm.prefetch.p0")
        builder.call(function, [address, *map(cgutils.int32_t, (0, 3, 1))])  # read, keep, data
        return context.get_dummy_value()

    return numba.types.void(array, numba.types.intp), generate


prefetch: Any = _prefetch
"""`prefetch(array, index)` starts loading that element, so that several cache misses overlap."""


@intrinsic
def _keep_rolled(_: Any) -> Any:
    def generate(context: Any, builder: Any, *_: Any) -> Any:
        builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True)
        return context.get_dummy_value()

    return numba.types.void(), generate


keep_rolled: Any = _keep_rolled
"""Call it in a short loop of unforeseeable length. Unrolled, the loop would end in several wrong guesses."""


class _Locator(caching._CacheLocator):
    """The folder's name covers the source, so every copy of that source shares it."""

    def __init__(self, function: Any, file: str) -> None:
        self._function, self._py_file = function, file

    @classmethod
    def from_function(cls, py_func: Any, py_file: str) -> _Locator:
        return cls(py_func, py_file)

    def get_cache_path(self) -> str:
        return str(_cache_folder(self._function.__module__))

    def get_source_stamp(self) -> int:
        return 0

    def get_disambiguator(self) -> str:
        return str(self._function.__code__.co_firstlineno)


class _Stored(caching.CompileResultCacheImpl):
    _locator_classes = (_Locator,)  # type: ignore[assignment]


class _QuickCache(caching.FunctionCache):
    _impl_class = _Stored

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba's own first imports its whole compiler, which takes 0.8 s and which cached code does not need.
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


@functools.cache
def _cache_folder(module: str) -> Path | None:
    """Named after all that the module's kernels can depend on. None if it cannot be written.

    Numba itself checks only a kernel's own file, although it compiles in what the kernel calls and every
    constant that it reads. Given a read-only folder, it would fall back to one that lacks this key.
    """
    package = module.partition(".")[0]
    root = Path(sys.modules[package].__file__ or "").parents[1]
    files, unread = set[Path](), [*_files(root, module), Path(__file__)]
    while unread:
        if (file := unread.pop()) not in files:
            files.add(file)
            unread += _read(file, root, package)[1]
    digest = hashlib.sha256(f"{np.__version__} {_config.BOUNDSCHECK}".encode())
    digest.update(b"".join(sorted(_read(file, root, package)[0] for file in files)))
    cache = Path(
        os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_path("stream-topcat") / "kernels"
    )
    folder = cache / digest.hexdigest()[:16]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        _unwritable.append(cache)
        return None
    return folder


@functools.cache
def _read(file: Path, root: Path, package: str) -> tuple[bytes, list[Path]]:
    """A file's hash, and the package's files that it imports at its top level."""
    source, modules = file.read_bytes(), []
    for parent, names, module in _IMPORT.findall(source.decode()):
        if (parent or module).partition(".")[0] == package:
            submodules = (
                re.findall(r"\b[a-z_]+\b", names) if root.joinpath(*parent.split(".")).is_dir() else []
            )
            modules += [parent or module, *(f"{parent}.{name}" for name in submodules)]
    return hashlib.sha256(source).digest(), [found for name in modules for found in _files(root, name)]


def _files(root: Path, module: str) -> Iterator[Path]:
    stem = root.joinpath(*module.split("."))
    return filter(Path.is_file, (stem.with_suffix(".py"), stem / "__init__.py"))


class _FirstCompile(event.Listener):
    """Says why the program is about to be silent for a while."""

    _said = False

    def on_start(self, _: event.Event) -> None:
        if self._said:
            return
        self._said, message = True, "Compiling kernels. This happens once and is then cached."
        if _unwritable:
            message = (
                f"Compiling kernels in memory, as {_unwritable[0]} cannot be written. "
                "Set NUMBA_CACHE_DIR to a folder that can, and this happens only once."
            )
        if (structlog := sys.modules.get("structlog")) and structlog.is_configured():
            structlog.get_logger().info(message)
        else:
            print(message, file=sys.stderr)

    def on_end(self, _: event.Event) -> None:
        pass


event.register("numba:compile", _FirstCompile())
