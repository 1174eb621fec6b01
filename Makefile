PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint peers

demo: .venv/.base
	$(BIN)/rescore demo

test: .venv/.dev
	$(BIN)/pytest

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# KenLM's own programs, for the benchmarks and the parity tests.
peers: $(BIN)/pip
	$(BIN)/python benchmarks/peers.py

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	sh recipes/install_kenlm.sh $(BIN)/python
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	sh recipes/install_kenlm.sh $(BIN)/python
	touch $@ .venv/.base
