PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet
READY := $(VENV)/.ready

# torch goes in first: package metadata cannot ask for its CPU build.
ifneq ($(shell uname -s),Linux)
  # No FAISS: on macOS it crashes in a process that has loaded torch.
  INSTALL_TORCH := $(INSTALL) torch
  EXTRAS := dev
else ifeq ($(shell nvidia-smi -L >/dev/null 2>&1 && echo gpu),gpu)
  INSTALL_TORCH := $(INSTALL) torch
  EXTRAS := dev,$(if $(filter x86_64,$(shell uname -m)),faiss-gpu,faiss-cpu)
else
  CPU_TORCH := torch==2.13.0+cpu
  INSTALL_TORCH := $(INSTALL) $(CPU_TORCH) 2>/dev/null \
    || $(INSTALL) $(CPU_TORCH) --index-url https://download.pytorch.org/whl/cpu
  EXTRAS := dev,faiss-cpu
endif

.PHONY: run test bench lint setup torch

run: $(READY)
	$(BIN)/python -m experiments.run conf=quickstart

test: $(READY)
	$(BIN)/python -m pytest

bench: $(READY)
	$(BIN)/python -m experiments.benchmarks $(ONLY)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

setup: $(READY)

$(READY): pyproject.toml
	$(MAKE) --no-print-directory torch
	$(INSTALL) --editable '.[$(EXTRAS)]'
	touch $@

torch:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "tsrep needs Python 3.11 or newer. Name one with PYTHON=.")'
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(INSTALL_TORCH)
