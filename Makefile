BIN := .venv/bin
# uv finds the Python that .python-version names, or fetches it. Without a uv on the path, we keep one in .tools.
UV := $(or $(shell command -v uv),.tools/bin/uv)
OWN_UV := $(filter .tools/%,$(UV))
FIRST := tests/apps/test_first_use.py

.PHONY: demo test lint site test-windows test-arm gpu

demo: .venv/installed
	$(BIN)/python scripts/demo.py

test: .venv/installed-dev
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# The manual and the reference, as web pages that need no network: open site/index.html.
site: .venv/installed-dev
	$(BIN)/sphinx-build --quiet --fail-on-warning docs site

# These two emulate the other system. CONTRIBUTING.md says what they need.
test-windows: | $(OWN_UV)
	.ci/windows -m pytest -rs $(TESTS)

test-arm: | $(OWN_UV)
	.ci/arm -m pytest -rs $(or $(TESTS),tests/kernels tests/nn/test_fused.py $(FIRST)::test_train $(FIRST)::test_read)

# Needs an NVIDIA GPU, a CUDA build of PyTorch, and MNIST=<folder of IDX files> unless it can be downloaded.
gpu: .venv/installed-dev
	$(BIN)/python -m pytest -m cuda -rs
	$(BIN)/python benchmarks/gpu.py $(or $(MNIST),mnist)

# From another folder, since pyenv would refuse to start here while it lacks the version in .python-version.
.tools/bin/uv:
	cd / && python3 -m venv "$(CURDIR)/.tools" && "$(CURDIR)/.tools/bin/python" -m pip install --quiet uv \
	    || { echo "Could not install uv with python3. See https://docs.astral.sh/uv/, then run make again."; exit 1; }

.venv/pyvenv.cfg: .python-version | $(OWN_UV)
	"$(UV)" venv --quiet --clear --seed .venv \
	    || { echo "Install Python $$(cat $<) from https://www.python.org/downloads/, then run make again."; exit 1; }

.venv/installed: .venv/pyvenv.cfg pyproject.toml | $(OWN_UV)
	"$(UV)" pip install --quiet --python .venv --compile-bytecode --editable .
	touch $@

.venv/installed-dev: .venv/installed
	"$(UV)" pip install --quiet --python .venv --compile-bytecode --editable ".[dev]"
	touch $@
