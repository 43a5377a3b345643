import subprocess
import sys

NAME_THE_UNUSED = """
import gc, pkgutil, importlib
from numba.core.dispatcher import Dispatcher
from stream_topcat import categoriser, model, stream
from stream_topcat.local import kernels

for package in (model, categoriser, stream):
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        importlib.import_module(module.name)
kernels._use_model()
kernels._use_stream()
cached = [f for f in gc.get_objects() if issubclass(type(f), Dispatcher) and f.stats.cache_path]
assert len(cached) > 10
print(*sorted(f.py_func.__name__ for f in cached if not f.signatures))
"""


def test_compiling_ahead_reaches_every_kernel():
    """In a new process, since other tests have used kernels in this one.

    The paper's formula has two of its own.
    """
    result = subprocess.run([sys.executable, "-c", NAME_THE_UNUSED], capture_output=True, text=True)
    assert (result.returncode, result.stdout.split()) == (0, ["_score", "_teach"]), result.stderr
