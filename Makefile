# Every target does its own set-up in .venv, on the Python that .python-version names.
# It is found on the PATH or fetched, unless PYTHON names it.
# Pass arguments with ARGS, as in `make demo ARGS=--keep-running` or `make test ARGS=tests/categoriser`.

VENV ?= .venv
BIN = $(VENV)/bin
ONE_THREAD = OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
KERNEL_TESTS = tests/replica/test_kernels.py tests/replica/test_offer_cache.py $(addprefix tests/categoriser/test_,evidence.py laws.py rules.py)

# uv installs no bytecode. Without it, every process would spend two seconds compiling Numba's source.
unexport PYTHONDONTWRITEBYTECODE

# uv is many times faster, but only pip reads pip.conf, which may name the one index that can be reached.
WANTED = --constraint constraints.txt --editable '.[$(EXTRAS)]'
INSTALL = $(BIN)/uv pip install --python $(BIN)/python --quiet --compile-bytecode $(WANTED) || $(BIN)/python -m pip install $(WANTED)

.PHONY: demo test test-kernels interop lint docs benchmarks set-up kafka kernels browser clean

demo: $(VENV)/.local
	@$(BIN)/stream-topcat demo $(ARGS)

# Most tests wait for Kafka or a browser, so three workers suit even two cores.
test:
	@$(MAKE) --no-print-directory --jobs set-up
	$(ONE_THREAD) $(BIN)/pytest --numprocesses 3 --dist loadgroup $(ARGS)

# Kernels check no bounds, and those on a single offer's path no types. This runs their tests with both checks.
test-kernels: $(VENV)/.dev
	NUMBA_BOUNDSCHECK=1 NUMBA_OPT=1 $(ONE_THREAD) $(BIN)/pytest $(KERNEL_TESTS) $(ARGS)

interop: set-up
	$(ONE_THREAD) $(BIN)/pytest -m slow $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo --no-cache

docs: $(VENV)/.dev
	$(BIN)/python -m tests.docs.reference

benchmarks: $(VENV)/.dev
	$(BIN)/python -m benchmarks $(ARGS)

set-up: kafka kernels browser

kafka: $(VENV)/.dev
	@$(BIN)/python -c 'from stream_topcat.local.jars import java_command; java_command()'

# Otherwise each test worker, and each replica that it starts, would compile them at once.
kernels: $(VENV)/.dev
	@$(BIN)/python -m compileall -q stream_topcat
	@$(ONE_THREAD) $(BIN)/python -m stream_topcat.local.kernels

browser: $(VENV)/.dev
	@sh tests/support/install-browser.sh $(BIN)/python

clean:
	rm -rf $(VENV) .mypy_cache .pytest_cache .ruff_cache .hypothesis dist

$(VENV)/.created: .python-version
	@sh scripts/create-venv.sh '$(VENV)' '$(PYTHON)'
	@touch $@

$(VENV)/.local: EXTRAS = local
$(VENV)/.dev: EXTRAS = local,baselines,dev
$(VENV)/.local $(VENV)/.dev: pyproject.toml constraints.txt $(VENV)/.created
	@$(INSTALL)
	@touch $@
