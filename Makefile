# SPDX-License-Identifier: MIT
# The entry for people. CMakeLists.txt defines what is built, and kmod/Kbuild the module.

BUILD ?= build
.DEFAULT_GOAL := all
.DELETE_ON_ERROR:

ifndef V
MAKEFLAGS += --silent --no-print-directory
endif

VENV = $(shell bash -c '. scripts/lib/common.sh && echo "$$venv"')

include mk/kmod.mk
include mk/install.mk
include mk/variants.mk
include mk/lint.mk
include mk/tests.mk
include mk/cmake.mk

.PHONY: all examples wheel docs ptx demo bench bench-python bench-cpu bench-genicam bench-record bench-network bench-alloc clean help
all: ## Build the library and the programs (the default)
examples: ## Build the short examples into build/examples
all examples: configured
	$(call cmake_build,$@)

wheel: ## Build the Python wheel into build/python/dist
wheel: python-package
	@echo "  WHEEL $(BUILD)/python/dist"
	rm -rf $(BUILD)/python/dist
	$(PYTHON) -m pip --quiet --disable-pip-version-check wheel \
		--no-build-isolation --no-deps --wheel-dir $(BUILD)/python/dist . \
		--config-settings build-dir=$(abspath $(BUILD))/python/{wheel_tag} \
		--config-settings cmake.define.GPUBUF_WERROR=$(WERROR)

docs: ## Build the manual as a site, in build/docs/html; installs what that needs
	scripts/install-deps build docs
	+$(MAKE) python-package
	BUILD=$(BUILD) scripts/make-docs

ptx: ## Compile the converter's kernel again after changing it; needs Clang
	scripts/make-ptx

demo: ## Run the grabber here, and on the real module in a guest
	+BUILD=$(BUILD) scripts/demo

bench: ## Measure gpubuf beside the alternatives; needs nvcc
bench: configured
	$(if $(NVCC),,$(error gpubuf-bench needs the CUDA toolkit: put nvcc on PATH))
	$(call cmake_build,gpubuf-bench)
	$(BUILD)/gpubuf-bench $(BENCH_ARGS)

bench-python: ## Measure the Python binding beside PyTorch and CuPy; needs both, and a GPU
bench-python: python-package
	PYTHONPATH=$(BUILD)/python/site python3 bench/python_peers.py $(BENCH_ARGS)

bench-cpu: ## Measure the converter on the CPU beside OpenCV; installs that
	scripts/install-deps build test
	+$(MAKE) python-package
	PYTHONPATH=$(BUILD)/python/site $(VENV)/bin/python bench/python_cpu.py $(BENCH_ARGS)

bench-genicam: ## Measure a GigE Vision camera's CPU time beside bare Aravis, on its fake camera
	scripts/install-deps build test
	+$(MAKE) $(BUILD)/gpubuf-bench-genicam
	unshare --user --map-root-user --net --pid --fork --kill-child sh -c 'ip link set lo up; \
		arv-fake-gv-camera-0.8 -i 127.0.0.1 & sleep 1; $$0 127.0.0.1' $(BUILD)/gpubuf-bench-genicam

bench-record: ## Measure recording and GStreamer beside fio, mcap and shmsink; installs those
	scripts/install-deps build test extended
	+$(MAKE) all python-package
	BUILD=$(BUILD) PYTHONPATH=$(BUILD)/python/site $(VENV)/bin/python bench/recording.py $(BENCH_ARGS)

bench-network: ## Measure gpubuf send beside iperf3, over loopback; installs that
	scripts/install-deps build test extended
	+$(MAKE) all python-package
	BUILD=$(BUILD) PYTHONPATH=$(BUILD)/python/site unshare --user --map-root-user --net \
		sh -c 'ip link set lo up && $$0 bench/network.py' $(VENV)/bin/python

bench-alloc: ## Time large allocations beside transparent huge pages, in guests
bench-alloc: configured
	$(call cmake_build,gpubuf-bench-alloc)
	scripts/install-deps guest
	for series in 6.1 6.12; do for zeroing in 0 1; do \
		BUILD=$(BUILD) scripts/guest --kernel $$series --memory 8G \
			--append init_on_alloc=$$zeroing -- sh -c '$$0 && rmmod gpubuf && \
			insmod $$GUEST_MODULES/kmod/gpubuf.ko reserve=1G && $$0' $(BUILD)/gpubuf-bench-alloc || exit; \
	done; done

clean: ## Remove the build folder
	rm -rf $(BUILD)

help: ## List these targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile mk/*.mk | sort | expand -t 14
