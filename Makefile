PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint gpu

demo: .venv/installed
	$(BIN)/glassnet train sample --out demo.safetensors --force
	$(BIN)/glassnet test demo.safetensors sample
	$(BIN)/glassnet report demo.safetensors sample --out demo.html --force

test: .venv/installed-dev
	$(BIN)/python -m pytest

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs an NVIDIA GPU, a CUDA build of PyTorch, and MNIST=<folder of IDX files> unless it can be downloaded.
gpu: .venv/installed-dev
	$(BIN)/python -m pytest -m cuda -rs
	$(BIN)/python benchmarks/gpu.py $(or $(MNIST),mnist)

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@
