# SPDX-License-Identifier: MIT
# The Aravis example, where Aravis is installed.

ARAVIS_SOURCE := examples/aravis/aravis_share.cpp
ARAVIS_TIDY := $(BUILD)/lint/$(ARAVIS_SOURCE).tidy
ARAVIS_LIBS := $(shell pkg-config --exists aravis-0.8 2>/dev/null && pkg-config --libs aravis-0.8)

ifneq ($(ARAVIS_LIBS),)
# As system headers, because GLib's macros do not pass our warnings.
ARAVIS_CFLAGS := $(patsubst -I%,-isystem %,$(shell pkg-config --cflags aravis-0.8))

$(call objects,$(ARAVIS_SOURCE)): LOCAL_FLAGS := $(ARAVIS_CFLAGS)
$(ARAVIS_TIDY): INCLUDES += $(ARAVIS_CFLAGS)

$(BUILD)/examples/aravis-share: $(call objects,$(ARAVIS_SOURCE)) $(LIBRARY)
	$(call link,$(GPUBUF_LIBS) $(ARAVIS_LIBS))

examples: $(BUILD)/examples/aravis-share
else
$(ARAVIS_TIDY):
	@echo "  SKIP  $(ARAVIS_SOURCE): needs libaravis-dev and libusb-1.0-0-dev"
endif
