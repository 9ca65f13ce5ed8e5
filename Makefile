PYTHON ?= python3
BIN = .venv/bin
READY = .venv/.installed

.PHONY: test test-lowest lint demo test-upstream test-servers bench

test: $(READY)
	$(BIN)/pytest -q -n auto

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

demo: $(READY)
	$(BIN)/routing-graph demo

test-lowest: $(READY)
	$(BIN)/uv venv -q --clear -p $(BIN)/python .venv/lowest
	$(BIN)/uv pip install -q -p .venv/lowest/bin/python --resolution lowest-direct -e '.[dev]'
	.venv/lowest/bin/pytest -q -n auto

test-upstream: $(READY)
	tests/upstream/run

test-servers: $(READY)
	tests/servers/run

bench: $(READY)
	$(BIN)/python -m benchmarks

$(READY): pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	test -x $(BIN)/uv || $(BIN)/python -m pip install -q uv
	$(BIN)/uv pip install -q -p $(BIN)/python -e '.[dev]'
	touch $@
