PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet
READY := $(VENV)/.ready
HARDWARE ?= $(shell nvidia-smi -L >/dev/null 2>&1 && echo gpu || echo cpu)

# torch goes in first: package metadata cannot ask for its CPU build.
ifneq ($(shell uname -s),Linux)
  # No FAISS: on macOS it crashes in a process that has loaded torch.
  INSTALL_TORCH := $(INSTALL) torch==2.13.0
  EXTRAS := chronos,dashboard,slurm
else ifeq ($(HARDWARE),gpu)
  # CUDA 13 needs driver 580 and compute capability 7.5. CUDA 12.6 serves older ones, but not 10.
  CUDA ?= $(shell nvidia-smi --query-gpu=driver_version,compute_cap --format=csv,noheader 2>/dev/null \
    | awk -F, '/^[0-9]/ { if ($$1 + 0 < 580 || $$2 + 0 < 7.5) old = 1; if ($$2 + 0 >= 10) new = 1 } \
      END { print !old ? "cu130" : new ? "cu128" : "cu126" }')
  # `===` does not take another build of that version for this one.
  TORCH_cu130 := torch===2.13.0
  TORCH_cu128 := torch==2.11.0+cu128 --index-url https://download.pytorch.org/whl/cu128
  TORCH_cu126 := torch==2.13.0+cu126 --index-url https://download.pytorch.org/whl/cu126
  INSTALL_TORCH = $(INSTALL) $(or $(TORCH_$(CUDA)),$(error CUDA must be cu130, cu128 or cu126))
  EXTRAS := chronos,dashboard,slurm,$(if $(filter x86_64,$(shell uname -m)),faiss-gpu,faiss-cpu)
else
  CPU_TORCH := torch==2.13.0+cpu
  INSTALL_TORCH := $(INSTALL) $(CPU_TORCH) 2>/dev/null \
    || $(INSTALL) $(CPU_TORCH) --index-url https://download.pytorch.org/whl/cpu
  EXTRAS := chronos,dashboard,slurm,faiss-cpu
endif

.PHONY: run test test-external bench gpu docs lint setup install torch

run: $(READY)
	$(BIN)/python -m experiments.run conf=quickstart

test: $(READY)
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 8 --dist loadfile

test-external: $(READY)
	$(INSTALL) --editable '.[peers]'
	$(BIN)/python -m pytest -m external --numprocesses 2 tests/pretrained

bench: $(READY)
	$(BIN)/python -m experiments.benchmarks $(ONLY)

gpu: $(READY)
	$(BIN)/python -m experiments.gpu

docs: $(READY)
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

setup: $(READY)

$(READY): pyproject.toml
	$(MAKE) --no-print-directory torch
	$(INSTALL) --editable '.[dev,docs,$(EXTRAS)]'
	touch $@

# A copy of the package without the tools for working on it, as the containers have.
install: torch
	$(INSTALL) '.[$(EXTRAS)]'

torch:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "tsrep needs Python 3.11 or newer. Name one with PYTHON=.")'
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(INSTALL_TORCH)
