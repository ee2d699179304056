# SPDX-License-Identifier: MIT
# The module under stress, fuzzing and injected failures, and every guest on a kernel with checkers.

STRESS_TESTS := $(call objects,$(wildcard tests/stress/*.cpp))

$(STRESS_TESTS): LOCAL_FLAGS = $(TEST_FLAGS)

$(BUILD)/tests/stress: $(STRESS_TESTS) $(HARNESS) $(GUEST_ONLY)
	$(call link,$(CMOCKA_LIBS))

.PHONY: test-debug
test-debug: ## Run the guest suites on a kernel with KASAN and lockdep, which it builds first
	BUILD=$(BUILD) scripts/run-tests debug

kmod-test-programs: $(BUILD)/tests/stress
