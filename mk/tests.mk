# SPDX-License-Identifier: MIT
# The test entries. scripts/suites says what runs where, and docs/testing.md what each needs.

RUN_TESTS := BUILD=$(BUILD) scripts/run-tests
FUZZ_SECONDS ?= 300

.PHONY: check test test-gpu test-long test-debug test-debug-long test-arm64 test-kernels test-fuzz coverage
check: ## Run the host suites, or those in SUITE, and build only what they need
	$(RUN_TESTS) $(or $(addprefix host:,$(SUITE)),host)

test: ## Run the linters, the host suites and a guest on Linux 6.12; installs what they need
	$(RUN_TESTS)

test-gpu: ## Run the CUDA suites on this machine's GPU; installs nothing
	$(RUN_TESTS) gpu

test-long: ## Run the slow suites: installing from a clone, sanitized commands, aged guests
	$(RUN_TESTS) installs sanitizers long

test-debug: ## Run the module's suites on a kernel with KASAN and lockdep, which it builds first
	$(RUN_TESTS) debug

test-debug-long: ## Run the usual and the long guests on that kernel, with longer racing and fuzzing
	$(RUN_TESTS) debug-long

test-arm64: ## Cross-build for Arm, and run the suites in guests with 4 and 16 KiB pages
	$(RUN_TESTS) arm64-rest arm64

test-kernels: ## Run the guest suites on Linux 5.10 to Debian's newest, PREEMPT_RT, and 64 KiB pages
	BUILD=$(BUILD) scripts/test-kernels

test-fuzz: ## Run each fuzzer for five minutes, or for FUZZ_SECONDS
	scripts/install-deps build test sanitizers
	+$(call asan,fuzzers)
	BUILD=$(BUILD) FUZZ_SECONDS=$(FUZZ_SECONDS) $(VENV)/bin/python -m pytest -s tests/fuzz

coverage: ## Print the library's line coverage, from the host suites and one guest
	BUILD=$(BUILD) scripts/coverage
