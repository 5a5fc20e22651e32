PYTHON ?= python3
VENV ?= .venv
PEERS ?= .venv-peers
FRAMEWORKS ?= .venv-frameworks
BIN := $(VENV)/bin
STARTER := $(VENV)/.starter
RUNNABLE := $(VENV)/.runnable
INSTALLED := $(VENV)/.installed
PIP := $(BIN)/pip install --quiet --disable-pip-version-check

# All that the starter suite needs.
STARTER_MODEL = $(shell sed -n 's|^model: local/||p' agents/desk/agent.yaml)
STARTER_PACKAGES := chardet docstring-parser filelock huggingface-hub mistralrs numpy psutil \
	pydantic python-dotenv pyyaml regex rich scipy typer

.PHONY: run starter-model starter-packages test frameworks soak fuzz bench lint format reference install lock

run: $(if $(ARGS),$(RUNNABLE),$(STARTER))
	@echo "To use the evals command yourself: source $(BIN)/activate && pip install -e ."
	@PYTHONDONTWRITEBYTECODE= $(BIN)/evals run $(ARGS)

# Many tests wait for a server or a timeout, so two cores keep three workers busy.
test: $(INSTALLED)
	$(BIN)/pytest -q -n 3 --dist worksteal $(ARGS)

# Agents on real frameworks, which get an environment of their own, and every driver on Ray.
# Needs Node.js.
frameworks: $(INSTALLED) $(FRAMEWORKS)/.installed
	EVALS_FRAMEWORKS=$(FRAMEWORKS) $(BIN)/pytest -q tests/drivers/frameworks.py \
		tests/gating/frameworks.py $(ARGS)

$(FRAMEWORKS)/.installed: tests/drivers/clients/requirements.txt
	$(PYTHON) -m venv $(FRAMEWORKS)
	$(FRAMEWORKS)/bin/pip install --quiet --disable-pip-version-check -r $<
	npm install --silent --no-audit --no-fund --no-update-notifier --prefix $(FRAMEWORKS) \
		ai@6.0.347 @ai-sdk/openai@3.0.141 @ai-sdk/anthropic@3.0.146 zod@4.6.7
	@touch $@

# Kills the harness at seeded points, and compares what it then stores with an undisturbed run.
soak: $(INSTALLED)
	$(BIN)/python -m tests.soak $(ARGS)

# Feeds mutated input to the parsers of streams and of calls written as text.
fuzz: $(INSTALLED)
	$(BIN)/python -m tests.fuzz $(ARGS)

# ARGS picks parts: floor, first-run, peers, gateway, scale, sizes, viewer, ray.
# The peers get an environment of their own.
bench: $(INSTALLED) $(if $(filter peers,$(or $(ARGS),peers)),$(PEERS)/.installed)
	$(BIN)/python -m tests.benchmarks $(PEERS)/bin/python $(ARGS)

$(PEERS)/.installed: tests/benchmarks/peers.txt
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/pip install --quiet --disable-pip-version-check -r $<
	@touch $@

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(INSTALLED)
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

reference: $(INSTALLED)
	$(BIN)/python -m tests.support.reference

install: $(INSTALLED)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(STARTER): requirements.lock pyproject.toml | $(BIN)/pip
	@echo "Installing what the starter suite needs."
	@$(PIP) --no-compile -c requirements.lock huggingface-hub
	@$(MAKE) --no-print-directory -j2 starter-model starter-packages
	@touch $@

starter-model:
	@$(BIN)/python -m evals.models.hub $(STARTER_MODEL)

# The lock's lines say on which platforms a package exists.
starter-packages:
	@grep $(STARTER_PACKAGES:%=-e ^%==) requirements.lock > $(VENV)/starter.txt
	@$(PIP) --no-compile -c requirements.lock -r $(VENV)/starter.txt hatchling editables
	@$(PIP) --no-deps --no-build-isolation -e .

$(RUNNABLE): requirements.lock pyproject.toml | $(BIN)/pip
	$(PIP) -c requirements.lock hatchling editables
	$(PIP) -c requirements.lock --no-build-isolation -e .
	@touch $@

# The extras and the tools for development.
$(INSTALLED): $(RUNNABLE)
	$(PIP) --no-deps -r requirements.lock
	@touch $@

# Needs uv. Keeps the pins that still fit; `make lock ARGS=--upgrade` renews them.
lock:
	uv pip compile --quiet --universal --python-version 3.11 --all-extras --no-header \
		--no-annotate pyproject.toml -o requirements.lock $(ARGS)
