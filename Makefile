WANTED := $(shell cat .python-version)
BIN := .venv/bin
PIP := pip install --quiet --quiet

version = $(shell $(1) -c 'import sys; print(*sys.version_info[:2], sep=".")' 2>/dev/null)
build = $(shell $(1) -c 'import sys; print(sys.base_prefix, sys.version)' 2>/dev/null)
suits = $(if $(filter $(WANTED),$(call version,$(1))),$(1))

ifndef PYTHON
CANDIDATES := python$(WANTED) python3 python $(shell uv python find --system $(WANTED) 2>/dev/null)
PYTHON := $(firstword $(foreach each,$(CANDIDATES),$(call suits,$(each))))
endif
BUILD := $(if $(PYTHON),$(call build,$(PYTHON)))

.PHONY: quickstart test speed gpu

quickstart: .venv/installed
	@$(BIN)/zoo fit --config node/digits/gcn

test: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 8
	OMP_NUM_THREADS=1 $(BIN)/pytest tests/devices --device sim --numprocesses auto --maxprocesses 8

speed: .venv/installed .peers/pykeen .peers/dgl/installed .peers/pyg-lib
	PYTHONPATH=.peers/pykeen $(BIN)/python -m benchmarks.speed $(CASES)

gpu: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/pytest tests/devices --device cuda --numprocesses auto --maxprocesses 8
	$(BIN)/python -m benchmarks.speed.gpu $(CASES)

# An environment that another interpreter made is made again.
ifneq ($(call build,$(BIN)/python),$(BUILD))
.PHONY: .venv/pyvenv.cfg
endif

.venv/pyvenv.cfg:
	$(if $(BUILD),,$(error No Python $(WANTED) was found. Install it from python.org or with \
	`uv python install $(WANTED)`, or name it with `make PYTHON=/path/to/python$(WANTED)`))
	@$(PYTHON) -m venv --clear .venv

.venv/installed: .venv/pyvenv.cfg pyproject.toml constraints.txt
	@$(BIN)/$(PIP) --constraint constraints.txt --editable '.[dev]'
	@touch $@

.peers/pykeen: .venv/pyvenv.cfg | .venv/installed
	rm -rf $@
	$(BIN)/$(PIP) --no-deps --target $@ pykeen==1.11.1 class-resolver click-default-group \
		dataclasses-json docdata marshmallow more-click more-itertools pystow tabulate torch-max-mem \
		torch-ppr typing-inspect

# DGL has no build for our Python, so it gets an environment of its own, with our torch.
.peers/dgl/installed: constraints.txt
	rm -rf $(@D)
	micromamba create --yes --quiet --prefix $(CURDIR)/$(@D) --channel conda-forge python=3.11 pip
	$(@D)/bin/$(PIP) dgl==1.1.3 packaging $(shell grep '^torch==' constraints.txt)
	touch $@

# pyg-lib is built for one torch, so it gets one too.
.peers/pyg-lib:
	micromamba create --yes --quiet --prefix $(CURDIR)/$@ --channel conda-forge python=3.11 pyg-lib \
		pytorch_geometric 'pytorch=*=cpu*'
