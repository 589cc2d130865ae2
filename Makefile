PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/ready
CORE_READY := $(VENV)/core-ready
# A Node of its own comes first, where the machine has none that is new enough.
export PATH := $(abspath $(VENV))-node/bin:$(PATH)
STACKS := tests/stacks/environments

.PHONY: demo chat ts-chat fleet test test-quick test-package test-stacks lint lint-python lint-typescript format bench chaos fuzz reference docs docs-serve test-tutorials screenshots test-live constraints compiled typescript

demo: $(CORE_READY)
	@$(BIN)/lasthop demo

chat: $(READY)
	@$(BIN)/python examples/chat/app.py $(ARGS)

ts-chat: $(READY) typescript
	@$(BIN)/python examples/ai-sdk-chat/start.py $(ARGS)

fleet: $(READY)
	@$(BIN)/lasthop worker examples/fleet/fleet.py

# Three workers on two cores, since many tests wait for a process or a browser.
test: compiled typescript
	@sh tools/install-test-programs.sh
	$(BIN)/pytest -n 3 --dist worksteal $(ARGS)

test-quick: compiled
	$(BIN)/pytest -n 2 --dist worksteal --quick $(ARGS)

test-package: $(READY)
	$(BIN)/pytest -n 2 -m package tests/package $(ARGS)

test-tutorials: $(READY) node_modules/ready
	$(BIN)/pytest -n 2 -m from_scratch tests/project/test_tutorials.py $(ARGS)

test-stacks: test-stacks-shared test-stacks-crewai

# With uv, because pip takes many minutes for these.
test-stacks-%: compiled
	@$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python $(VENV)-$*
	@$(BIN)/uv pip install --quiet --python $(VENV)-$* --editable . -r $(STACKS)/$*.txt -c $(STACKS)/$*.pins
	@[ $* != shared ] || sh tools/install-temporal.sh $(VENV)-temporal
	PYTHONDONTWRITEBYTECODE= PATH="$(abspath $(VENV))-temporal/bin:$$PATH" \
		$(VENV)-$*/bin/pytest --confcutdir tests/stacks tests/stacks $(ARGS)

lint: lint-python lint-typescript

lint-python: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lint-typescript: typescript
	npm run --silent lint

format: $(READY) typescript
	$(BIN)/ruff check --fix-only --quiet .
	$(BIN)/ruff format --quiet .
	npm run --silent format

# In environments of their own, since Logfire and LiteLLM's proxy need older libraries than the tests use.
bench: compiled
	@$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python $(VENV)-bench
	@grep -v '^opentelemetry' constraints.txt > $(VENV)-bench/constraints.txt
	@$(BIN)/uv pip install --quiet --compile-bytecode --python $(VENV)-bench --editable '.[dev]' \
		-r benchmarks/peers.txt -c $(VENV)-bench/constraints.txt
	@$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python $(VENV)-litellm
	@$(BIN)/uv pip install --quiet --compile-bytecode --python $(VENV)-litellm 'litellm[proxy]==1.108.22'
	$(VENV)-bench/bin/python -m benchmarks $(ARGS)

chaos: compiled
	@sh tools/install-test-programs.sh
	$(BIN)/python -m tools.chaos $(ARGS)

fuzz: $(READY)
	FUZZ=$${FUZZ:-20000} $(BIN)/pytest -n 2 --timeout 0 tests/wire/test_fuzz.py tests/wire/test_incremental_reading.py \
		tests/gateway/test_fuzzed_requests.py $(ARGS)

reference: $(READY) node_modules/ready
	$(BIN)/python -m tools.reference

docs: $(READY)
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build

docs-serve: $(READY)
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs serve $(ARGS)

screenshots: $(READY)
	$(BIN)/python -m tools.screenshots $(ARGS)

test-live: $(READY)
	sh tools/live/prepare.sh .live
	$(BIN)/pytest -m live tests/live $(ARGS)

# As pip does for an installed package. Under PYTHONDONTWRITEBYTECODE, every new process would compile it again.
compiled: $(READY)
	@$(BIN)/python -m compileall -q src

typescript: node_modules/ready
	@[ ! -e $< ] || npm run --silent build

node_modules/ready: package.json clients/typescript/package.json examples/ai-sdk-chat/package.json
	@if sh tools/install-node.sh $(VENV)-node; then npm install --loglevel=error && touch $@; fi

# Moves every development dependency to its newest version.
constraints:
	rm -rf $(VENV)
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	$(BIN)/python -m pip list --format=freeze --exclude lasthop --exclude pip --exclude setuptools > constraints.txt
	for each in shared crewai; do \
		$(BIN)/uv pip compile --quiet --no-header --no-annotate pyproject.toml $(STACKS)/$$each.txt > $(STACKS)/$$each.pins; \
	done
	touch $(READY)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Lasthop needs Python 3.11 or later. Try: make PYTHON=python3.11")'
	@$(PYTHON) -m venv $(VENV)

$(CORE_READY): pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing Lasthop in $(VENV)."
	@$(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt --editable .
	@touch $@

$(READY): pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing the development dependencies in $(VENV); the first time takes a minute."
	@$(BIN)/python -m pip install --quiet --constraint constraints.txt uv
	@$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python -c constraints.txt --editable '.[dev]'
	@touch $@ $(CORE_READY)
