# SPDX-License-Identifier: MIT
# gpubuf-bench. It needs nvcc to build, and a GPU for all but the publish and plain-reuse parts.

BENCH := $(BUILD)/gpubuf-bench
BENCH_SOURCES := $(filter-out bench/alloc.cpp,$(wildcard bench/*.cpp bench/*.cu))

ICEORYX_PREFIX ?= /usr
ICEORYX_INCLUDE := $(lastword $(wildcard $(ICEORYX_PREFIX)/include/iceoryx/v2.0.*))
ifneq ($(wildcard $(ICEORYX_INCLUDE)/iceoryx_binding_c),)
ICEORYX_FLAGS := -DHAVE_ICEORYX -isystem $(ICEORYX_INCLUDE)
ICEORYX_LIBS := -liceoryx_binding_c
endif

BENCH_FLAGS = -DFMT_HEADER_ONLY -isystem $(CUDA_ROOT)/include $(ICEORYX_FLAGS)
$(call objects,$(filter %.cpp,$(BENCH_SOURCES))): LOCAL_FLAGS = $(BENCH_FLAGS)
$(call objects,bench/main.cpp bench/report.cpp): CXXFLAGS += $(QUICK_TO_COMPILE)

$(BENCH): $(call objects,$(BENCH_SOURCES) $(addprefix examples/grab/,sobel.cu formatting.cpp)) $(LIBRARY)
	$(call link,$(GPUBUF_LIBS) $(CUDART_LIBS) $(ICEORYX_LIBS))

.PHONY: bench
bench: ## Measure gpubuf beside the alternatives; needs nvcc
ifneq ($(NVCC),)
all: $(BENCH)

bench: $(BENCH)
	$(BENCH) $(BENCH_ARGS)
else
bench:
	@echo "gpubuf-bench needs the CUDA toolkit: put nvcc on PATH." >&2; exit 1
endif
