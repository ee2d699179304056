# SPDX-License-Identifier: MIT
# Compilers, flags, and the rules that turn any source into $(BUILD)/obj/SOURCE.o.

CFLAGS ?= -O2 -g
CXXFLAGS ?= -O2 -g
NVCC ?= $(shell command -v nvcc)
NVCCFLAGS ?= -O2 -arch=all-major

# `make test` sets WERROR=-Werror. A user's newer compiler must not break a plain build.
WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion -Wformat=2 $(WERROR)
INCLUDES := -Iinclude -D_FILE_OFFSET_BITS=64
C_LANGUAGE := -std=c11 -D_GNU_SOURCE
CXX_LANGUAGE := -std=c++20

# For code whose speed does not matter, such as that of CLI11 and nlohmann/json.
QUICK_TO_COMPILE := -O1 -g1

ifndef V
MAKEFLAGS += --silent --no-print-directory
endif

objects = $(patsubst %,$(BUILD)/obj/%.o,$(1))

# A target adds flags of its own through LOCAL_FLAGS.
$(BUILD)/obj/%.c.o: %.c
	@mkdir -p $(@D) && echo "  CC    $<"
	$(CC) $(C_LANGUAGE) $(INCLUDES) $(WARNINGS) $(LOCAL_FLAGS) $(CPPFLAGS) $(CFLAGS) \
		-MMD -MP -c $< -o $@

$(BUILD)/obj/%.cpp.o: %.cpp
	@mkdir -p $(@D) && echo "  CXX   $<"
	$(CXX) $(CXX_LANGUAGE) $(INCLUDES) $(WARNINGS) $(LOCAL_FLAGS) $(CPPFLAGS) $(CXXFLAGS) \
		$(PRECOMPILED) -MMD -MP -c $< -o $@

$(BUILD)/obj/%.cu.o: %.cu
	@mkdir -p $(@D) && echo "  NVCC  $<"
	$(NVCC) $(CXX_LANGUAGE) $(INCLUDES) $(LOCAL_FLAGS) $(NVCCFLAGS) \
		$(if $(WERROR),-Werror all-warnings) -Xcompiler -Wall,-Wextra -MMD -MP -c $< -o $@

# $(call link,LIBRARIES) links the rule's objects.
define link
	@mkdir -p $(@D) && echo "  LINK  $@"
	$(CXX) $(CXXFLAGS) $(LDFLAGS) $(filter %.o,$^) $(1) -pthread -o $@
endef

ifneq ($(NVCC),)
# Linked statically, so that a program still starts on a machine with no CUDA.
CUDA_ROOT := $(abspath $(dir $(realpath $(NVCC)))..)
CUDART_LIBS := -L$(CUDA_ROOT)/lib64 -lcudart_static -ldl -lrt
endif

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
