# SPDX-License-Identifier: MIT
# The library's suites, and the stand-in for libcuda that they use where there is no GPU.

STAND_IN := $(BUILD)/tests/stand-in/libcuda.so.1
STAND_IN_OBJECTS := $(call objects,$(wildcard tests/cuda/stand_in/*.cpp))
LIBRARY_TESTS := $(call objects,$(wildcard tests/library/*.cpp))
CUDA_TESTS := $(call objects,$(filter-out %/app_driver.cpp,$(wildcard tests/cuda/*.cpp)))
APP_DRIVER := $(call objects,tests/cuda/app_driver.cpp)
PROFILER := $(call objects,tests/cuda/profiler.c)
PLUGIN := $(call objects,tests/cuda/plugin.c)

CUDA_TEST_FLAGS = -Ilibuser -Itests/cuda $(if $(CUDA_ROOT),-isystem $(CUDA_ROOT)/include)
$(LIBRARY_TESTS): LOCAL_FLAGS = $(TEST_FLAGS)
$(CUDA_TESTS) $(APP_DRIVER): LOCAL_FLAGS = $(TEST_FLAGS) $(CUDA_TEST_FLAGS)
$(STAND_IN_OBJECTS) $(PLUGIN) $(PROFILER): LOCAL_FLAGS = $(CUDA_TEST_FLAGS) -fPIC

STAND_IN_LDFLAGS := -shared -Wl,-soname,libcuda.so.1,-z,defs
$(STAND_IN): $(STAND_IN_OBJECTS)
	$(call link,$(STAND_IN_LDFLAGS))

$(BUILD)/tests/plugin.so: $(PLUGIN) $(LIBRARY)
	$(call link,-shared $(GPUBUF_LIBS))

$(BUILD)/tests/profiler.so: $(PROFILER)
	$(call link,-shared)

$(BUILD)/tests/library: $(LIBRARY_TESTS) $(HARNESS) $(LIBRARY)
	$(call link,$(GPUBUF_LIBS) $(CMOCKA_LIBS))

# These link by the stand-in's soname, so LD_LIBRARY_PATH chooses it or the real driver.
CUDA_TEST_PARTS := $(CUDA_TESTS) $(HARNESS) $(LIBRARY) $(STAND_IN) \
	$(BUILD)/tests/plugin.so $(BUILD)/tests/profiler.so

$(BUILD)/tests/cuda: $(CUDA_TEST_PARTS) $(APP_DRIVER)
	$(call link,$(GPUBUF_LIBS) $(STAND_IN) $(CMOCKA_LIBS) -ldl)

$(BUILD)/tests/cuda-runtime: $(CUDA_TEST_PARTS) $(call objects,tests/cuda/app_runtime.cu)
	$(call link,$(GPUBUF_LIBS) $(STAND_IN) $(CMOCKA_LIBS) $(CUDART_LIBS))

test-programs: $(addprefix $(BUILD)/tests/,library cuda $(if $(NVCC),cuda-runtime))
