PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
DEMO_MINUTES ?= 2
ifndef DEMO_DIR
DEMO_DIR := runs/demo-$(shell date +%Y%m%d-%H%M%S)
endif
# Most installed modules are never imported. Python compiles those that are, unless it is told not to keep the result.
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt $(if $(PYTHONDONTWRITEBYTECODE),,--no-compile)

QUICK_TESTS := tests/maze tests/sokoban tests/curricula tests/test_level_files.py
PLATFORMS := x86_64-manylinux_2_28 aarch64-manylinux_2_28 aarch64-apple-darwin x86_64-pc-windows-msvc
RESOLVE := uv pip compile pyproject.toml --extra dev --quiet --no-annotate

.PHONY: demo test quick lint site install pins wheels floors

demo: $(VENV)/.has-train
	$(BIN)/oel train plr --minutes $(DEMO_MINUTES) --run-dir $(DEMO_DIR)
	$(BIN)/oel eval $(DEMO_DIR)
	$(BIN)/oel show $(DEMO_DIR) --count 12 --out $(DEMO_DIR)/levels.png
	$(BIN)/oel watch $(DEMO_DIR) --out $(DEMO_DIR)/agent.gif

test: install
	$(BIN)/pytest --numprocesses 2 --dist worksteal

quick: install
	$(BIN)/pytest --numprocesses 2 --dist worksteal $(QUICK_TESTS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

site: install
	$(BIN)/mkdocs build --strict

install: $(VENV)/.has-dev

# The next three need uv. `pins` keeps every pin that pyproject.toml still allows.
pins:
	$(RESOLVE) --universal --python-version 3.11 --output-file constraints.txt --custom-compile-command 'make pins'

# The old gym, which Griddly asks for and we never import, has no wheel, but is pure Python.
wheels:
	for platform in $(PLATFORMS); do for python in 3.11 3.12 3.13; do \
		MACOSX_DEPLOYMENT_TARGET=14.0 $(RESOLVE) --constraints constraints.txt --only-binary :all: --no-binary gym \
			--python-platform $$platform --python-version $$python >/dev/null || exit; \
		echo "$$platform, Python $$python: resolves to wheels"; \
	done; done

# The tests on the oldest versions that pyproject.toml allows. Other libraries and torch's Muon need newer ones.
floors:
	uv venv --clear --python 3.11 .venv-floors
	uv pip install --python .venv-floors --resolution lowest-direct --requirements pyproject.toml --extra all
	uv pip install --python .venv-floors --editable . hypothesis psutil pytest pytest-xdist setuptools
	.venv-floors/bin/pytest --numprocesses 2 --dist worksteal -k 'not muon'

# Installs one extra. Torch goes first and alone, so that no other package's range picks a different build.
$(VENV)/.has-%: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) torch==2.13.0
	$(INSTALL) --editable '.[$*]'
	touch $@
