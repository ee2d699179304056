# SPDX-License-Identifier: MIT
# The test entries, the harness, and the module's suites. scripts/suites says what runs where.

CMOCKA_CFLAGS ?= $(shell pkg-config --cflags cmocka 2>/dev/null)
CMOCKA_LIBS ?= -lcmocka
TEST_FLAGS = -Itests/support $(CMOCKA_CFLAGS)

HARNESS := $(call objects,tests/support/harness.cpp)
KMOD_SUPPORT := $(call objects,$(wildcard tests/kmod/support/*.cpp))
IOCTL_TESTS := $(call objects,$(wildcard tests/kmod/*.cpp))
IOCTL_GUEST_TESTS := $(call objects,$(wildcard tests/kmod/guest/*.cpp))

$(HARNESS) $(KMOD_SUPPORT) $(IOCTL_TESTS) $(IOCTL_GUEST_TESTS): LOCAL_FLAGS = $(TEST_FLAGS)

$(BUILD)/tests/ioctl: $(IOCTL_TESTS) $(KMOD_SUPPORT) $(HARNESS)
	$(call link,$(CMOCKA_LIBS))

$(BUILD)/tests/ioctl-guest: $(IOCTL_GUEST_TESTS) $(KMOD_SUPPORT) $(HARNESS)
	$(call link,$(CMOCKA_LIBS))

.PHONY: test test-gpu test-programs kmod-test-programs
test: ## Run the linters, the host suites and the guest suites; installs what they need
	BUILD=$(BUILD) scripts/run-tests

test-gpu: ## Run the CUDA suites on this machine's GPU; installs nothing
	BUILD=$(BUILD) scripts/run-tests gpu

# Other files add their suites to this.
test-programs: all

kmod-test-programs: $(BUILD)/tests/ioctl $(BUILD)/tests/ioctl-guest
