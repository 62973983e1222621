# Everything is installed into .venv and the user's cache. Only Python 3.11+ and make are needed.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench generate clean

demo: .venv/installed
	$(BIN)/python -m tests.demo

test: lint
	$(BIN)/python -m tests.harness.binaries
	$(BIN)/pytest -q -n 2 --dist worksteal

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: .venv/installed
	$(BIN)/python -m tests.benchmarks $(ARGS)

# The files that are made from the code: the config's JSON Schemas, the chart's CRD and the README's picture.
generate: .venv/installed
	$(BIN)/python -m tests.generate

clean:
	rm -rf .venv build *.egg-info

.venv/installed: setup.cfg pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
