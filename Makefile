# Each target does its own set-up. docs/testing.md describes them.
PYTHON ?= python3
VENV ?= .venv
TORCH ?= torch==2.13.0
WORKERS ?= auto

BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed
NATIVE_SOURCES = $(shell find csrc tests benchmarks -regex '.*\.\(cu\|cuh\|cpp\|h\)')

.PHONY: setup build test test-triton36 lint format bench results kernel-report traffic gpu-check \
  package-check clean

setup: build

# The extensions are left to `build`, which is incremental.
$(INSTALLED): pyproject.toml
	sh tools/system_packages.sh $(PYTHON)
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install '$(TORCH)'
	FASTSORT_NO_CUDA=1 $(BIN)/pip install --editable '.[dev]'
	touch $@

build: $(INSTALLED)
	$(BIN)/python tools/develop.py $(if $(JOBS),--jobs $(JOBS)) $(TARGETS)

test: build
	OMP_NUM_THREADS=1 $(BIN)/pytest -n $(WORKERS) --dist worksteal $(ARGS)

# The Triton that torch 2.11 brings.
test-triton36: $(INSTALLED)
	test -d build/triton36 || $(BIN)/pip install --no-deps --target build/triton36 'triton==3.6.*'
	PYTHONPATH=build/triton36 OMP_NUM_THREADS=1 $(BIN)/pytest -n $(WORKERS) -k triton $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	@$(BIN)/clang-format --dry-run --Werror $(NATIVE_SOURCES)
	$(BIN)/mypy

format: $(INSTALLED)
	$(BIN)/ruff check --select I --fix
	$(BIN)/ruff format
	@$(BIN)/clang-format -i $(NATIVE_SOURCES)

bench: $(INSTALLED)
	if nvidia-smi -L >/dev/null 2>&1; then $(BIN)/python tools/develop.py _cuda; fi
	$(BIN)/python -m fastsort.bench $(ARGS)

results: $(INSTALLED)
	$(BIN)/python benchmarks/publish.py

kernel-report: $(INSTALLED)
	$(BIN)/python tools/develop.py _cuda
	$(BIN)/python tools/kernel_report.py $(ARGS)

traffic: $(INSTALLED)
	$(BIN)/python tools/develop.py _emulator _emulator_checked
	PYTHONPATH=tests $(BIN)/python -m kernels.traffic_report

gpu-check:
	$(PYTHON) tools/gpu_check.py $(ARGS)

package-check: $(INSTALLED)
	$(BIN)/python tools/package_check.py $(ARGS)

clean:
	rm -rf build dist src/fastsort/*.so
