PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready

.PHONY: demo chat fleet test lint format bench screenshots test-live constraints

demo: $(READY)
	@$(BIN)/lasthop demo

chat: $(READY)
	@$(BIN)/python examples/chat/app.py $(ARGS)

fleet: $(READY)
	@$(BIN)/lasthop worker examples/fleet/fleet.py

test: $(READY)
	@sh tools/install-test-programs.sh
	$(BIN)/pytest -n 2 --dist worksteal $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(READY)
	$(BIN)/ruff check --fix-only --quiet .
	$(BIN)/ruff format --quiet .

bench: $(READY)
	$(BIN)/python -m benchmarks $(ARGS)

screenshots: $(READY)
	$(BIN)/python -m tools.screenshots $(ARGS)

test-live: $(READY)
	sh tools/live/prepare.sh .live
	$(BIN)/pytest -m live tests/live $(ARGS)

# Moves every development dependency to its newest version.
constraints:
	rm -rf .venv
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	$(BIN)/python -m pip list --format=freeze --exclude lasthop --exclude pip --exclude setuptools > constraints.txt
	touch $(READY)

$(READY): pyproject.toml constraints.txt
	@echo "Setting up .venv; the first time takes a minute or two."
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Lasthop needs Python 3.11 or later. Try: make PYTHON=python3.11")'
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@
