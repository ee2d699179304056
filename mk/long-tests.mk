# SPDX-License-Identifier: MIT
# Gigabytes and aged machines: the slow tests, and the allocation benchmark.

LONG_TESTS := $(call objects,$(wildcard tests/long/*.cpp))

$(LONG_TESTS): LOCAL_FLAGS = $(TEST_FLAGS)

$(BUILD)/tests/long: $(LONG_TESTS) $(HARNESS) $(GUEST_ONLY) $(LIBRARY)
	$(call link,$(GPUBUF_LIBS) $(CMOCKA_LIBS))

$(BUILD)/gpubuf-bench-alloc: $(call objects,bench/alloc.cpp) $(LIBRARY)
	$(call link,$(GPUBUF_LIBS))

.PHONY: test-long bench-alloc
test-long: ## Run the slow suites: installing from a clone, sanitized commands, aged guests
	BUILD=$(BUILD) scripts/run-tests long

bench-alloc: ## Time large allocations beside transparent huge pages, in guests
bench-alloc: $(BUILD)/gpubuf-bench-alloc
	scripts/install-deps guest
	for series in 6.1 6.12; do for zeroing in 0 1; do \
		BUILD=$(BUILD) scripts/guest --kernel $$series --memory 8G \
			--append init_on_alloc=$$zeroing -- $< || exit; \
	done; done

kmod-test-programs: $(BUILD)/tests/long $(BUILD)/gpubuf-bench-alloc
