# SPDX-License-Identifier: MIT
# The short examples. The tests build and run each one whose libraries are here.

# $(call example,PROGRAM,SOURCE,LIBRARIES)
define example
$$(BUILD)/examples/$(1): $$(call objects,examples/$(2)) $$(LIBRARY)
	$$(call link,$$(GPUBUF_LIBS) $(3))
examples: $$(BUILD)/examples/$(1)
endef

.PHONY: examples
examples: ## Build the short examples into build/examples

$(eval $(call example,edu-driver,edu/edu_driver.cpp))
$(eval $(call example,plain-mmap,recipes/plain_mmap.c))
$(eval $(call example,plugin,recipes/plugin.c))
$(eval $(call example,record-direct,recipes/record_direct.cpp))

ifneq ($(NVCC),)
$(eval $(call example,cuda-runtime,recipes/cuda_runtime.cu,$(CUDART_LIBS)))
endif

ifneq ($(wildcard /usr/include/CL/cl.h),)
$(eval $(call example,opencl-in-place,recipes/opencl_in_place.cpp,-lOpenCL))
endif

OPENCV_FLAGS := -isystem /usr/include/opencv4
ifneq ($(wildcard /usr/include/opencv4/opencv2/core.hpp),)
$(call objects,examples/recipes/opencv_mat.cpp): LOCAL_FLAGS := $(OPENCV_FLAGS)
$(eval $(call example,opencv-mat,recipes/opencv_mat.cpp,-lopencv_core))
endif
$(BUILD)/lint/examples/recipes/opencv_mat.cpp.tidy: INCLUDES += $(OPENCV_FLAGS)

test-programs: examples
