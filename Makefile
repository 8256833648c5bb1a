PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-models lint

demo: .venv/.installed
	$(BIN)/tbx run

test: .venv/.dev-installed
	$(BIN)/pytest -n auto

test-models: .venv/.dev-installed
	$(BIN)/pip install --quiet -e ".[transformers]"
	$(BIN)/pytest -m models

lint: .venv/.dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet -e .
	touch $@

.venv/.dev-installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet -e ".[dev,ray]"
	touch $@ .venv/.installed
