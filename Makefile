PYTHON ?= python3
BIN := .venv/bin

.PHONY: quickstart test speed gpu

quickstart: .venv/installed
	$(BIN)/zoo fit --config node/digits/gcn

test: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 8

speed: .venv/installed .peers/dgl .peers/pykeen .peers/pyg-lib
	PYTHONPATH=.peers DGLBACKEND=pytorch $(BIN)/python -m benchmarks.speed $(CASES)

gpu: .venv/installed
	$(BIN)/pytest -m gpu --numprocesses auto --maxprocesses 8
	$(BIN)/python -m benchmarks.speed --gpu

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

# DGL pins an older torch, but its layers run beside ours.
.peers/dgl: | .venv/installed
	$(BIN)/pip install --quiet --no-deps --target .peers dgl==1.1.3

.peers/pykeen: | .venv/installed
	$(BIN)/pip install --quiet --no-deps --target .peers pykeen==1.11.1 class-resolver click-default-group \
		dataclasses-json docdata marshmallow more-click more-itertools pystow tabulate torch-max-mem \
		torch-ppr typing-inspect

# pyg-lib is built for one torch, so it gets an environment of its own.
.peers/pyg-lib:
	micromamba create --yes --quiet --prefix $(CURDIR)/$@ --channel conda-forge python=3.11 pyg-lib \
		pytorch_geometric 'pytorch=*=cpu*'
