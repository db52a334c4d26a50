VENV ?= .venv
BIN := $(abspath $(VENV))/bin
JOBS ?= $(shell nproc)

.PHONY: build
build:
	mkdir -p build
	test -f build/dev/build.ninja || PATH=$(BIN):$$PATH cmake -S . -B build/dev -G Ninja \
	  -DFASTSORT_DEVELOPMENT=ON -DFASTSORT_CUDA_ARCHITECTURES=90-real -DPython_EXECUTABLE=$(BIN)/python
	flock build/lock $(BIN)/ninja -C build/dev -j $(JOBS) $(TARGETS)
