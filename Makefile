PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
FLOORS ?= build/floors
DEVICE ?= cuda
VIEW := build/view
# Each worker gets half of the tests in order, so it shares fixtures, and takes the other's when it runs out.
PARALLEL := --numprocesses 2 --dist worksteal

.PHONY: install demo test test-slow test-floors check-gpu lint docs benchmark

install: $(VENV)/.installed

$(VENV)/.installed: setup.cfg constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev,trainers]'
	touch $@

demo: install
	$(BIN)/numeral-arith demo

test: install
	$(BIN)/pytest $(PARALLEL) -m 'not slow'

test-slow: install
	$(BIN)/pytest $(PARALLEL) -m slow

# The oldest version of each dependency that setup.cfg allows.
$(FLOORS)/.installed: setup.cfg
	$(PYTHON) -m venv $(FLOORS)
	sed -n 's/^    \([a-z0-9.-]*\)>=\([0-9.]*\).*/\1==\2/p' setup.cfg > $(FLOORS)/floors.txt
	$(FLOORS)/bin/pip install --quiet --constraint $(FLOORS)/floors.txt --editable '.[dev]'
	touch $@

test-floors: $(FLOORS)/.installed
	$(FLOORS)/bin/pytest $(PARALLEL) -m 'not slow or slow(floors=True)'

# It installs nothing, so that it needs no network and can test the libraries that a GPU machine came with.
check-gpu:
	$(or $(wildcard $(BIN)/python),$(PYTHON)) -m benchmarks.check_device $(DEVICE)

# mypy and import-linter cannot follow the package mapping in setup.cfg, so they get links in the installed layout.
lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf $(VIEW) && mkdir -p $(VIEW)/numeral_arith
	ln -s "$(CURDIR)"/src/numeral_arith/* $(VIEW)/numeral_arith/
	for part in analysis dataset_builder hub_cards metrics trainer_scripts; do ln -s "$(CURDIR)/$$part" $(VIEW)/numeral_arith/; done
	MYPYPATH=$(VIEW) $(BIN)/mypy -p numeral_arith -p benchmarks
	PYTHONPATH=$(VIEW) $(BIN)/lint-imports --no-cache

docs: install
	NO_MKDOCS_2_WARNING=1 DISABLE_MKDOCS_2_WARNING=true $(BIN)/mkdocs build
	test -d build/site/assets/stylesheets

benchmark: install
	$(BIN)/python -m benchmarks
