PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo storefront serve test lint typings

demo: $(VENV)/.installed
	$(BIN)/linbai demo

storefront: $(VENV)/.installed
	$(BIN)/python examples/storefront/run.py

serve: $(VENV)/.installed
	$(BIN)/linbai serve

test: $(VENV)/.installed-dev tests/node_modules/.installed
	@$(BIN)/python -m compileall -q backend linbai  # tests start hundreds of processes
	$(BIN)/pytest -n 2

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

typings: tests/node_modules/.installed
	tests/node_modules/.bin/tsc --project backend/web/browser

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(None if sys.version_info >= (3, 11) else "LinBAI needs Python 3.11 or later: try make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	@echo "Installing into $(VENV), which takes a minute or two"
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/python
	@echo "Installing into $(VENV), which takes a minute or two"
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	@touch $@ $(VENV)/.installed

# Without npm, the tests that need these packages are skipped.
tests/node_modules/.installed: tests/package.json
	if command -v npm >/dev/null; then \
		cd tests && npm install --no-package-lock --ignore-scripts --no-audit --no-fund && touch ../$@; \
	fi
