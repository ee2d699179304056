# SPDX-License-Identifier: MIT
# The test entries, the harness, and the module's suites. scripts/suites says what runs where.

CMOCKA_CFLAGS ?= $(shell pkg-config --cflags cmocka 2>/dev/null)
CMOCKA_LIBS ?= -lcmocka
TEST_FLAGS = -Itests/support $(CMOCKA_CFLAGS)

# Tests are most of the code, and take far longer to optimize than to run.
$(BUILD)/obj/tests/%: CXXFLAGS += $(QUICK_TO_COMPILE)

GUEST_ONLY := $(call objects,tests/support/guest_only.cpp)
HARNESS := $(filter-out $(GUEST_ONLY),$(call objects,$(wildcard tests/support/*.cpp)))
IOCTL_TESTS := $(call objects,$(wildcard tests/kmod/*.cpp))
IOCTL_GUEST_TESTS := $(call objects,$(wildcard tests/kmod/guest/*.cpp))
CARD_TESTS := $(call objects,$(wildcard tests/cards/*.cpp))

$(HARNESS) $(GUEST_ONLY) $(IOCTL_TESTS) $(IOCTL_GUEST_TESTS) $(CARD_TESTS): \
	LOCAL_FLAGS = $(TEST_FLAGS)

$(BUILD)/tests/ioctl: $(IOCTL_TESTS) $(HARNESS)
	$(call link,$(CMOCKA_LIBS))

$(BUILD)/tests/ioctl-guest: $(IOCTL_GUEST_TESTS) $(HARNESS) $(GUEST_ONLY)
	$(call link,$(CMOCKA_LIBS))

$(BUILD)/tests/cards: $(CARD_TESTS) $(HARNESS) $(GUEST_ONLY) $(LIBRARY)
	$(call link,$(GPUBUF_LIBS) $(CMOCKA_LIBS))

.PHONY: test test-gpu test-programs kmod-test-programs
test: ## Run the linters, the host suites and the guest suites; installs what they need
	BUILD=$(BUILD) scripts/run-tests

test-gpu: ## Run the CUDA suites on this machine's GPU; installs nothing
	BUILD=$(BUILD) scripts/run-tests gpu

# Other files add their suites to this.
test-programs: all

kmod-test-programs: $(addprefix $(BUILD)/tests/,ioctl ioctl-guest cards)
