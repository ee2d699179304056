# SPDX-License-Identifier: MIT
# The test entries, the harness, and the module's suites. scripts/suites says what runs where.

CMOCKA_CFLAGS ?= $(shell pkg-config --cflags cmocka 2>/dev/null)
CMOCKA_LIBS ?= -lcmocka
TEST_FLAGS = -Itests/support $(CMOCKA_CFLAGS)

# Tests are most of the code, and take far longer to optimize than to run.
$(BUILD)/obj/tests/%: CXXFLAGS += $(QUICK_TO_COMPILE)

# Precompiled standard headers, which halve the time to compile a file. The tests get them, and so
# does a sanitized library. What is shipped does not, so a missing #include there still fails.
STANDARD := $(BUILD)/obj/tests/standard.hpp
PRECOMPILED_USERS := $(call objects,$(wildcard tests/*/*.cpp tests/*/*/*.cpp)) \
	$(if $(filter -fsanitize=%,$(CXXFLAGS)),$(LIBRARY_OBJECTS))

# One header serves the tests and the library only if they agree on these.
AS_LIBRARY := -fPIC -fno-semantic-interposition

# The compiler falls back on the copy if the flags do not match.
$(STANDARD).gch: tests/support/standard.hpp
	@mkdir -p $(@D) && echo "  PCH   $<"
	cp $< $(STANDARD)
	$(CXX) $(CXX_LANGUAGE) $(INCLUDES) $(AS_LIBRARY) $(CPPFLAGS) $(CXXFLAGS) $(STANDARD) -o $@

$(PRECOMPILED_USERS): $(STANDARD).gch
$(PRECOMPILED_USERS): PRECOMPILED := $(AS_LIBRARY) -include $(STANDARD)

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
