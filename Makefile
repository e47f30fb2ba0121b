PYTHON ?= python3
BIN := .venv/bin

.PHONY: quickstart test speed

quickstart: .venv/installed
	$(BIN)/zoo fit --config node/digits/gcn

test: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest

speed: .venv/installed .peers/dgl
	PYTHONPATH=.peers DGLBACKEND=pytorch $(BIN)/python -m benchmarks.speed $(CASES)

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

# DGL pins an older torch, but its layers run beside ours.
.peers/dgl: | .venv/installed
	$(BIN)/pip install --quiet --no-deps --target .peers dgl==1.1.3
