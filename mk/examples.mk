# SPDX-License-Identifier: MIT
# The short examples. The tests build and run each one.

EXAMPLES := $(BUILD)/examples/edu-driver

$(BUILD)/examples/edu-driver: $(call objects,examples/edu/edu_driver.cpp) $(LIBRARY)
	$(call link,$(GPUBUF_LIBS))

.PHONY: examples
examples: ## Build the short examples into build/examples
examples: $(EXAMPLES)

test-programs: examples
