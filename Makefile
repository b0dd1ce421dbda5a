# `make serve` and `make test` install what they need into .venv, with plain python3 and pip.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: serve test lint format setup constraints

# Flags go in ARGS: make serve ARGS="--port 9000"
serve: .venv/has-service
	$(BIN)/glmserve serve $(ARGS)

test: setup
	$(BIN)/pytest $(ARGS)

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/deptry app alembic

format: setup
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

setup: .venv/has-tools

# Pins what is new in pyproject.toml. To move every pin as well: make constraints ARGS=--upgrade
constraints:
	$(BIN)/uv pip compile pyproject.toml --all-extras --quiet --no-annotate --no-header \
		--output-file constraints.txt $(ARGS)

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

.venv/has-service: pyproject.toml constraints.txt | .venv/pyvenv.cfg
	@echo "Installing glmserve into .venv"
	$(INSTALL) .
	@touch $@

.venv/has-tools: pyproject.toml constraints.txt | .venv/pyvenv.cfg
	@echo "Installing glmserve and its development tools into .venv"
	$(INSTALL) '.[dev,onnx]'
	@touch $@ .venv/has-service
