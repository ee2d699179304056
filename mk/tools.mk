# SPDX-License-Identifier: MIT
# The gpubuf command.

TOOL := $(BUILD)/gpubuf
TOOL_OBJECTS := $(call objects,$(wildcard tools/*.cpp) examples/grab/formatting.cpp)

$(TOOL_OBJECTS): LOCAL_FLAGS := -DFMT_HEADER_ONLY
$(call objects,tools/options.cpp tools/json.cpp): CXXFLAGS += $(QUICK_TO_COMPILE)

$(TOOL): $(TOOL_OBJECTS) $(LIBRARY)
	$(call link,$(GPUBUF_LIBS))

all: $(TOOL)
