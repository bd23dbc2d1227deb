PYTHON ?= python3
BIN := .venv/bin
BENCH := .venvs/bench
INSTALL := -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
# The examples are copied into the environment when the package is installed.
PACKAGE := pyproject.toml constraints.txt $(wildcard examples/*.json)
PARALLEL := $(BIN)/pytest -n 2 --dist loadfile
HEAVY := postgresql or console

.PHONY: run test test-all lint openapi bench constraints

run: .venv/.run  ## Serve with the demo models; ARGS="--port 9000" passes flags
	$(BIN)/decisor serve --demo $(ARGS)

test: .venv/.dev  ## The quick tests
	$(PARALLEL) -m "not slow" -k "not ($(HEAVY))" $(ARGS)

test-all: test  ## Those, then PostgreSQL, the console, and the tests that are marked slow
	$(PARALLEL) -m "not slow" -k "$(HEAVY)" $(ARGS)
	$(PARALLEL) -m slow $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

openapi: .venv/.run  ## Write openapi/ again
	$(BIN)/python -m decisor.api.openapi

bench: $(BENCH)/.installed  ## Measure, and write docs/benchmarks.md; ARGS names some suites
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BENCH)/bin/python -m benchmarks $(ARGS)

constraints: .venv/.dev  ## Pin the versions that are installed now
	$(BIN)/python -m pip freeze --exclude-editable > constraints.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Decisor needs Python 3.11 or newer. Name one: make PYTHON=python3.12 ...")'
	$(PYTHON) -m venv .venv

.venv/.run: $(PACKAGE) | $(BIN)/python
	@echo "Installing Decisor into .venv"
	$(BIN)/python $(INSTALL) --editable .
	@touch $@

.venv/.dev: $(PACKAGE) | $(BIN)/python
	$(BIN)/python $(INSTALL) --editable '.[dev]'
	@touch .venv/.run $@

$(BENCH)/.installed: $(PACKAGE) benchmarks/requirements.txt
	$(PYTHON) -m venv $(BENCH)
	$(BENCH)/bin/python $(INSTALL) --editable . --requirement benchmarks/requirements.txt
	@touch $@
