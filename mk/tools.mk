# SPDX-License-Identifier: MIT
# The gpubuf command.

TOOL := $(BUILD)/gpubuf
TOOL_OBJECTS := $(call objects,$(wildcard tools/*.cpp))

$(TOOL_OBJECTS): LOCAL_FLAGS := -DFMT_HEADER_ONLY

$(TOOL): $(TOOL_OBJECTS) $(LIBRARY)
	$(call link,$(GPUBUF_LIBS))

all: $(TOOL)
