PYTHON ?= python3
BIN := .venv/bin
UV_VERSION := 0.14.0
COMPILE := $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate

.PHONY: demo test test-fast lint soak bench error-rates lock

demo: .venv/.runtime
	@$(BIN)/dethrone demo $(ARGS)

test: .venv/.dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

test-fast: .venv/.dev
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile --in-process -m "not simulation" $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

soak: .venv/.dev
	KILLS=50 $(BIN)/pytest --capture=no tests/production/test_kills.py tests/production/test_live_feeds.py

bench: .venv/.dev .venv/.bench .venv/particles
	$(BIN)/python -m benchmarks.kernels
	PYTHONPATH=.venv/particles $(BIN)/python -m benchmarks.particle_filter
	$(BIN)/python -m benchmarks.large_rounds
	$(BIN)/python -m benchmarks.auc
	$(BIN)/python -m benchmarks.polling
	$(BIN)/python -m benchmarks.trials
	$(BIN)/python -m benchmarks.front_page
	$(BIN)/python -m benchmarks.verdict_views
	$(BIN)/python -m benchmarks.long_reign
	$(BIN)/python -m benchmarks.fairness
	$(BIN)/python -m benchmarks.start_up

error-rates: .venv/.bench
	$(BIN)/python -m benchmarks.error_rates --plot docs/error-rates.svg
	$(BIN)/python -m benchmarks.sequential
	$(BIN)/python -m benchmarks.policy_error_rates
	$(BIN)/python -m benchmarks.metric_error_rates

lock: $(BIN)/uv
	$(COMPILE) pyproject.toml client/pyproject.toml --group dev -o requirements/dev.txt
	$(COMPILE) pyproject.toml client/pyproject.toml -c requirements/dev.txt -o requirements/runtime.txt
	$(COMPILE) pyproject.toml --group bench -c requirements/dev.txt -o requirements/bench.txt
	echo mlflow | $(COMPILE) - -o requirements/mlflow.txt

$(BIN)/uv:
	@$(PYTHON) -m venv .venv
	@$(BIN)/pip install --quiet uv==$(UV_VERSION)

.venv/.%: requirements/%.txt pyproject.toml client/pyproject.toml | $(BIN)/uv
	@$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python -r $< -e . -e client
	@touch $@

# Kept apart: it asks for an old numpy, and installs top-level folders named tests and docs.
.venv/particles: | $(BIN)/uv
	@$(BIN)/uv pip install --quiet --python $(BIN)/python --no-deps --target $@ particles==0.4 joblib
