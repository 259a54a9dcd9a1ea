PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet
READY := $(VENV)/.ready
HARDWARE ?= $(shell nvidia-smi -L >/dev/null 2>&1 && echo gpu || echo cpu)

# torch goes in first: package metadata cannot ask for its CPU build.
ifneq ($(shell uname -s),Linux)
  # No FAISS: on macOS it crashes in a process that has loaded torch.
  INSTALL_TORCH := $(INSTALL) torch
  EXTRAS := dashboard,slurm
else ifeq ($(HARDWARE),gpu)
  INSTALL_TORCH := $(INSTALL) torch
  EXTRAS := dashboard,slurm,$(if $(filter x86_64,$(shell uname -m)),faiss-gpu,faiss-cpu)
else
  CPU_TORCH := torch==2.13.0+cpu
  INSTALL_TORCH := $(INSTALL) $(CPU_TORCH) 2>/dev/null \
    || $(INSTALL) $(CPU_TORCH) --index-url https://download.pytorch.org/whl/cpu
  EXTRAS := dashboard,slurm,faiss-cpu
endif

.PHONY: run test bench lint setup install torch

run: $(READY)
	$(BIN)/python -m experiments.run conf=quickstart

test: $(READY)
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 8 --dist loadfile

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
	$(INSTALL) --editable '.[dev,$(EXTRAS)]'
	touch $@

# A copy of the package without the tools for working on it, as the containers have.
install: torch
	$(INSTALL) '.[$(EXTRAS)]'

torch:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "tsrep needs Python 3.11 or newer. Name one with PYTHON=.")'
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(INSTALL_TORCH)
