# SPDX-License-Identifier: MIT
# gpubuf-grab, and the demo that runs it.

GRAB := $(BUILD)/gpubuf-grab
GRAB_SOURCES := $(wildcard examples/grab/*.cpp)
ifneq ($(NVCC),)
GRAB_SOURCES := $(filter-out %_absent.cpp,$(GRAB_SOURCES)) $(wildcard examples/grab/*.cu)
endif
GRAB_OBJECTS := $(call objects,$(GRAB_SOURCES))

# -fopenmp-simd vectorizes the marked pixel loops at -O2, and needs no OpenMP runtime.
$(filter %.cpp.o,$(GRAB_OBJECTS)): LOCAL_FLAGS := -DFMT_HEADER_ONLY -fopenmp-simd
$(call objects,examples/grab/options.cpp): CXXFLAGS += $(QUICK_TO_COMPILE)

$(GRAB): $(GRAB_OBJECTS) $(LIBRARY)
	$(call link,$(GPUBUF_LIBS) $(CUDART_LIBS))

all: $(GRAB)

.PHONY: demo
demo: ## Run the grabber here, and on the real module in a guest
	+BUILD=$(BUILD) scripts/demo
