PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.ready
DEMO_MINUTES ?= 1
ifndef DEMO_DIR
DEMO_DIR := runs/demo-$(shell date +%Y%m%d-%H%M%S)
endif

.PHONY: demo test lint install

demo: $(READY)
	$(BIN)/oel train plr --minutes $(DEMO_MINUTES) --run-dir $(DEMO_DIR)
	$(BIN)/oel eval $(DEMO_DIR)
	$(BIN)/oel show $(DEMO_DIR) --count 12 --out $(DEMO_DIR)/levels.png
	$(BIN)/oel watch $(DEMO_DIR) --out $(DEMO_DIR)/agent.gif

test: $(READY)
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

install: $(READY)

# Torch goes first and alone, so that no other package's range picks a different build.
$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet torch==2.13.0
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
